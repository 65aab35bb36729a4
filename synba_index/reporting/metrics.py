"""The metrics of every run (Murro 2022, sections 3.4.1 and 3.4.3)."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from heapq import nlargest
from typing import NamedTuple

from synba_index.engine.result import Result, to_fields
from synba_index.reporting.groups import Swap, get_swaps
from synba_index.reporting.labels import ClassIndices, get_final_prediction, get_label
from synba_index.reporting.records import Interval, Metrics

_MAX_REASON_LENGTH = 80
_MAX_REASON_COUNT = 5


def compute_ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def compute_wilson_interval(count: int, total: int) -> Interval | None:
    """The 95% Wilson interval of the proportion `count / total`."""
    from scipy.stats import binomtest

    if not total:
        return None
    interval = binomtest(count, total).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def compute_mcnemar_p_value(worse_count: int, better_count: int) -> float:
    """Exact and one-sided, from the rows that lost and that gained the good outcome."""
    from scipy.stats import binomtest

    if not worse_count:
        return 1.0
    return float(binomtest(worse_count, worse_count + better_count, alternative="greater").pvalue)


class ClassFragility(NamedTuple):
    class_index: int
    finding_count: int
    attacked_count: int


class RunStatistics:
    """Counts over a stream of results, which it does not store."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.statuses: Counter[str] = Counter()
        self.statuses_by_class: dict[int, Counter[str]] = defaultdict(Counter)
        self.findings_by_swap_count: Counter[int] = Counter()
        self.swaps: Counter[Swap] = Counter()
        # By label and adversarial prediction.
        self.confusions: Counter[tuple[ClassIndices, ClassIndices]] = Counter()
        self.failure_reasons: Counter[str] = Counter()
        self.error_reasons: Counter[str] = Counter()
        self.correct_count = self.truncated_count = self.retryable_count = 0
        self.query_count = self.gradient_count = self.unconfirmed_count = 0
        self.unmapped_count = self.unmapped_original_count = 0
        # The number of characters in the originals of all findings.
        self.finding_text_length = 0
        self.has_trust = False
        # Rows on which the model scored at least one text besides the original.
        self.searched_count = 0
        self.edit_rate_sum = 0.0
        # Whether any two texts got different outputs from the model.
        self.output_varied = False
        self._first_output: tuple[object, ...] | None = None
        for result in results:
            self._add_result(result)

    def _add_result(self, result: Result) -> None:
        self.statuses[result.status] += 1
        self.retryable_count += result.retryable
        self.unmapped_count += result.unmapped
        if result.status == "error" or result.label is None:
            self.unmapped_original_count += bool(result.unmapped)
            self.error_reasons[str(result.reason)[:_MAX_REASON_LENGTH]] += 1
            return
        output = (result.original_prediction, result.original_confidence, result.original_label_set)
        self._first_output = self._first_output or output
        self.output_varied |= result.output_varied or output != self._first_output
        for class_index in get_label(result):
            self.statuses_by_class[class_index][result.status] += 1
        self.correct_count += result.original_prediction == result.label
        self.truncated_count += result.truncated
        self.unconfirmed_count += result.unconfirmed
        if result.status != "skipped":
            self.query_count += result.queries
            self.gradient_count += result.gradients
            self.searched_count += result.queries > 1
        if result.status == "succeeded":
            self.output_varied = True
            self.edit_rate_sum += len(result.edits) / result.words
            self.findings_by_swap_count[len(result.ranks)] += 1
            self.swaps.update(get_swaps(result))
            self.confusions[get_label(result), get_final_prediction(result)] += 1
            self.finding_text_length += sum(map(len, to_fields(result.original)))
            self.has_trust |= result.trust is not None
        elif result.status == "failed" and result.reason:
            # After a colon, a reason has the row's own counts.
            self.failure_reasons[result.reason.partition(":")[0]] += 1

    @property
    def scored_count(self) -> int:
        return self.statuses.total() - self.statuses["error"]

    def compute_metrics(self) -> Metrics:
        success_count = self.statuses["succeeded"]
        attacked_count = success_count + self.statuses["failed"]
        return Metrics(
            rows=self.statuses.total(),
            succeeded=success_count,
            failed=self.statuses["failed"],
            skipped=self.statuses["skipped"],
            errors=self.statuses["error"],
            error_reasons=dict(self.error_reasons.most_common(_MAX_REASON_COUNT)),
            failure_reasons=dict(self.failure_reasons.most_common(_MAX_REASON_COUNT)),
            retryable=self.retryable_count,
            unconfirmed=self.unconfirmed_count,
            unmapped=self.unmapped_count,
            truncated=self.truncated_count,
            original_accuracy=compute_ratio(self.correct_count, self.scored_count),
            accuracy_under_attack=compute_ratio(
                self.correct_count - success_count, self.scored_count
            ),
            attack_success_rate=compute_ratio(success_count, attacked_count),
            attack_success_interval=compute_wilson_interval(success_count, attacked_count),
            avg_words_changed=compute_ratio(self.edit_rate_sum, success_count),
            avg_queries=compute_ratio(self.query_count, attacked_count),
            avg_gradients=compute_ratio(self.gradient_count, attacked_count),
        )

    def find_fragile_classes(self, count: int) -> list[ClassFragility]:
        """By the lower bound of the success rate, so that 1 of 1 ranks below 8 of 10."""

        def compute_lower_bound(fragility: ClassFragility) -> float:
            interval = compute_wilson_interval(fragility.finding_count, fragility.attacked_count)
            return interval[0] if interval else 0.0

        classes = (
            ClassFragility(index, counts["succeeded"], counts["succeeded"] + counts["failed"])
            for index, counts in sorted(self.statuses_by_class.items())
            if counts["succeeded"]
        )
        return nlargest(count, classes, key=compute_lower_bound)

    def compute_accuracy_curve(self) -> list[float]:
        """Accuracy when findings of at most 0, 1, 2, ... swaps count."""
        correct_count, curve = self.correct_count, []
        for swap_count in range(max(self.findings_by_swap_count, default=1) + 1):
            correct_count -= self.findings_by_swap_count[swap_count]
            curve.append(correct_count / max(self.scored_count, 1))
        return curve
