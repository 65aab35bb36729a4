"""One view of single-label and multi-label decisions: a tuple of class indices."""

from collections.abc import Sequence

from synba_index.engine.result import Result, Row
from synba_index.victims.labels import join_class_names

type ClassIndices = tuple[int, ...]


def to_class_indices(class_index: int | None, label_set: Sequence[int] | None) -> ClassIndices:
    if label_set is not None:
        return tuple(label_set)
    return () if class_index is None or class_index < 0 else (class_index,)


def get_label(row: Result | Row) -> ClassIndices:
    return to_class_indices(row.label, row.label_set)


def get_final_prediction(result: Result) -> ClassIndices:
    """The prediction on the finding if there is one, and otherwise on the original."""
    if result.status == "succeeded":
        return to_class_indices(result.adversarial_prediction, result.adversarial_label_set)
    return to_class_indices(result.original_prediction, result.original_label_set)


def format_classes(indices: ClassIndices, classes: Sequence[str]) -> str:
    return join_class_names([classes[index] for index in indices])
