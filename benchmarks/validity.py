"""Prints findings for blind labelling, and counts the labels by run. See docs/validity.md."""

import csv
import json
from pathlib import Path
from random import Random
from typing import NamedTuple

import click

from synba_index import Result, Results
from synba_index.reporting.formatting import format_percent, format_proportion
from synba_index.reporting.tables import TextTable, render_tables

QUESTIONS = ("label_kept", "natural", "same_meaning")


class Item(NamedTuple):
    run: Path
    finding: Result
    label: str


def sample_findings(runs: tuple[Path, ...], max_count: int) -> list[Item]:
    """The same shuffled sample on every call."""
    items = []
    for run in runs:
        results = Results.load(run)
        findings = Random(0).sample(results.findings, min(max_count, len(results.findings)))
        items += [Item(run, f, results.summary["classes"][f.label]) for f in findings]
    Random(0).shuffle(items)
    return items


runs_argument = click.argument("runs", nargs=-1, required=True, type=Path)
count_option = click.option("--max-count", default=150, help="Findings per run.")


@click.group()
def main() -> None:
    pass


@main.command("sheet")
@runs_argument
@count_option
def print_sheet(runs: tuple[Path, ...], max_count: int) -> None:
    """Print the findings of all RUNS, shuffled, with nothing that identifies their run."""
    for index, (_, finding, label) in enumerate(sample_findings(runs, max_count)):
        record = {"n": index, "label": label, "a": finding.original, "b": finding.adversarial}
        print(json.dumps(record, ensure_ascii=False))


@main.command("tally")
@runs_argument
@count_option
@click.option("--labels", type=Path, required=True, help="CSV: n, then 1 or 0 for each question.")
def print_tally(runs: tuple[Path, ...], max_count: int, labels: Path) -> None:
    with labels.open() as file:
        answers = {
            int(row["n"]): [row[name] == "1" for name in QUESTIONS] for row in csv.DictReader(file)
        }
    items, rows = sample_findings(runs, max_count), []
    for run in runs:
        run_answers = [answers[index] for index, item in enumerate(items) if item.run == run]
        count, accepted_count = len(run_answers), sum(map(all, run_answers))
        summary = Results.load(run).summary
        success_rate = summary["attack_success_rate"]
        rows.append([
            run.name, str(summary["succeeded"] + summary["failed"]), format_percent(success_rate),
            f"{summary['avg_queries']:.1f}", str(count),
            *(format_percent(sum(column) / count) for column in zip(*run_answers, strict=True)),
            format_proportion(accepted_count, count),
            format_percent(success_rate * accepted_count / count),
        ])  # fmt: skip
    header = ["", "attacked", "success", "queries", "labelled", *QUESTIONS, "accepted", "per row"]
    print(render_tables([TextTable("", header, rows)]))


if __name__ == "__main__":
    main()
