"""Interpreting the numbers that a function returns."""

from enum import StrEnum

import numpy as np
from scipy.special import logit

from synba_index.errors import SynbaError

# Replaces a probability of 0, so that log-odds stay finite.
MIN_PROBABILITY = 1e-12
# Admits probabilities that were rounded to two decimals or computed in half precision.
_SUM_TOLERANCE = 0.05
_RANGE_TOLERANCE = 1e-6

MULTI_LABEL_MESSAGE = "If several labels can apply, pass --multi-label (multi_label=True)."
THRESHOLD_MESSAGE = "--threshold needs two classes, or --multi-label."
REGRESSION_MESSAGE = (
    "Regression models are not supported. Wrap the model in a function that returns "
    '`value - threshold`, and set `function.output = "logits"`.'
)
_OUTPUT_KIND_HINT = (
    'Set `function.output` to "logits", "probabilities", "log_probabilities" or "percentages".'
)


class AmbiguousScoresError(SynbaError):
    """The sample scores are either small logits or independent probabilities."""


class OutputKind(StrEnum):
    LOGITS = "logits"
    PROBABILITIES = "probabilities"
    LOG_PROBABILITIES = "log_probabilities"
    PERCENTAGES = "percentages"


class ScoreInterpreter:
    """Converts (texts, columns) scores to logits, and checks that they keep their kind."""

    def __init__(self, sample_scores: np.ndarray, declared_kind: str | None = None) -> None:
        _check_declared_kind(declared_kind)
        self.kind = OutputKind(declared_kind or _infer_kind(sample_scores))
        self.column_count: int = sample_scores.shape[1]
        # [1, 0] is as plausible for keyword counts as for probabilities, and with several
        # columns the class is the same either way. Such a function may return both kinds.
        self._allows_logits = (
            declared_kind is None
            and self.column_count > 1
            and bool(np.isin(sample_scores, (0, 0.5, 1)).all())
        )
        self.convert_to_logits(sample_scores)

    def convert_to_logits(self, scores: np.ndarray) -> np.ndarray:
        _check_scores(scores, self.column_count)
        if self.kind is OutputKind.LOGITS:
            row_maximum = scores.max(axis=1, keepdims=True) if self.column_count > 1 else 0
            return np.where(np.isneginf(scores), row_maximum + np.log(MIN_PROBABILITY), scores)
        probabilities = _convert_to_probabilities(scores, self.kind)
        # Some models return all zeros for a text without any known word.
        matches = _is_distribution(probabilities) | ~scores.any(axis=1)
        logits = np.log(np.maximum(probabilities, MIN_PROBABILITY))
        if matches.all():
            return np.asarray(logits)
        if self._allows_logits:
            return np.where(matches[:, None], logits, scores)
        is_multi_label = self.column_count > 1 and _is_in_unit_range(probabilities).all()
        raise SynbaError(
            f"The model returned {_format_row(scores[~matches][0])}, which are not {self.kind}. "
            + (MULTI_LABEL_MESSAGE if is_multi_label else _OUTPUT_KIND_HINT)
        )


class MultiLabelInterpreter:
    """Converts (texts, labels) scores to each label's own logit."""

    def __init__(self, sample_scores: np.ndarray, declared_kind: str | None = None) -> None:
        _check_declared_kind(declared_kind)
        if declared_kind is None and _is_in_unit_range(sample_scores).all():
            declared_kind = OutputKind.PROBABILITIES
        elif declared_kind is None and not sample_scores.min() < 0 < sample_scores.max():
            raise SynbaError(
                f"The model's scores range from {sample_scores.min():.3g} to "
                f"{sample_scores.max():.3g} on the sample rows, so its decision boundary is "
                f"unknown. {_OUTPUT_KIND_HINT}"
            )
        self.kind = OutputKind(declared_kind or OutputKind.LOGITS)
        self.column_count: int = sample_scores.shape[1]
        self.convert_to_logits(sample_scores)

    def convert_to_logits(self, scores: np.ndarray) -> np.ndarray:
        _check_scores(scores, self.column_count)
        if self.kind is OutputKind.LOGITS:
            return np.where(np.isneginf(scores), np.log(MIN_PROBABILITY), scores)
        probabilities = _convert_to_probabilities(scores, self.kind)[:, -self.column_count :]
        if not (matches := _is_in_unit_range(probabilities)).all():
            raise SynbaError(
                f"The model returned {_format_row(scores[~matches][0])}, which are not "
                f"{self.kind}. {_OUTPUT_KIND_HINT}"
            )
        return np.asarray(logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)))


def _check_declared_kind(declared_kind: str | None) -> None:
    if declared_kind is not None and declared_kind not in OutputKind:
        raise SynbaError(f"The model's output is {declared_kind!r}. {_OUTPUT_KIND_HINT}")


def _check_scores(scores: np.ndarray, column_count: int) -> None:
    if scores.shape[1] != column_count:
        raise TypeError(f"the model returned {scores.shape[1]} scores, not {column_count}")
    if not is_valid_row(scores).all():
        raise ArithmeticError("the model returned a score that is not a finite number")


def is_valid_row(scores: np.ndarray) -> np.ndarray:
    """Per row, whether it has no NaN or +inf. -inf is the logarithm of a probability of 0."""
    return np.asarray((scores < np.inf).all(axis=1))


def _infer_kind(scores: np.ndarray) -> OutputKind:
    for kind in (OutputKind.PROBABILITIES, OutputKind.PERCENTAGES):
        is_candidate = scores.shape[1] > 1 or kind is OutputKind.PROBABILITIES
        if is_candidate and _is_distribution(_convert_to_probabilities(scores, kind)).all():
            return kind
    if scores.shape[1] == 1:
        # With one column, the kind determines the decision boundary: 0, 0.5, 50 or log(0.5).
        # Logits and log-probabilities give different classes only between log(0.5) and 0.
        is_ambiguous = (scores > np.log(0.5)) & (scores < 0)
        if scores.min() < 0 and (scores.max() > 0 or not is_ambiguous.any()):
            return OutputKind.LOGITS
        raise SynbaError(
            f"The model returns one score per text, from {scores.min():.3g} to {scores.max():.3g} "
            f"on the sample rows, so its decision boundary is unknown. {_OUTPUT_KIND_HINT} "
            "Regression is not supported."
        )
    if _is_multi_label(scores):
        example = scores[~_is_distribution(scores)][0]
        raise AmbiguousScoresError(
            f"The model's scores, such as {_format_row(example)}, lie in [0, 1] but do not sum to "
            f'1. If the highest is the only class, set `function.output = "logits"`. '
            f"{MULTI_LABEL_MESSAGE}"
        )
    return OutputKind.LOGITS  # the log-probabilities of several classes are logits too


def _is_multi_label(scores: np.ndarray) -> bool:
    """Whether scores that do not sum to 1 resemble independent probabilities, not logits."""
    # In two columns of keyword counts, [1, 1] is a tie.
    is_count_pair = scores.shape[1] == 2 and np.isin(scores, (0, 1)).all()
    if is_count_pair or not _is_in_unit_range(scores).all():
        return False
    # Sigmoids vary by text and are never exactly 0, unlike a keyword function's scores.
    is_sigmoid = scores.all() and (scores != scores[0]).any()
    return bool(is_sigmoid or ((scores > 0.5).sum(axis=1) > 1).any())


def _convert_to_probabilities(scores: np.ndarray, kind: OutputKind) -> np.ndarray:
    if kind is OutputKind.LOG_PROBABILITIES:
        scores = np.exp(np.minimum(scores, 1))
    elif kind is OutputKind.PERCENTAGES:
        scores = scores / 100
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def _is_in_unit_range(values: np.ndarray) -> np.ndarray:
    return np.asarray(((values >= -_RANGE_TOLERANCE) & (values <= 1 + _RANGE_TOLERANCE)).all(1))


def _is_distribution(values: np.ndarray) -> np.ndarray:
    in_range = _is_in_unit_range(values)
    totals = values.sum(axis=1, where=in_range[:, None])
    return np.asarray(in_range & (abs(totals - 1) <= _SUM_TOLERANCE))


def _format_row(row: np.ndarray) -> str:
    return f"[{', '.join(f'{value:.3g}' for value in row[:5])}{', ...' * (len(row) > 5)}]"
