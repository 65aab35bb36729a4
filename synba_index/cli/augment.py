"""`synba augment`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from synba_index.cli import base, options
from synba_index.errors import SynbaError


@click.command("augment", cls=base.Command)
@options.data()
@click.option(
    "--out",
    type=base.NEW_FILE,
    help="The file to write.  [default: NAME-augmented, beside the data]",
)
@click.option("--variants", type=base.COUNT, default=2, help="The maximum variants per row.")
@click.option("--swaps", type=base.COUNT, default=3, help="The maximum swaps per variant.")
@click.option("--variants-only", is_flag=True, help="Omit the original rows.")
@click.option(
    "--mark-variants",
    is_flag=True,
    help="Add the columns source_row and variant, which is 0 for an original.",
)
@options.editing
@options.model(required=False)
@options.label_map
@options.auxiliary_models
def augment_command(
    data: str,
    out: Path | None,
    model: str | None,
    variants: int,
    swaps: int,
    variants_only: bool,
    mark_variants: bool,
    **values: Any,
) -> None:
    """Add label-preserving variants to a copy of a data file. Repeat the command to resume.

    With --model, prefer the variants that the model finds hard.
    """
    if model is None:
        _reject_model_options(click.get_current_context())
    from synba_index.cli.display import track_progress
    from synba_index.hardening.augment import augment

    settings, source = options.parse_settings(values), Path(data)
    dataset = settings.open_dataset(data)
    if out is None:
        name = f"{source.stem}-augmented"
        out = source.with_stem(name) if source.is_file() else Path(f"{name}.jsonl")
    with track_progress() as track:
        summary = augment(
            dataset,
            settings,
            out,
            model=model,
            max_variants=variants,
            max_swaps=swaps,
            keep_originals=not variants_only,
            mark_variants=mark_variants,
            on_progress=track("Augmenting", dataset.row_count),
        )
    base.print_output(f"Wrote {out}: {summary.variants:,} variants of {summary.rows:,} rows.")
    if summary.malformed_rows:
        base.print_message(f"Note: {summary.malformed_rows:,} malformed rows were omitted.")
    if summary.unscored_rows:
        base.print_message(
            f"Note: the model failed on {summary.unscored_rows:,} rows, whose variants were "
            "chosen without it."
        )
    if summary.marker_columns:
        base.print_output(f"Added the columns {' and '.join(summary.marker_columns)}.")


def _reject_model_options(context: click.Context) -> None:
    model_command = options.group(options.model(), options.label_map)(click.Command("model"))
    for option in model_command.params:
        if context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise SynbaError(f"{option.opts[0]} needs --model. Add --model, or omit it.")
