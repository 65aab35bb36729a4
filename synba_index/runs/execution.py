"""Runs a job to its end: the baseline's checks, the attack, the comparison and the outputs."""

from collections.abc import Callable
from pathlib import Path

from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.records import Summary
from synba_index.runs.baseline import Baseline
from synba_index.runs.job import Job
from synba_index.runs.outputs import write_run_outputs
from synba_index.runs.results import Results
from synba_index.runs.run_directory import RunDirectory
from synba_index.utils.progress import ProgressCallback


def execute_job(job: Job, out: str | Path | None, baseline: str | Path | None = None) -> Results:
    """The job's results, stored in `out` and compared with the run in `baseline` if given."""
    if out is not None:
        store_job(job, RunDirectory(out), baseline)
        return Results.load(out)
    earlier_run = None if baseline is None else Baseline(baseline, job, output_path=None)
    results = sorted(job.iterate_results(allow_incomplete=True), key=lambda result: result.id)
    metadata = job.describe()
    if earlier_run:
        metadata.baseline = earlier_run.compare(results, RunStatistics(results), metadata)
    return Results(results, metadata)


def store_job(
    job: Job,
    directory: RunDirectory,
    baseline: str | Path | None,
    on_progress: ProgressCallback = lambda _: None,
    get_arguments: Callable[[], dict[str, list[str]]] = dict,
) -> Summary:
    """Like `execute_job`, with no results in memory. See `RunMetadata.arguments`."""
    job.offer_cache_directory(directory.path)
    earlier_run = None if baseline is None else Baseline(baseline, job, directory.path)
    with directory.lock():
        job.run(directory, on_progress, allow_incomplete=True)
        record = directory.update_record(arguments=get_arguments())
        if earlier_run:
            statistics = RunStatistics(directory.read_results())
            comparison = earlier_run.compare(directory.read_results(), statistics, record)
            directory.update_record(baseline=comparison)
        return write_run_outputs(directory)
