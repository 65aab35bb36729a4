"""Results as CSV: for spreadsheets, or with TextAttack's columns."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from operator import is_not
from pathlib import Path
from typing import Any

from synba_index.engine.result import Result, to_fields
from synba_index.reporting.marks import Marks
from synba_index.text.diff import split_at_edits
from synba_index.utils.files import write_atomically

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_TEXTATTACK_COLUMNS = (
    "original_text", "perturbed_text", "original_score", "perturbed_score", "original_output",
    "perturbed_output", "ground_truth_output", "num_queries", "result_type",
)  # fmt: skip
_TEXTATTACK_TYPES = {"succeeded": "Successful", "failed": "Failed", "skipped": "Skipped"}


def escape_formula(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def flatten_result(result: Result) -> dict[str, Any]:
    """One scalar per column. The second texts of a pair get separate columns."""
    record = result.to_dict()
    del record["ranks"], record["label_probabilities"]
    record["edits"] = "; ".join(f"{edit.old} -> {edit.new}" for edit in result.edits)
    for key in ("label_set", "original_label_set", "adversarial_label_set"):
        record[key] = None if record[key] is None else json.dumps(record[key])
    if not isinstance(result.original, str):
        record["original"], record["original_pair"] = result.original
        record["adversarial"], record["adversarial_pair"] = record["adversarial"] or (None, None)
    return record


def write_csv(
    path: Path, results: Iterable[Result], textattack: bool = False, marks: Marks | None = None
) -> int:
    """Returns the number of cells that `escape_formula` changed."""
    if textattack:
        records = (_to_textattack_record(result) for result in results if result.status != "error")
    else:
        records = (flatten_result(result) | _get_mark_column(result, marks) for result in results)
    escaped_count = 0
    # The byte-order mark tells Excel that the file is UTF-8.
    encoding = "utf-8" if textattack else "utf-8-sig"
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for row_index, record in enumerate(records):
            if row_index == 0:
                writer.writerow(record)
            cells = list(map(escape_formula, record.values()))
            escaped_count += sum(map(is_not, cells, record.values(), strict=True))
            writer.writerow(cells)
    return escaped_count


def _get_mark_column(result: Result, marks: Marks | None) -> dict[str, str | None]:
    if marks is None:
        return {}
    return {"mark": marks.get_mark(result) if result.status == "succeeded" else None}


def _to_textattack_record(result: Result) -> dict[str, Any]:
    scores: Sequence[float | None] = [round(1 - p, 4) for p in result.label_probabilities] or [None]
    original, adversarial, label = (
        class_index if label_set is None else json.dumps(label_set)
        for class_index, label_set in (
            (result.original_prediction, result.original_label_set),
            (result.adversarial_prediction, result.adversarial_label_set),
            (result.label, result.label_set),
        )
    )
    values = (
        _mark_edits(result, perturbed=False), _mark_edits(result, perturbed=True), scores[0],
        scores[-1], original, original if result.adversarial is None else adversarial, label,
        result.queries, _TEXTATTACK_TYPES[result.status],
    )  # fmt: skip
    return dict(zip(_TEXTATTACK_COLUMNS, values, strict=True))


def _mark_edits(result: Result, *, perturbed: bool) -> str:
    fields: Sequence[str] = [
        "".join(
            old if new is None else f"[[{new if perturbed else old}]]"
            for old, new in split_at_edits(text, result.edits, field)
        )
        for field, text in enumerate(to_fields(result.original))
    ]
    if len(fields) == 2:
        fields = [f"[[[[Premise]]]]: {fields[0]}", f"[[[[Hypothesis]]]]: {fields[1]}"]
    return "\n".join(fields).replace("\n", "<SPLIT>")
