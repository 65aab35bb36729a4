"""`synba evaluate`."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from synba_index.cli import base, display, options
from synba_index.errors import SynbaError

if TYPE_CHECKING:
    from synba_index.experiments.replay import ReplayResult
    from synba_index.runs.run_directory import RunDirectory
    from synba_index.runs.settings import Settings
    from synba_index.text.document import Fields


@click.command("evaluate", cls=base.Command)
@click.argument("source", metavar="SUITE_OR_RUN", type=click.Path(exists=True, path_type=Path))
@options.model(required=False)
@options.label_map
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 1),
    help="With --model: exit with 1 if it passes less than this fraction of the cases.  "
    "[default: 1 for a suite; none for a run]",
)
@click.option("--junit", type=base.NEW_FILE, help="With --model: write the cases as JUnit XML.")
@options.language_model
@options.auxiliary_models
def evaluate_command(
    source: Path, model: str | None, fail_under: float | None, junit: Path | None, **values: Any
) -> None:
    """Replay a suite or a run's findings on --model or, without it, measure a run's quality.

    Findings that were rejected in the report or in synba review are omitted.
    """
    if model is None and (fail_under is not None or junit or not source.is_dir()):
        subject = "--junit" if junit else "--fail-under" if source.is_dir() else "A suite"
        raise click.UsageError(f"{subject} needs --model.")

    from synba_index.reporting.junit import check_junit_path

    if junit:
        check_junit_path(junit)
    settings = options.parse_settings(values)
    if model is None or source.is_dir():
        _evaluate_run(source, model, settings, fail_under, junit)
    else:
        _evaluate_suite(source, model, settings, 1 if fail_under is None else fail_under, junit)


def _evaluate_suite(
    path: Path, model: str, settings: Settings, fail_under: float, junit: Path | None
) -> None:
    from synba_index.runs.suite import read_suite

    if not (cases := read_suite(path)):
        raise SynbaError(f"{path} has no cases. Add some with: synba export RUN --suite FILE")

    from synba_index.experiments.replay import get_class_names, match_suite_classes, replay_cases
    from synba_index.runs.engine_factory import open_victim

    sample_texts = _take_sample_texts(case.original or case.text for case in cases)
    names = get_class_names(cases)
    known_classes = _rename_classes(names, settings)
    victim = open_victim(model, settings, sample_texts, known_classes=known_classes)
    class_indices = match_suite_classes(names, victim.labels, settings.label_map)
    with display.track_progress() as track:
        samples = settings.select_samples(model, sample_texts)
        replay = replay_cases(cases, class_indices, victim, samples, track("Replaying", len(cases)))
    problems = replay.find_suite_problems()
    display.show_replay(replay, "Line", victim.get_usage())
    _write_junit(junit, path, replay, problems, "Line")
    base.check_gate("The pass rate", replay.compute_pass_rate(), fail_under, problems)


def _evaluate_run(
    path: Path, model: str | None, settings: Settings, fail_under: float | None, junit: Path | None
) -> None:
    from synba_index.experiments.quality import measure_quality
    from synba_index.reporting.formatting import format_percent
    from synba_index.runs.marks import read_unrejected_findings
    from synba_index.runs.outputs import write_run_outputs
    from synba_index.runs.run_directory import REPORT_FILE, SUMMARY_FILE, RunDirectory
    from synba_index.victims.options import get_model_name

    directory = RunDirectory(path)
    row_count = directory.read_record().rows
    with directory.lock():
        directory.check_writable(SUMMARY_FILE, REPORT_FILE)
        if sum(1 for _ in directory.read_results()) < row_count:
            raise SynbaError(f"The run in {path} is unfinished. Rerun its command first.")
        if model is None:
            finding_count = sum(1 for _ in read_unrejected_findings(directory))
            with display.track_progress() as track:
                quality = measure_quality(
                    read_unrejected_findings(directory),
                    settings.load_resources(),
                    on_progress=track("Evaluating", finding_count),
                )
            directory.update_record(quality=quality)
            display.show_summary(write_run_outputs(directory))
            return
        replay, usage = _replay_run(directory, model, settings)
        name, metrics = get_model_name(model), replay.summarize()
        directory.update_record(transfer=directory.read_record().transfer | {name: metrics})
        summary = write_run_outputs(directory)
    accuracy, problems = metrics["accuracy_on_findings"], summary["problems"] + replay.problems
    display.show_summary(summary)
    display.show_replay(replay, "Row", usage)
    base.print_output(
        f"{name} gets {format_percent(metrics['accuracy_on_originals'])} of the originals "
        f"right, and {format_percent(accuracy)} of the findings ({metrics['findings']:,})."
    )
    _write_junit(junit, path, replay, problems, "Row")
    if fail_under is None and replay.count_statuses()["error"]:
        raise OSError("The model raised on the rows named above")
    base.check_gate("Accuracy on the findings", accuracy, fail_under, problems)


def _replay_run(
    directory: RunDirectory, model: str, settings: Settings
) -> tuple[ReplayResult, dict[str, int]]:
    """The replay, and the model's usage counts."""
    from synba_index.data.labels import match_classes
    from synba_index.engine.result import to_fields
    from synba_index.experiments.replay import replay_cases
    from synba_index.runs.engine_factory import open_victim
    from synba_index.runs.marks import read_unrejected_findings
    from synba_index.runs.suite import create_case
    from synba_index.victims.labels import remove_no_label

    classes = directory.read_record().classes
    cases = [create_case(finding, classes) for finding in read_unrejected_findings(directory)]
    usable = (r for r in directory.read_results() if r.status != "error" or r.retryable)
    if not (sample_texts := _take_sample_texts(to_fields(result.original) for result in usable)):
        raise SynbaError(f"The run in {directory.path} has no usable row. See its report.")
    names = remove_no_label(classes)
    known_classes = _rename_classes(names, settings)
    victim = open_victim(model, settings, sample_texts, known_classes=known_classes)
    other_names = remove_no_label(victim.labels)
    indices = match_classes(names, other_names, settings.label_map)
    class_indices = {
        name: victim.labels.index(other_names[index])
        for name, index in zip(names, indices, strict=True)
    }
    with display.track_progress() as track:
        samples = settings.select_samples(model, sample_texts)
        replay = replay_cases(cases, class_indices, victim, samples, track("Replaying", len(cases)))
    return replay, victim.get_usage()


def _take_sample_texts(texts: Iterable[Fields]) -> list[Fields]:
    from synba_index.data.dataset import SAMPLE_TEXT_COUNT

    return list(islice(texts, SAMPLE_TEXT_COUNT))


def _rename_classes(names: list[str], settings: Settings) -> list[str]:
    """The distinct names under which the model is expected to return these classes."""
    from synba_index.data.labels import normalize_label

    renamed = {normalize_label(old): new for old, new in settings.label_map.items()}
    model_names = (renamed.get(normalize_label(name), name) for name in names)
    return list({normalize_label(name): name for name in model_names}.values())


def _write_junit(
    path: Path | None, source: Path, replay: ReplayResult, problems: list[str], unit: str
) -> None:
    from synba_index.experiments.replay import to_junit_cases
    from synba_index.reporting.junit import write_junit

    if path:
        write_junit(path, source.resolve().stem, to_junit_cases(replay.cases, problems, unit))
        base.print_output(f"JUnit: {path}")
