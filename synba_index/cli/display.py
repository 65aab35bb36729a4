"""Findings, summaries and progress bars in the terminal."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from synba_index.cli import base
from synba_index.errors import replace_control_characters
from synba_index.text.diff import split_at_edits
from synba_index.utils.progress import ProgressCallback, ProgressTracker

if TYPE_CHECKING:
    from rich.text import Text

    from synba_index.engine.result import Result
    from synba_index.experiments.replay import CaseStatus, ReplayResult
    from synba_index.reporting.records import ChangedRow, Comparison, Summary
    from synba_index.runs.run_directory import RunDirectory

# Characters shown at each end of a long unedited span.
_CONTEXT_LENGTH = 70
_SHOWN_GROUP_COUNT = 3
_SHOWN_CLASS_COUNT = 3
_SHOWN_CHANGE_COUNT = 5
# By status: the heading of its cases, and its name in the totals.
_CASE_TITLES: dict[CaseStatus, tuple[str, str]] = {
    "original_wrong": ("The original is already wrong", "with a wrong original"),
    "unmapped": ("The answer names no class", "with no class in the answer"),
    "error": ("The model raised", "raised"),
    "failed": ("Failed", "failed"),
}


def format_diff(result: Result | ChangedRow, abbreviate: bool = True) -> Text:
    """The original and the finding, one line each; or the original alone if there is no edit."""
    from rich.text import Text

    from synba_index.engine.result import to_fields
    from synba_index.reporting.formatting import abbreviate_text

    row = result if isinstance(result, dict) else vars(result)
    lines, context_length = Text(), _CONTEXT_LENGTH if abbreviate else None
    for sign, style in (("-", "bold red"), ("+", "bold green")) if row["edits"] else ((" ", ""),):
        for field, text in enumerate(to_fields(row["original"])):
            lines.append(" | " if field else f"  {sign} ")
            for old, new in split_at_edits(text, row["edits"], field):
                if new is None:
                    lines.append(replace_control_characters(abbreviate_text(old, context_length)))
                else:
                    word = old if sign == "-" else new
                    lines.append(f"[{replace_control_characters(word)}]", style)
        lines.append("\n")
    return lines


def show_heading(title: str) -> None:
    base.create_console().print(
        f"\n{replace_control_characters(title)}", style="bold", soft_wrap=True
    )


def show_run(directory: RunDirectory, summary: Summary) -> None:
    """Answers the report's three questions, in its order."""
    from synba_index.reporting.formatting import format_headline
    from synba_index.reporting.next_steps import plan_next_steps
    from synba_index.runs.run_directory import REPORT_FILE

    show_heading("How fragile is the model?")
    base.print_output(format_headline(summary), "")
    show_summary(summary)
    if comparison := summary.get("baseline"):
        _show_comparison(comparison)
    if summary["succeeded"]:
        show_heading("What breaks it?")
        _show_findings(directory, summary["classes"])
    show_heading("What next?")
    for step in plan_next_steps(summary, directory.path, directory.read_record().arguments):
        base.print_output(f"{step.title}:", f"  {step.command or step.explanation}")
    base.print_output("", f"Report: {directory.path / REPORT_FILE}")


def _show_findings(directory: RunDirectory, classes: list[str]) -> None:
    from synba_index.reporting.formatting import format_count, format_finding_heading
    from synba_index.reporting.groups import group_findings
    from synba_index.reporting.metrics import RunStatistics

    statistics, console = RunStatistics(directory.read_results()), base.create_console()
    for group in group_findings(directory.read_findings(), statistics.swaps)[:_SHOWN_GROUP_COUNT]:
        base.print_output(
            f"{group.swap.old} -> {group.swap.new}, {format_count(group.row_count, 'row')}",
            f"  {format_finding_heading(group.best_finding, classes)}",
        )
        console.print(format_diff(group.best_finding), soft_wrap=True)
    fragile_classes = ", ".join(
        f"{classes[row.class_index]} ({row.finding_count:,} of {row.attacked_count:,})"
        for row in statistics.find_fragile_classes(_SHOWN_CLASS_COUNT)
    )
    base.print_output(f"Most fragile classes: {fragile_classes or 'none'}")


def _show_comparison(comparison: Comparison) -> None:
    from synba_index.reporting import formatting
    from synba_index.reporting.tables import TextTable, render_tables

    console = base.create_console()
    show_heading(formatting.format_comparison_headline(comparison))
    rows = formatting.format_comparison_rows(comparison)
    click.echo(render_tables([TextTable("", formatting.COMPARISON_HEADER, rows)]))
    for kind, title in formatting.CHANGE_TITLES.items():
        changes = comparison["changes"][kind]
        if not (row_count := len(changes["ids"])):
            continue
        base.print_output("", f"{title}: {formatting.format_count(row_count, 'row')}")
        for row in changes["examples"][:_SHOWN_CHANGE_COUNT]:
            base.print_output(f"  Row {row['id']}: {row['label']} -> {row['prediction']}")
            console.print(format_diff(row), end="", soft_wrap=True)
        if row_count > _SHOWN_CHANGE_COUNT:
            base.print_output(f"  and {row_count - _SHOWN_CHANGE_COUNT:,} more; see the report")


def show_replay(replay: ReplayResult, unit: str, usage: Mapping[str, int]) -> None:
    """Names each case that did not pass. `unit` is what `Case.number` counts."""
    from synba_index.reporting.formatting import abbreviate_text, format_usage_rows

    counts = replay.count_statuses()
    totals = [f"{counts['passed']:,} of {counts.total():,} cases passed"]
    for status, (title, name) in _CASE_TITLES.items():
        if not counts[status]:
            continue
        totals.insert(1, f"{counts[status]:,} {name}")
        show_heading(f"{title} ({counts[status]:,})")
        for result in replay.cases:
            if result.status == status:
                base.print_output(f"{unit} {result.case.number}: {result.message}")
                for sign, fields in (("-", result.case.original), ("+", result.case.text)):
                    if fields:
                        text = abbreviate_text(" | ".join(fields), _CONTEXT_LENGTH)
                        base.print_output(f"  {sign} {text}")
    usage_lines = (f"{title}: {count}" for title, count in format_usage_rows(usage).items())
    base.print_output("", f"{', '.join(totals)}.", *usage_lines)


def show_summary(summary: Summary) -> None:
    from synba_index.reporting.formatting import collect_warnings, format_summary_rows
    from synba_index.reporting.tables import TextTable, render_tables

    click.echo(render_tables([TextTable("", ("", ""), format_summary_rows(summary))]))
    for warning in collect_warnings(summary):
        base.print_message(f"Note: {warning}")


@contextmanager
def track_progress() -> Iterator[ProgressTracker]:
    """Yield a tracker that shows one progress bar per task."""
    with base.create_progress() as progress:

        def add_task(name: str, total: int) -> ProgressCallback:
            task = progress.add_task(replace_control_characters(name), total=total)
            return lambda completed: progress.update(task, completed=completed)

        yield add_task
