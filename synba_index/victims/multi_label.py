"""Predictions that are sets of labels."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import log_expit, logit

from synba_index import defaults
from synba_index.victims.interface import Prediction


def create_set_prediction(label_set: Iterable[int], no_label_index: int) -> Prediction:
    """A prediction without scores."""
    indices = tuple(sorted(label_set))
    return Prediction(indices[0] if indices else no_label_index, (), indices)


def create_multi_label_predictions(logits: np.ndarray, threshold: float | None) -> list[Prediction]:
    """A label applies if the sigmoid of its logit exceeds `threshold`."""
    if not np.isfinite(logits).all():
        raise ArithmeticError("the model returned a score that is not a finite number")
    logits = np.asarray(logits, dtype=np.float64)
    margins = logits - logit(threshold or defaults.THRESHOLD)
    rows: Iterable[tuple[Sequence[float], Sequence[float]]] = zip(
        log_expit(logits).tolist(), margins.tolist(), strict=True
    )
    return [
        create_set_prediction(
            (index for index, margin in enumerate(row_margins) if margin > 0), len(row_margins)
        )._replace(log_probs=log_probs, margins=row_margins)
        for log_probs, row_margins in rows
    ]
