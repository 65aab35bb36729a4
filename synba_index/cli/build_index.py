"""`synba build-index`."""

from typing import Any

import click

from synba_index.cli import base
from synba_index.cli.base import COUNT, EXISTING_DIRECTORY, EXISTING_FILE, NEW_FILE


@click.command("build-index", cls=base.Command)
@click.option(
    "--vectors",
    type=EXISTING_FILE,
    required=True,
    help="GloVe or word2vec text, plain or compressed.",
)
@click.option("--out", type=NEW_FILE, required=True, help="The index file to write.")
@click.option(
    "--already-fitted", is_flag=True, help="The vectors are counter-fitted: keep them as they are."
)
@click.option(
    "--synonyms", type=EXISTING_FILE, multiple=True, help="Your own synonyms, a pair a line."
)
@click.option(
    "--antonyms", type=EXISTING_FILE, multiple=True, help="Your own antonyms, a pair a line."
)
@click.option(
    "--neighbours", type=click.IntRange(1, 1000), default=50, help="Neighbours stored per word."
)
@click.option(
    "--max-words", type=click.IntRange(min=2), default=100_000, help="Keep the first N words."
)
@click.option(
    "--dimensions", type=COUNT, default=300, help="Maximum dimensions kept by counter-fitting."
)
@click.option("--dictionary-only", is_flag=True, help="Drop names, foreign words and fragments.")
@click.option(
    "--nltk-data",
    type=EXISTING_DIRECTORY,
    help="Read WordNet from here, not from the shipped index.",
)
@click.option(
    "--thesaurus", type=EXISTING_FILE, help="Drop-in synonyms by sense, with --nltk-data."
)
@click.option("--phrases", type=EXISTING_FILE, help="Fixed phrases, one a line, with --nltk-data.")
@click.option(
    "--ratings", type=EXISTING_FILE, help="Rated word pairs: print the correlation with them."
)
@click.option("--faiss-index", type=NEW_FILE, help="Also write the FAISS index here.")
def build_index_command(**options: Any) -> None:
    """Build a candidate index from word vectors and WordNet."""
    from synba_index.builder.build import BuildSettings, build_index

    settings = BuildSettings(**options)
    with base.create_progress() as progress:
        summary = build_index(settings, progress)
    click.echo(
        f"Wrote {settings.out} ({settings.out.stat().st_size / 1e6:.1f} MB) in "
        f"{summary.seconds:.0f} s: {summary.word_count:,} words of "
        f"{summary.dimension_count} dimensions, "
        f"{summary.neighbour_count} neighbours each, {summary.swap_count:,} swaps."
    )
    if settings.ratings:
        correlation = "undefined" if summary.correlation is None else f"{summary.correlation:.3f}"
        click.echo(
            f"Spearman correlation: {correlation}, over {summary.rated_pair_count} known pairs."
        )
