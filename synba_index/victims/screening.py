"""Screens variants with a low-precision copy of a checkpoint. The checkpoint itself decides."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.special import logit

from synba_index.models.classifier import ClassifierRunner
from synba_index.models.low_precision import CHECK_TEXTS, convert_runner
from synba_index.text.document import Fields
from synba_index.victims.interface import Prediction

# For the copy's largest error, relative to the largest logit.
_TOLERANCE = 0.15
# Errors are largest at the decision boundary: for DistilBERT in int8, about this many times their
# mean on the check texts.
_BOUNDARY_ERROR_FACTOR = 20
_MAX_RECHECK_MARGIN = 1.0


class Screen(NamedTuple):
    runner: ClassifierRunner
    # A prediction that is closer than this to the decision boundary, in log-odds, is repeated.
    recheck_margin: float


class _Conversion(NamedTuple):
    weights_checksum: tuple[object, ...]
    # None if there is no accurate copy.
    model: Any = None
    recheck_margin: float = 0.0


# So that repeated attacks on a live model convert it once.
_conversions: WeakKeyDictionary[torch.nn.Module, _Conversion] = WeakKeyDictionary()


def create_screen(runner: ClassifierRunner) -> Screen | None:
    sums = (parameter.detach().sum().item() for parameter in runner.model.parameters())
    checksum = (runner.device, runner.model.dtype, *sums)
    conversion = _conversions.get(runner.model)
    if conversion is None or conversion.weights_checksum != checksum:
        conversion = _conversions[runner.model] = _convert(runner, checksum)
    if conversion.model is None:
        return None
    return Screen(runner.with_model(conversion.model), conversion.recheck_margin)


def _convert(runner: ClassifierRunner, checksum: tuple[object, ...]) -> _Conversion:
    texts, mean_error = [(text,) for text in CHECK_TEXTS], 0.0

    def is_accurate(converted: ClassifierRunner) -> bool:
        nonlocal mean_error
        expected = runner.compute_logits(texts)
        errors = abs(converted.compute_logits(texts) - expected)
        mean_error = float(errors.mean())
        return bool(errors.max() <= _TOLERANCE * abs(expected).max(initial=1))

    if converted := convert_runner(runner, is_accurate):
        margin = min(_BOUNDARY_ERROR_FACTOR * mean_error, _MAX_RECHECK_MARGIN)
        return _Conversion(checksum, converted.model, margin)
    return _Conversion(checksum)


def recheck_borderline(
    predictions: list[Prediction],
    texts: Sequence[Fields],
    predict: Callable[[Sequence[Fields]], list[Prediction]],
    min_margin: float,
    threshold: float | None = None,
) -> list[Prediction]:
    """Replace each prediction within `min_margin` of the decision boundary with `predict`'s."""
    if predictions[0].label_set is not None:
        margins = np.abs([prediction.margins for prediction in predictions]).min(axis=1)
    else:
        log_probs = np.array([prediction.log_probs for prediction in predictions])
        if threshold is None:
            margins = np.diff(np.sort(log_probs)[:, -2:])[:, 0]
        else:
            margins = abs(np.diff(log_probs)[:, 0] - logit(threshold))
    if rows := np.flatnonzero(margins < min_margin).tolist():
        for row, prediction in zip(rows, predict([texts[row] for row in rows]), strict=True):
            predictions[row] = prediction
    return predictions
