"""A run's summary, including whether the run is complete and meaningful."""

from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.records import RunMetadata, Summary
from synba_index.victims.labels import remove_no_label

# Rounding in a batch can flip a text on the decision boundary, so one unconfirmed flip, or this
# fraction of all flips, is tolerated. The value is a judgement, not a measurement.
_MAX_UNCONFIRMED_RATE = 0.05
# An answer that names no class is never a flip, so a model that mostly refuses would look robust.
_MAX_UNMAPPED_RATE = 0.5


def compute_summary(statistics: RunStatistics, metadata: RunMetadata) -> Summary:
    summary: Summary = {
        "model": metadata.model,
        "data": metadata.data,
        "classes": metadata.classes,
        "missing_classes": remove_no_label(metadata.missing_classes),
        "labelled": metadata.labelled,
        "device": metadata.device,
        "settings": metadata.settings,
        "versions": metadata.versions,
        **statistics.compute_metrics(),  # type: ignore[typeddict-item]
        "attack_seconds": sum(metadata.seconds.values()),
        "seconds_by_stage": metadata.seconds,
        "usage": metadata.usage,
        "complete": statistics.statuses.total() - statistics.retryable_count == metadata.rows,
        "problems": _find_problems(statistics, metadata),
    }
    if metadata.format_version:
        summary["format_version"] = metadata.format_version
    if metadata.quality:
        summary["quality"] = metadata.quality
    if metadata.transfer:
        summary["transfer"] = metadata.transfer
    if metadata.baseline:
        summary["baseline"] = metadata.baseline
    return summary


def _find_problems(statistics: RunStatistics, metadata: RunMetadata) -> list[str]:
    problems = []
    if statistics.statuses.total() != metadata.rows:
        problems.append("The run is incomplete. Rerun its command to resume.")
    if statistics.retryable_count:
        problems.append(
            f"The run is incomplete: a model or the search raised on {statistics.retryable_count:,}"
            f" of {metadata.rows:,} rows. Rerun its command to retry them."
        )
    if not statistics.searched_count:
        problems.append("Nothing was attacked: the model scored no variant of any row.")
    if statistics.scored_count and not (statistics.output_varied or metadata.probes_varied):
        problems.append("The model's output never changes: every text got the same answer.")
    original_count = statistics.unmapped_original_count
    variant_count = statistics.unmapped_count - original_count
    if (
        original_count > _MAX_UNMAPPED_RATE * (original_count + statistics.scored_count)
        or variant_count > _MAX_UNMAPPED_RATE * statistics.query_count
    ):
        problems.append("Most of the model's answers name no class. Check --classes and --prompt.")
    flip_count = statistics.unconfirmed_count + statistics.statuses["succeeded"]
    if statistics.unconfirmed_count > max(1, _MAX_UNCONFIRMED_RATE * flip_count):
        problems.append(
            f"The model is not deterministic: {statistics.unconfirmed_count:,} of {flip_count:,} "
            "flips did not repeat."
        )
    return problems
