"""Several recipes on the same rows: the thesis's tables 4.1 to 4.4, and its ablation."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from synba_index import defaults
from synba_index.errors import SynbaError
from synba_index.experiments.quality import measure_quality
from synba_index.reporting.formatting import format_number, format_percent, format_summary_rows
from synba_index.reporting.metrics import compute_ratio
from synba_index.reporting.records import Summary
from synba_index.reporting.tables import TextTable, write_tables
from synba_index.runs.engine_factory import resolve_recipe
from synba_index.runs.job import Job
from synba_index.runs.outputs import write_run_outputs
from synba_index.runs.run_directory import RunDirectory
from synba_index.runs.settings import Settings, parse_weights
from synba_index.utils.files import write_json
from synba_index.utils.object_loader import is_file_reference
from synba_index.utils.output_directory import DirectoryRecord, OutputDirectory
from synba_index.utils.progress import ProgressTracker
from synba_index.victims.options import get_model_name

_STAGES = ("importance", "candidates", "constraints", "queries", "search")
# A comparison from before the record existed is recognised by the start of each file.
_FILE_MARKERS = {
    "comparison.txt": b"Recipes compared",
    "comparison.html": b"<title>SynBA: Recipes compared</title>",
    "comparison.json": b'": {\n    "format_version": 1,\n    "model": ',
}


class ComparisonDirectory(OutputDirectory[DirectoryRecord]):
    """Holds the tables. Each entry's run directory, inside it, has its own fingerprint."""

    record_name = ".synba-comparison.json"
    record_type = DirectoryRecord
    format_version = 1


def parse_entry(entry: str, settings: Settings) -> Settings:
    """An entry is a recipe, then any of `@search` and `@weights`."""
    recipe, *modifiers = entry.split("@")
    settings = replace(settings, recipe=recipe)
    for modifier in modifiers:
        is_name = modifier in defaults.SEARCHES or (
            modifier.isalpha() and not Path(modifier).exists()
        )
        if is_name or is_file_reference(modifier):
            settings = replace(settings, search=modifier)
        else:
            settings = replace(settings, weights=parse_weights(modifier))
    return settings


def compare_recipes(
    model: Any,
    data: Any,
    entries: Sequence[str],
    settings: Settings,
    output_path: Path,
    track: ProgressTracker,
) -> dict[str, Summary]:
    """Run or resume each entry, write the tables, and return the summaries by entry."""
    run_paths = {entry: output_path / re.sub(r"[^\w.-]+", "_", entry) for entry in entries}
    if len(set(run_paths.values())) < len(entries):
        raise SynbaError("A recipe is listed twice. Give each --recipe once.")
    for entry in entries:  # A misspelt entry fails before any work starts.
        resolve_recipe(parse_entry(entry, settings))
    dataset, summaries = settings.open_dataset(data), {}
    directory = ComparisonDirectory(output_path)
    with directory.lock():
        record = DirectoryRecord()
        if not directory.record_path.exists():
            if any(output_path.glob("*/run.json")):
                directory.claim_matching(record, _FILE_MARKERS)
            directory.write_record(record)
        directory.check_writable(*_FILE_MARKERS)
        for entry, run_path in run_paths.items():
            job, run = (
                Job(model, dataset, parse_entry(entry, settings), output_path),
                RunDirectory(run_path),
            )
            with run.lock():
                job.run(run, track(entry, dataset.row_count))
                if not run.read_record().quality:
                    run.update_record(quality=measure_quality(run.read_results(), job.engine.tools))
                summaries[entry] = write_run_outputs(run)
        with directory.write_file("comparison.json") as path:
            write_json(path, summaries)
        subtitle = f"{get_model_name(model)} · {dataset.row_count:,} rows"
        write_tables(directory, "comparison", "Recipes compared", subtitle, build_tables(summaries))
    return summaries


def build_tables(summaries: dict[str, Summary]) -> list[TextTable]:
    def build_table(title: str, format_column: Callable[[Summary], dict[str, str]]) -> TextTable:
        columns = list(map(format_column, summaries.values()))
        names = dict.fromkeys(name for column in columns for name in column)
        rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
        return TextTable(title, ["", *summaries], rows)

    return [
        build_table("Attack results", _format_results),
        build_table("Seconds per attacked row", _format_times),
    ]


def _format_results(summary: Summary) -> dict[str, str]:
    success_rate, column = summary["attack_success_rate"], {}
    for name, value in format_summary_rows(summary):
        column[name] = value
        if name == "Attack success rate":
            pass_rate = summary["quality"]["passes_default_checks"] or 0
            column["... that survives synba's checks"] = format_percent(
                success_rate and success_rate * pass_rate
            )
    if summary["problems"]:
        column["Inconclusive (see the run's report)"] = "yes"
    return column


def _format_times(summary: Summary) -> dict[str, str]:
    attacked_count = summary["succeeded"] + summary["failed"]
    seconds = {"total": summary["attack_seconds"], **dict.fromkeys(_STAGES, 0.0)}
    return {
        stage.capitalize(): format_number(compute_ratio(value, attacked_count), 3)
        for stage, value in (seconds | summary["seconds_by_stage"]).items()
    }
