from collections import Counter
from math import comb

import pytest

from synba_index import Result
from synba_index.reporting.comparison import compare_results, compute_paired_test
from synba_index.reporting.formatting import format_comparison_headline


def compare(**transitions):
    """Each keyword is OLDSTATUS_NEWSTATUS, and its value is a number of rows."""

    def create_result(row_id, status):
        prediction = None if status == "error" else int(status == "skipped")
        return Result(row_id, status, "text", label=0, original_prediction=prediction)

    pairs = [
        tuple(create_result(row_id, status) for status in transition.split("_"))
        for row_id, transition in enumerate(Counter(transitions).elements())
    ]
    return compare_results(pairs, "old", "ab", {"labelled": True, "problems": [], "classes": "ab"})


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (5, 0), (6, 0), (8, 1), (9, 3), (2, 30)])
def test_p_value_equals_binomial_tail(worse, better):
    count = worse + better
    expected = sum(comb(count, k) for k in range(worse, count + 1)) / 2**count
    test = compute_paired_test(
        Counter({(True, False): worse, (False, True): better, (True, True): 9})
    )
    assert test["p_value"] == pytest.approx(expected)
    assert test["significant"] is (expected < 0.025)


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        ({"failed_succeeded": 5}, "not significantly"),
        ({"failed_succeeded": 20, "succeeded_failed": 15}, "not significantly"),
        ({"skipped_succeeded": 90}, "not significantly"),
        ({"error_error": 90}, "not significantly"),
        ({"failed_succeeded": 6}, "is significantly more fragile than"),
        ({"failed_succeeded": 6, "skipped_failed": 90}, "is significantly more fragile than"),
        ({"succeeded_skipped": 6}, "is significantly less accurate than"),
        ({"failed_error": 6}, "is significantly less accurate than"),
        (
            {"failed_succeeded": 4, "failed_skipped": 4},
            "is significantly less accurate under attack",
        ),
    ],
)
def test_gate_fails_only_on_significant_regression(transitions, expected):
    comparison = compare(failed_failed=10, **transitions)
    assert expected in format_comparison_headline(comparison)
    assert comparison["passed"] is (expected == "not significantly")


def test_changes_list_every_row_and_bounded_examples():
    changes = compare(succeeded_failed=1, failed_skipped=1, failed_succeeded=60)["changes"]
    assert (changes["newly_fixed"]["ids"], changes["newly_wrong"]["ids"]) == ([0], [1])
    assert changes["newly_broken"]["ids"] == list(range(2, 62))
    assert len(changes["newly_broken"]["examples"]) == 50


def test_comparison_without_shared_attacked_row_is_inconclusive():
    assert not compare(skipped_failed=3, failed_skipped=3)["passed"]
