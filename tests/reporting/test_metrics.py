from synba_index import Result, Results
from synba_index.reporting.groups import group_findings
from synba_index.reporting.metrics import RunStatistics


def create_failure(row_id, label=0, **fields):
    return Result(row_id, "failed", "a fee", label=label, original_prediction=label, **fields)


def test_fragile_classes_rank_by_lower_bound(create_finding):
    labels = [0] + [1] * 8
    results = [create_finding(0, "a fee", {"fee": "cost"}, label, 2) for label in labels]
    results += [create_failure(0, label) for label in (1, 1, 2)]
    assert RunStatistics(results).find_fragile_classes(5) == [(1, 8, 10), (0, 1, 1)]


def test_finding_with_several_swaps_joins_most_frequent(create_finding):
    findings = [
        create_finding(0, "a big fee", {"a": "an", "big": "immense", "fee": "cost"}),
        create_finding(1, "Fee", {"Fee": "Cost"}),
    ]
    assert group_findings(findings, RunStatistics(findings).swaps) == [
        (("fee", "cost"), 2, findings[1])
    ]


def test_mostly_unmapped_answers_make_run_inconclusive(store_run):
    results = [create_failure(n, queries=10, unmapped=6, output_varied=True) for n in range(2)]
    summary = Results.load(store_run(results).path).summary
    assert summary["unmapped"] == 12 and "name no class" in summary["problems"][0]
