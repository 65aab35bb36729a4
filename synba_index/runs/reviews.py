"""Reviewers' marks on findings, stored in the run directory, and their agreement."""

import json
from collections import Counter, defaultdict

from synba_index.reporting.metrics import compute_ratio
from synba_index.reporting.records import Review
from synba_index.runs.run_directory import REVIEWS_FILE, RunDirectory


def save_mark(directory: RunDirectory, reviewer: str, row_id: int, mark: str) -> None:
    """A later line overrides an earlier one."""
    line = json.dumps({"reviewer": reviewer, "id": row_id, "mark": mark})
    with directory.claim(REVIEWS_FILE).open("a", encoding="utf-8") as file:
        # The newline comes first, so that an incomplete previous line cannot corrupt this one.
        file.write(f"\n{line}" if file.tell() else line)


def read_review_marks(directory: RunDirectory) -> dict[tuple[str, int], str]:
    """The marks by reviewer and row id."""
    if not directory.owns(REVIEWS_FILE):
        return {}
    lines = (directory.path / REVIEWS_FILE).read_text(encoding="utf-8").splitlines()
    entries = (json.loads(line) for line in lines if line.endswith("}"))
    return {(entry["reviewer"], entry["id"]): entry["mark"] for entry in entries}


def summarize_reviews(directory: RunDirectory) -> Review | None:
    """Counts, and Fleiss' kappa over the findings that several reviewers marked."""
    marks = read_review_marks(directory)
    if not marks:
        return None
    counts_by_row: dict[int, Counter[str]] = defaultdict(Counter)
    for (_, row_id), mark in marks.items():
        counts_by_row[row_id][mark] += 1
    shared_rows = [counts for counts in counts_by_row.values() if counts.total() > 1]
    agreement_sum = sum(
        sum(n * (n - 1) for n in counts.values()) / (counts.total() * (counts.total() - 1))
        for counts in shared_rows
    )
    agreement = compute_ratio(agreement_sum, len(shared_rows))
    pooled = sum(shared_rows, Counter[str]())
    chance = sum((count / pooled.total()) ** 2 for count in pooled.values())
    mark_counts = Counter(marks.values())
    return Review(
        consistent=mark_counts["consistent"],
        inconsistent=mark_counts["inconsistent"],
        unclear=mark_counts["unclear"],
        reviewers=sorted({reviewer for reviewer, _ in marks}),
        findings=len(counts_by_row),
        findings_marked_by_several=len(shared_rows),
        agreement=agreement,
        kappa=None if agreement is None else compute_ratio(agreement - chance, 1 - chance),
    )
