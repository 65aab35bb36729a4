"""Detecting labels that are a permutation of the model's classes.

This is a sequential test. Each block of rows is scored under the best permutation of the earlier
rows, so no row both selects and supports a permutation. If no permutation is more accurate than
the identity, the product of the scores is a supermartingale, and by Ville's inequality it reaches
1 / _SIGNIFICANCE with a probability of at most _SIGNIFICANCE, for any number of classes.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from synba_index.data.messages import format_value
from synba_index.engine.result import Row
from synba_index.errors import SynbaError
from synba_index.victims.interface import UNMAPPED, Victim

type Indices = NDArray[np.int64]

_SIGNIFICANCE = 0.008
# One betting fraction for a weak model and one for an accurate model; the test averages them.
_BET_FRACTIONS = (0.35, 0.95)
# Fewer rows cannot reach _SIGNIFICANCE.
_MIN_ROW_COUNT = 10
_FIRST_STAGE_ROW_COUNT = 12
_SECOND_STAGE_ROW_COUNT = 100
# A permutation can only be learned from classes that occur more than once.
_ROWS_PER_CLASS = 3
_MAX_LISTED_PAIRS = 10


def get_max_row_count(class_count: int) -> int:
    return max(_SECOND_STAGE_ROW_COUNT, _ROWS_PER_CLASS * class_count)


def check_label_order(
    victim: Victim, rows: Sequence[Row], class_indices: Mapping[str, int]
) -> None:
    """Raise if the model is significantly more accurate under a permutation of the labels.

    `rows` must be in random order.
    """
    if len(rows) < _MIN_ROW_COUNT:
        return
    pairs: list[tuple[int | None, int]] = []
    start = 0
    for stop in (_FIRST_STAGE_ROW_COUNT, _SECOND_STAGE_ROW_COUNT, len(rows)):
        pairs += _predict(victim, rows[start:stop])
        labels, predictions = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        correct_count = np.count_nonzero(labels == predictions)
        if start and pairs and _is_permuted(labels, predictions, len(victim.labels)):
            raise SynbaError(_format_error(labels, predictions, victim.labels, class_indices))
        # Stop querying if all rows are right after the first stage, or half after the second.
        if pairs and correct_count >= len(pairs) / (2 if start else 1):
            return
        start = stop


def _predict(victim: Victim, rows: Sequence[Row]) -> list[tuple[int | None, int]]:
    """The label and the predicted class of each row."""
    try:
        predictions = victim.predict([row.fields for row in rows]) if rows else []
    except SynbaError:
        raise
    except Exception:  # the run reports the rows on which the model raises
        return []
    return [
        (row.label, p.class_index)
        for row, p in zip(rows, predictions, strict=True)
        if p.class_index != UNMAPPED
    ]


def _fit_permutation(labels: Indices, predictions: Indices, class_count: int) -> Indices:
    """The class for each label that maximizes accuracy. Ties favour the identity."""
    from scipy.optimize import linear_sum_assignment

    seen, inverse = np.unique(np.concatenate([labels, predictions]), return_inverse=True)
    confusion = np.eye(len(seen)) / 4
    np.add.at(confusion, (inverse[: len(labels)], inverse[len(labels) :]), 1)
    _, assignment = linear_sum_assignment(confusion, maximize=True)
    permutation = np.arange(class_count, dtype=np.int64)
    permutation[seen] = seen[assignment]
    return permutation


def _is_permuted(labels: Indices, predictions: Indices, class_count: int) -> bool:
    is_correct = labels == predictions
    permutation = _fit_permutation(labels, predictions, class_count)
    is_fixed = permutation[labels] == predictions
    gained_labels = labels[is_fixed & ~is_correct]
    lost_count = np.count_nonzero(is_correct & ~is_fixed)
    # A model that predicts one class for every row is inaccurate, not permuted.
    if len(np.unique(gained_labels)) < 2 or len(gained_labels) <= 2 * lost_count:
        return False
    # 1 where the permutation of the earlier rows corrects a row, -1 where it makes one wrong.
    gains = np.zeros(len(labels))
    start = 1
    while start < len(labels):
        block = slice(start, start + 1 + start // 4)
        permutation = _fit_permutation(labels[:start], predictions[:start], class_count)
        block_labels: Indices = permutation[labels[block]]
        gains[block] = block_labels == predictions[block]
        gains[block] -= is_correct[block]
        start = block.stop
    log_wealth = np.log1p(np.outer(_BET_FRACTIONS, gains)).sum(axis=1)
    log_threshold = np.log(len(_BET_FRACTIONS) / _SIGNIFICANCE)
    return bool(np.logaddexp.reduce(log_wealth) >= log_threshold)


def _format_error(
    labels: Indices, predictions: Indices, classes: Sequence[str], class_indices: Mapping[str, int]
) -> str:
    permutation = _fit_permutation(labels, predictions, len(classes))
    permuted: list[int] = permutation.tolist()

    def format_flag(indices: Sequence[tuple[str, int]]) -> str:
        pairs = (f"{format_value(key)}={format_value(classes[index])}" for key, index in indices)
        return f"--label-map={','.join(pairs)}"

    current = [(key, i) for key, i in sorted(class_indices.items()) if permuted[i] != i]
    proposed = [(key, permuted[index]) for key, index in current]
    correct_count = np.count_nonzero(labels == predictions)
    prefix = f"The labels look permuted: the model gets {correct_count} of {len(labels)} rows right"
    if len(current) > _MAX_LISTED_PAIRS:
        return (
            f"{prefix}, and consistently predicts other classes. Pair each label with its class, "
            f"as in {format_flag(proposed[:3])},..., or pass {format_flag(current[:1])} to keep "
            "them as they are."
        )
    return (
        f"{prefix}, but {np.count_nonzero(permutation[labels] == predictions)} with "
        f"{format_flag(proposed)}. Pass that, or {format_flag(current)} to keep them as they are."
    )
