"""`synba export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from synba_index.cli import base

if TYPE_CHECKING:
    from synba_index.runs.run_directory import RunDirectory


@click.command("export", cls=base.Command)
@click.argument("run", type=base.EXISTING_DIRECTORY)
@click.option("--textattack", is_flag=True, help="Use the columns of TextAttack's CSV log.")
@click.option(
    "--suite",
    type=base.NEW_FILE,
    help="Instead, add the findings that nobody rejected to this JSON Lines suite.",
)
def export_command(run: Path, textattack: bool, suite: Path | None) -> None:
    """Write RUN's results as a CSV file in its directory, or add its findings to a suite."""
    if textattack and suite:
        raise click.UsageError("Give either --textattack or --suite.")

    from synba_index.runs.run_directory import RunDirectory

    if suite:
        _export_suite(RunDirectory(run), suite)
    else:
        _export_csv(RunDirectory(run), textattack)


def _export_csv(directory: RunDirectory, textattack: bool) -> None:
    from synba_index.reporting.exports import write_csv
    from synba_index.runs.marks import read_marks
    from synba_index.runs.run_directory import RESULTS_FILE

    marks, name = read_marks(directory), "textattack.csv" if textattack else "results.csv"
    with directory.write_file(name) as path:
        escaped_count = write_csv(path, directory.read_results(), textattack, marks)
    base.print_output(f"Wrote {directory.path / name}")
    if escaped_count:
        base.print_message(
            f"Note: {escaped_count:,} of the cells start like a formula and got a leading "
            f"apostrophe. {directory.path / RESULTS_FILE} holds the exact text."
        )


def _export_suite(directory: RunDirectory, path: Path) -> None:
    from synba_index.data.messages import format_values
    from synba_index.reporting.formatting import format_count
    from synba_index.runs.suite import export_suite

    update = export_suite(directory, path)
    base.print_output(
        f"Added {format_count(update.added_count, 'case')} to {path}. Omitted "
        f"{format_count(update.duplicate_count, 'duplicate')} and "
        f"{format_count(update.rejected_count, 'rejected finding')}."
    )
    if update.added_count and not update.has_marks:
        base.print_message(
            f"Note: {directory.path} holds no marks. If you saved some in the report, move that "
            "file into it and export again."
        )
    if update.rejected_line_numbers:
        base.print_message(
            f"Note: {path} already had findings that are now rejected. To stop testing them, "
            f"delete these lines: {format_values(update.rejected_line_numbers)}."
        )
