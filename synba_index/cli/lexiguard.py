"""`synba lexiguard`."""

from pathlib import Path
from typing import Any

import click

from synba_index import defaults
from synba_index.cli import base, options

_EXAMPLE_COUNT = 5


@click.group("lexiguard")
def lexiguard_group() -> None:
    """Train a generator for the lexiguard recipe."""


@lexiguard_group.command("train", cls=base.Command)
@options.data(
    label=click.option(
        "--attribute-column",
        "label_column",
        required=True,
        metavar="C",
        help="An attribute that must not affect the label, such as the product category.",
    )
)
@click.option(
    "--out", type=base.NEW_DIRECTORY, required=True, help="The directory for the generator."
)
@click.option(
    "--base-model",
    default=defaults.SENTENCE_MODEL,
    metavar="NAME",
    help="The text encoder, such as a sentence model or a T5, that embeds the words.",
)
@options.training(epochs=2, learning_rate=3e-4)
@options.index
@options.device
def train_command(data: str, out: Path, base_model: str, **values: Any) -> None:
    """Learn the products of each value of an attribute, and the words that go with them."""
    from synba_index.cli.display import track_progress
    from synba_index.lexiguard.training import train_generator

    config = options.parse_training_config(values)
    settings = options.parse_settings(values)
    with track_progress() as track:
        record = train_generator(base_model, data, out, settings, config, track)
    examples = []
    for index, attribute in enumerate(record.attributes):
        names = [product.name for product in record.products if product.attribute == index]
        examples.append(f"  {attribute}: {', '.join(names[:_EXAMPLE_COUNT]) or 'no product found'}")
    base.print_output(
        f"Wrote {out}: {len(record.attributes)} attributes, {len(record.products):,} products.",
        *examples,
        f"Use it with: synba-run --recipe lexiguard --generator {out} ...",
    )
