"""`synba compare`."""

from pathlib import Path
from typing import Any

import click

from synba_index.cli import base, display, options


@click.command("compare", cls=base.Command)
@options.model()
@options.data()
@options.label_map
@click.option(
    "--out",
    type=base.NEW_DIRECTORY,
    required=True,
    help="The directory for the tables, and for one run directory per recipe.",
)
@click.option(
    "--recipe", "entries", multiple=True, default=("synba", "synba-2022", "textfooler", "bae"),
    metavar="NAME[@SEARCH][@W,W,W]", help="Once per entry.",
)  # fmt: skip
@options.searching
@options.editing
@options.language_model
@options.auxiliary_models
@options.cluster
def compare_command(
    model: str, data: str, out: Path, entries: tuple[str, ...], **values: Any
) -> None:
    """Run several recipes on the same rows. Repeat the command to resume or add a recipe."""
    from synba_index.experiments.compare import build_tables, compare_recipes
    from synba_index.reporting.formatting import collect_warnings
    from synba_index.reporting.tables import render_tables

    with display.track_progress() as track:
        summaries = compare_recipes(
            model, data, entries, options.parse_settings(values), out, track
        )
    click.echo(render_tables(build_tables(summaries)))
    warnings = (warning for summary in summaries.values() for warning in collect_warnings(summary))
    for warning in dict.fromkeys(warnings):
        base.print_message(f"Note: {warning}")
    base.print_output("", f"Tables: {out / 'comparison.html'}")
