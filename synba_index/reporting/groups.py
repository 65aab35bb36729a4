"""Findings grouped by the swap that causes them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from synba_index.engine.result import Result
from synba_index.text.morphology import ARTICLES


class Swap(NamedTuple):
    old: str
    new: str


class FindingGroup(NamedTuple):
    swap: Swap
    row_count: int
    best_finding: Result


def get_swaps(finding: Result) -> list[Swap]:
    """The distinct swaps in text order and lower case, without repaired articles."""
    swaps = list(dict.fromkeys(Swap(edit.old.lower(), edit.new.lower()) for edit in finding.edits))
    return [swap for swap in swaps if not set(swap).issubset(ARTICLES)] or swaps


def find_causing_swap(finding: Result, swap_counts: Counter[Swap]) -> Swap:
    """Of the finding's swaps, the one that occurs in the most findings of the run."""
    return max(get_swaps(finding), key=swap_counts.__getitem__)


def group_findings(findings: Iterable[Result], swap_counts: Counter[Swap]) -> list[FindingGroup]:
    """The groups, in the order of their best findings."""
    groups: dict[Swap, FindingGroup] = {}
    for finding in findings:
        swap = find_causing_swap(finding, swap_counts)
        group = groups.get(swap, FindingGroup(swap, 0, finding))
        best_finding = min(group.best_finding, finding, key=Result.get_sort_key)
        groups[swap] = FindingGroup(swap, group.row_count + 1, best_finding)
    return sorted(groups.values(), key=lambda group: group.best_finding.get_sort_key())
