"""Compares a run with its baseline, row by row."""

from bisect import insort
from collections import Counter
from collections.abc import Iterable, Sequence

from synba_index.engine.result import Result
from synba_index.reporting.labels import format_classes, get_final_prediction
from synba_index.reporting.metrics import compute_mcnemar_p_value
from synba_index.reporting.records import (
    ChangedRow,
    ChangeKind,
    Changes,
    Comparison,
    PairedTest,
    Summary,
)

# One-sided, so it equals the conventional two-sided level of 0.05.
SIGNIFICANCE_LEVEL = 0.025
# Bounds the size of run.json. `Changes.ids` is complete.
_MAX_EXAMPLE_COUNT = 50
_ATTACKED_STATUSES = ("succeeded", "failed")
# By test, and by whether the row's outcome is good before and after.
_CHANGE_KINDS: dict[tuple[str, tuple[bool, bool]], ChangeKind] = {
    ("robustness", (True, False)): "newly_broken",
    ("robustness", (False, True)): "newly_fixed",
    ("accuracy", (True, False)): "newly_wrong",
    ("accuracy", (False, True)): "newly_correct",
}


def compute_paired_test(outcomes: Counter[tuple[bool, bool]]) -> PairedTest:
    """`outcomes` counts rows by whether they have the good outcome before and after."""
    worse, better = outcomes[True, False], outcomes[False, True]
    p_value = compute_mcnemar_p_value(worse, better)
    return PairedTest(
        rows=outcomes.total(),
        before=outcomes[True, True] + worse,
        after=outcomes[True, True] + better,
        worse=worse,
        better=better,
        p_value=p_value,
        significant=p_value < SIGNIFICANCE_LEVEL,
    )


def compare_results(
    pairs: Iterable[tuple[Result, Result]],
    baseline_name: str,
    baseline_classes: Sequence[str],
    summary: Summary,
) -> Comparison:
    """`pairs` are each row's results in the baseline and in the run that `summary` describes."""
    outcomes: dict[str, Counter[tuple[bool, bool]]] = {"robustness": Counter()}
    if summary["labelled"]:
        outcomes |= {"accuracy": Counter(), "accuracy_under_attack": Counter()}
    ids: dict[ChangeKind, list[int]] = {kind: [] for kind in _CHANGE_KINDS.values()}
    examples: dict[ChangeKind, list[Result]] = {kind: [] for kind in ids}
    for old, new in pairs:
        for name, outcome in _get_outcomes(old, new, summary["labelled"]).items():
            outcomes[name][outcome] += 1
            if kind := _CHANGE_KINDS.get((name, outcome)):
                ids[kind].append(new.id)
                insort(examples[kind], new if outcome[0] else old, key=Result.get_sort_key)
                del examples[kind][_MAX_EXAMPLE_COUNT:]
    tests = {name: compute_paired_test(counts) for name, counts in outcomes.items()}
    problems = list(summary["problems"])
    if not tests["robustness"]["rows"]:
        problems.append("No row was attacked in both runs.")
    changes = {}
    for (_, (was_good, _)), kind in _CHANGE_KINDS.items():
        classes = summary["classes"] if was_good else baseline_classes
        rows = [_describe_failure(result, classes) for result in examples[kind]]
        changes[kind] = Changes(ids=ids[kind], examples=rows)
    return Comparison(
        baseline=baseline_name,
        tests=tests,
        changes=changes,
        problems=problems,
        passed=not problems and not any(test["significant"] for test in tests.values()),
    )


def _get_outcomes(old: Result, new: Result, labelled: bool) -> dict[str, tuple[bool, bool]]:
    """By test that the row takes part in, whether its outcome is good before and after."""
    if old.retryable or new.retryable or old.status == new.status == "error":
        return {}
    outcomes = {}
    resisted = (old.status != "succeeded", new.status != "succeeded")
    # A row that only one model gets right says nothing about which is more fragile.
    if old.status in _ATTACKED_STATUSES and new.status in _ATTACKED_STATUSES:
        outcomes["robustness"] = resisted
    if labelled:
        correct = outcomes["accuracy"] = (_is_correct(old), _is_correct(new))
        outcomes["accuracy_under_attack"] = (correct[0] and resisted[0], correct[1] and resisted[1])
    return outcomes


def _is_correct(result: Result) -> bool:
    return result.status != "error" and result.original_prediction == result.label


def _describe_failure(result: Result, classes: Sequence[str]) -> ChangedRow:
    return ChangedRow(
        id=result.id,
        label=result.format_label(classes),
        prediction=format_classes(get_final_prediction(result), classes),
        original=result.original,
        edits=result.edits,
    )
