"""`synba review`."""

import getpass
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, NamedTuple

import click

from synba_index.cli import base, display
from synba_index.errors import SynbaError, replace_control_characters

if TYPE_CHECKING:
    from synba_index.engine.result import Result
    from synba_index.runs.run_directory import RunDirectory

_MARKS_BY_KEY = {"c": "consistent", "i": "inconsistent", "u": "unclear"}
_PROMPT = "Is the label kept?  [c]onsistent  [i]nconsistent  [u]nclear  [s]kip  [b]ack  [q]uit"


class _ReviewItem(NamedTuple):
    directory: RunDirectory
    finding: Result
    label: str


@click.command("review", cls=base.Command)
@click.argument("runs", nargs=-1, required=True, type=base.EXISTING_DIRECTORY)
@click.option("--reviewer", help="Your name.  [default: your login]")
@click.option(
    "--sample",
    type=base.COUNT,
    default=100,
    help="Findings per run; the same ones for every reviewer.",
)
def review_command(runs: tuple[Path, ...], reviewer: str | None, sample: int) -> None:
    """Mark findings with single keys, shuffled so that their recipe is hidden.

    RUNS are run directories, or directories that synba compare wrote.
    """
    from synba_index.reporting.formatting import format_percent
    from synba_index.runs.outputs import write_run_outputs
    from synba_index.runs.reviews import read_review_marks
    from synba_index.runs.run_directory import REPORT_FILE, REVIEWS_FILE, SUMMARY_FILE, RunDirectory

    reviewer = reviewer or getpass.getuser()
    paths = dict.fromkeys(path for run in runs for path in _find_runs(run))
    directories, queue = list(map(RunDirectory, paths)), []
    for directory in directories:
        classes, marks = directory.read_record().classes, read_review_marks(directory)
        directory.check_writable(REVIEWS_FILE, SUMMARY_FILE, REPORT_FILE)
        findings = list(directory.read_findings())
        Random(0).shuffle(findings)
        queue += [
            _ReviewItem(directory, finding, finding.format_label(classes))
            for finding in findings[:sample]
            if (reviewer, finding.id) not in marks
        ]
    Random(reviewer).shuffle(queue)
    try:
        _prompt_for_marks(queue, reviewer)
    finally:
        summaries = list(map(write_run_outputs, directories))
    for path, summary in zip(paths, summaries, strict=True):
        if review := summary.get("review"):
            counts = ", ".join(f"{review.get(mark)} {mark}" for mark in _MARKS_BY_KEY.values())
            agreement = format_percent(review["agreement"])
            base.print_output(f"{path}: {counts}; agreement between reviewers {agreement}")


def _find_runs(path: Path) -> list[Path]:
    """`path` if it is a run, or else the runs directly inside it."""
    from synba_index.runs.run_directory import RunDirectory

    run_paths = []
    for candidate in [path, *sorted(path.glob("*/"))]:
        with suppress(SynbaError):
            RunDirectory(candidate).read_record()
            run_paths.append(candidate)
    return [path] if path in run_paths or not run_paths else run_paths


def _prompt_for_marks(queue: Sequence[_ReviewItem], reviewer: str) -> None:
    from synba_index.runs.reviews import save_mark

    console, index = base.create_console(), 0
    if not queue:
        base.print_output(f"{reviewer} has no findings left to mark.")
    while index < len(queue):
        item = queue[index]
        label = replace_control_characters(item.label)
        console.print(f"\n{index + 1} of {len(queue)}, labelled {label}", style="bold")
        diff = display.format_diff(item.finding, abbreviate=False)
        console.print(diff, _PROMPT, sep="", soft_wrap=True)
        key = _read_key()
        if key == "q":
            return
        if key in _MARKS_BY_KEY:
            save_mark(item.directory, reviewer, item.finding.id, _MARKS_BY_KEY[key])
        index = max(index - 1, 0) if key == "b" else index + 1


def _read_key() -> str:
    while True:
        try:
            key = (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower()
        except EOFError:
            key = ""
        if key in ("", *_MARKS_BY_KEY, "s", "b", "q"):
            return key or "q"
