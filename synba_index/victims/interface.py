"""The interface between the engine and a model under attack."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logit

from synba_index.models.classifier import expand_binary_logits
from synba_index.text.document import Fields, Span

# Run directories store the scores of these texts, to detect a changed model. Do not edit them.
PROBE_TEXTS = ("This is wonderful.", "It broke on the first day.", "The team met on Monday.", "No.")
# The `class_index` of an answer that names no class, such as an LLM's refusal. It is never a flip.
UNMAPPED = -1
# A probability that equals the threshold must not exceed it after conversion to log-odds.
_ROUNDING_ERROR = 1e-12


class Prediction(NamedTuple):
    # The model's own decision, which need not be the argmax. Multi-label: one class of the set.
    class_index: int
    # Empty if the model gave no scores. Multi-label: each label's own, without NO_LABEL.
    log_probs: Sequence[float]
    # Multi-label only: the sorted indices of the labels that apply.
    label_set: tuple[int, ...] | None = None
    # Multi-label only: each label's log-odds, less those of the threshold.
    margins: Sequence[float] = ()

    @property
    def decision(self) -> int | tuple[int, ...]:
        """Equal for two predictions if the model decided the same."""
        return self.class_index if self.label_set is None else self.label_set


class GradientRequest(NamedTuple):
    """Requests the gradient of the log-odds against `label`, at some spans of a text."""

    text: Fields
    label: int
    spans: tuple[Span, ...]
    # (index into spans, replacement)
    swaps: tuple[tuple[int, str], ...] = ()
    # Multiplies the word embeddings. A value below 1 reduces gradient saturation.
    scale: float = 1.0


class Saliency(NamedTuple):
    importance: np.ndarray  # per span: the L1 norm of its tokens' mean gradient
    gains: np.ndarray  # per swap: the first-order change in the log-odds
    gain_bounds: np.ndarray  # per swap: the Cauchy-Schwarz bound on that change


class Victim(ABC):
    """A SynbaError from a method ends the run; any other exception fails only its rows."""

    labels: list[str]
    device = torch.device("cpu")
    supports_gradients = False
    # False if the model returns labels only, so that `log_probs` are empty.
    has_scores = True
    is_multi_label = False
    # Whether `labels` grows when the model returns a class that it had not returned before.
    has_open_classes = False

    def get_usage(self) -> dict[str, int]:
        """The counts of `queries`, `requests`, `retries` and `cache_hits`, if they are metered."""
        return {}

    def get_memory_size(self) -> int:
        """The bytes that the model's weights take on `device`, or 0 if that is unknown."""
        return 0

    @abstractmethod
    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        """Batched predictions at the model's own precision."""

    def predict_approximate(self, texts: Sequence[Fields]) -> list[Prediction]:
        """Predictions that only screen candidates."""
        return self.predict(texts)

    def has_approximation(self) -> bool:
        """Whether `predict_approximate` may differ from `predict`."""
        return False

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        """Predictions as the user gets them: one text per call, with no fast path or cache."""
        return [self.predict([text])[0] for text in texts]

    def get_untruncated_spans(self, texts: Sequence[Fields]) -> list[list[Span] | None]:
        """Per text, the spans that remain after truncation, or None if it is not truncated."""
        return [None] * len(texts)

    def compute_saliency(self, requests: Sequence[GradientRequest]) -> list[Saliency]:
        """Available if `supports_gradients`."""
        raise NotImplementedError


def compute_log_probs(logits: np.ndarray) -> np.ndarray:
    """(texts, classes) log-probabilities. A single column is the logit of class 1."""
    if not np.isfinite(logits).all():
        raise ArithmeticError("the model returned a score that is not a finite number")
    return expand_binary_logits(torch.tensor(logits, dtype=torch.float64)).log_softmax(1).numpy()


def create_predictions(logits: np.ndarray, threshold: float | None = None) -> list[Prediction]:
    """The class is the argmax or, with `threshold`, 1 where its probability is above that."""
    log_probs = compute_log_probs(logits)
    if threshold is None:
        classes = log_probs.argmax(axis=1).tolist()
    else:
        log_odds = log_probs[:, 1] - log_probs[:, 0]
        classes = (log_odds > logit(threshold) + _ROUNDING_ERROR).astype(int).tolist()
    return list(map(Prediction, classes, log_probs.tolist(), strict=True))


def get_probe_texts(sample_texts: Sequence[Fields]) -> list[Fields]:
    """`PROBE_TEXTS`, with as many fields as the sample texts."""
    field_count = len(sample_texts[0]) if sample_texts else 1
    return [(text,) * field_count for text in PROBE_TEXTS]
