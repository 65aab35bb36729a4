"""Tunes the three weights with TPE, on the thesis's loss (equation 3.2)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from synba_index.errors import SynbaError, import_optional
from synba_index.experiments.quality import CALIBRATION_MEASURES, measure_quality
from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.summary import compute_summary
from synba_index.runs.job import Job
from synba_index.runs.probes import has_same_scores
from synba_index.runs.settings import WEIGHTS_FILE, Settings
from synba_index.utils.files import read_json, write_json
from synba_index.utils.output_directory import DirectoryRecord, OutputDirectory
from synba_index.utils.progress import ProgressCallback

# From equation 3.2.
_FAILURE_PENALTY = 0.35
_PARAMETER_NAMES = ("mlm", "thesaurus", "embedding")


class Trial(msgspec.Struct):
    # The sampled values; `weights` are these, normalized to sum to 1.
    point: list[float]
    weights: list[float]
    similarity: float
    contradiction_rate: float
    success_rate: float
    loss: float


class CalibrationRecord(DirectoryRecord, kw_only=True):
    trials: list[Trial] = msgspec.field(default_factory=list)
    # As in `RunMetadata`.
    behaviour: list[float] = msgspec.field(default_factory=list)


class CalibrationDirectory(OutputDirectory[CalibrationRecord]):
    record_name = "calibration.json"
    record_type = CalibrationRecord
    format_version = 2

    def migrate_record(self, record: CalibrationRecord) -> CalibrationRecord:
        with suppress(OSError, ValueError):
            if msgspec.convert(read_json(self.path / WEIGHTS_FILE), Trial) in record.trials:
                record.files[WEIGHTS_FILE] = []
        return record


def compute_loss(similarity: float, contradiction_rate: float, success_rate: float) -> float:
    return -similarity * (1 - contradiction_rate) + _FAILURE_PENALTY * (1 - success_rate)


def calibrate_weights(
    model: Any,
    data: Any,
    settings: Settings,
    output_path: Path,
    trial_count: int,
    on_progress: ProgressCallback,
) -> list[Trial]:
    """All trials, best first. Each is stored when it ends, and the best as weights.json."""
    import_optional("optuna", "calibrate")
    initial_job = Job(model, data, settings, output_path)
    fingerprint, behaviour = initial_job.metadata.settings, initial_job.metadata.behaviour
    if fingerprint["weights"] is None:
        raise SynbaError(
            f"The recipe {fingerprint['recipe']} has no weights. Use synba or synba-2022."
        )
    directory = CalibrationDirectory(output_path)
    with directory.lock():
        directory.check_writable(WEIGHTS_FILE)
        record = directory.create_or_resume(CalibrationRecord(settings=fingerprint))
        is_same_model = has_same_scores(record.behaviour, behaviour)
        directory.check_settings({"model": True}, {"model": is_same_model})
        trials = record.trials
        while True:
            on_progress(len(trials))
            if trials:
                with directory.write_file(WEIGHTS_FILE) as path:
                    write_json(path, min(trials, key=attrgetter("loss")))
            if len(trials) >= trial_count:
                return sorted(trials, key=attrgetter("loss"))
            # The recipe's own weights go first, so that the result is never worse than they are.
            point = _suggest_point(trials, settings.seed) if trials else fingerprint["weights"]
            trials.append(_run_trial(initial_job, list(point), output_path))
            directory.update_record(trials=trials, behaviour=behaviour)


def _suggest_point(trials: Sequence[Trial], seed: int) -> list[float]:
    """A pure function of the trials, so that a resumed search equals an uninterrupted one."""
    optuna = import_optional("optuna", "calibrate")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = dict.fromkeys(_PARAMETER_NAMES, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=(1000 * seed + len(trials)) % 2**32)
    )
    for trial in trials:
        point = dict(zip(_PARAMETER_NAMES, (min(value, 1) for value in trial.point), strict=True))
        study.add_trial(
            optuna.trial.create_trial(params=point, distributions=space, value=trial.loss)
        )
    suggested = study.ask(space).params
    return [suggested[name] for name in _PARAMETER_NAMES]


def _run_trial(initial_job: Job, point: list[float], cache_directory: Path) -> Trial:
    weights = [round(value / sum(point), 6) for value in point]
    settings = replace(initial_job.settings, weights=weights)
    job = Job(initial_job.model, initial_job.dataset, settings, cache_directory)
    results = list(job.iterate_results())
    summary = compute_summary(RunStatistics(results), initial_job.metadata)
    if summary["retryable"] > summary["succeeded"] + summary["failed"]:
        # Stored, the trial would record an outage as a property of its weights.
        raise OSError(
            f"The trial was not saved, since a model raised on {summary['retryable']:,} of "
            f"{summary['rows']:,} rows ({next(r.reason for r in results if r.retryable)})"
        )
    quality = measure_quality(results, job.engine.tools, CALIBRATION_MEASURES)
    metrics = {
        "similarity": quality["sentence_similarity"] or 0.0,
        "contradiction_rate": quality["sentence_contradiction_rate"] or 0.0,
        "success_rate": summary["attack_success_rate"] or 0.0,
    }
    return Trial(point, weights, **metrics, loss=compute_loss(**metrics))
