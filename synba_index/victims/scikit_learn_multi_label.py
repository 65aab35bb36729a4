"""A multi-label scikit-learn estimator as a victim. The labels are `predict`'s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.calls import score_in_batches, score_samples
from synba_index.victims.class_names import name_label_columns
from synba_index.victims.interface import Prediction, Victim, get_probe_texts
from synba_index.victims.labels import NO_LABEL
from synba_index.victims.multi_label import create_multi_label_predictions
from synba_index.victims.scikit_learn import SplitEstimator
from synba_index.victims.scores import MIN_PROBABILITY

# The distance from the boundary, in logits, of a label on which the scores contradict `predict`.
_OVERRIDE_MARGIN = 0.05


def has_several_outputs(split: SplitEstimator, sample_texts: Sequence[Fields]) -> bool:
    for text in (*sample_texts, *get_probe_texts(sample_texts)):
        try:
            shape = np.shape(split.estimator.predict(split.transform([text])))
        except Exception:  # The start-up check reports a model that fails on every text.
            continue
        return len(shape) > 1 and shape[1] > 1
    return False


class MultiLabelEstimatorVictim(Victim):
    is_multi_label = True

    def __init__(
        self,
        split: SplitEstimator,
        sample_texts: Sequence[Fields],
        known_classes: Sequence[str],
        threshold: float | None,
    ) -> None:
        """With `threshold`, the probabilities decide instead of `predict`."""
        self._split, self._threshold = split, threshold
        values = getattr(split.estimator, "classes_", None)
        if isinstance(values, list) and not np.isin(np.hstack(values), (0, 1)).all():
            raise SynbaError(
                "The estimator has several outputs whose values are not 0 or 1. Wrap one output "
                "in a function."
            )
        self._has_probabilities = hasattr(split.estimator, "predict_proba")
        self.has_scores = self._has_probabilities or hasattr(split.estimator, "decision_function")
        if threshold and not self._has_probabilities:
            raise SynbaError("--threshold needs an estimator with predict_proba. Omit it.")
        label_count = score_samples(self._score, sample_texts).shape[1]
        self.labels = [*name_label_columns(label_count, known_classes), NO_LABEL]

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        logits = score_in_batches(self._score, texts)
        predictions = create_multi_label_predictions(logits, self._threshold)
        if self.has_scores:
            return predictions
        return [prediction._replace(log_probs=(), margins=()) for prediction in predictions]

    def _score(self, texts: list[Fields]) -> np.ndarray:
        estimator, features = self._split.estimator, self._split.transform(texts)
        if self._threshold:
            return self._compute_logits(features)
        indicators = estimator.predict(features)
        indicators = indicators.toarray() if hasattr(indicators, "toarray") else indicators
        overrides = np.where(indicators, _OVERRIDE_MARGIN, -_OVERRIDE_MARGIN)
        if not self.has_scores:
            return np.asarray(overrides)
        logits = self._compute_logits(features)
        return np.where((logits > 0) == (overrides > 0), logits, overrides)

    def _compute_logits(self, features: Any) -> np.ndarray:
        estimator = self._split.estimator
        if not self._has_probabilities:
            return np.asarray(estimator.decision_function(features), dtype=np.float64)
        probabilities = estimator.predict_proba(features)
        if isinstance(probabilities, list):  # one array per label, with a column per value
            probabilities = np.transpose([
                columns[:, np.equal(values, 1)].sum(axis=1)
                for columns, values in zip(probabilities, estimator.classes_, strict=True)
            ])  # fmt: skip
        probabilities = np.asarray(probabilities, dtype=np.float64)
        return np.asarray(logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)))
