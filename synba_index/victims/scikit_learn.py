"""A scikit-learn classifier as a victim. The class is `predict`'s; scores guide the search."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from synba_index.text.document import Fields
from synba_index.victims.calls import call_model, score_in_batches, score_samples
from synba_index.victims.interface import Prediction, Victim, compute_log_probs, create_predictions
from synba_index.victims.scores import MIN_PROBABILITY

# The margin of the predicted class over a class that the scores rank higher, in logits. Above
# the jitter that `score_samples` tolerates, so that it also detects a random `predict`.
_OVERRIDE_MARGIN = 0.05


class SplitEstimator(NamedTuple):
    """A pipeline's transformers and its final estimator, so that a batch is vectorized once."""

    transformers: list[Any]
    estimator: Any

    def transform(self, texts: Sequence[Fields]) -> Any:
        return call_model(self.transform_inputs, texts)

    def transform_inputs(self, features: Any) -> Any:
        for transformer in self.transformers:
            features = transformer.transform(features)
        return features

    def predict(self, inputs: list[Any]) -> Any:
        return self.estimator.predict(self.transform_inputs(inputs))


class ScikitLearnVictim(Victim):
    def __init__(
        self, split: SplitEstimator, sample_texts: Sequence[Fields], model: Any = None
    ) -> None:
        """`model` is the user's object, if `split` was made from one."""
        self._model = split if model is None else model
        classes = (split.estimator if model is None else model).classes_
        self.labels = [str(label) for label in classes]
        self._class_indices = {label: index for index, label in enumerate(classes)}
        self._split, self._estimator = split, split.estimator
        # An SVC predicts from its margins, even if it has probabilities.
        is_svc = hasattr(self._estimator, "decision_function_shape")
        if is_svc:
            self._estimator = copy.copy(self._estimator)
            if self._estimator.decision_function_shape == "ovo":
                self._estimator.decision_function_shape = "ovr"  # one column per class
        prefers_margins = (
            is_svc or getattr(self._estimator, "response_method", "") == "decision_function"
        )
        self._uses_probabilities = hasattr(self._estimator, "predict_proba") and not prefers_margins
        self._threshold_logit = self._compute_threshold_logit()
        score_samples(self._score, sample_texts)

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return create_predictions(score_in_batches(self._score, texts))

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        predictions = []
        for text in texts:
            (class_index,) = self._get_class_indices(call_model(self._model.predict, [text]))
            predictions.append(Prediction(class_index, self.predict([text])[0].log_probs))
        return predictions

    def _score(self, texts: list[Fields]) -> np.ndarray:
        """Log-probabilities, up to a constant per row, whose argmax is `predict`'s class."""
        features = self._split.transform(texts)
        classes = self._get_class_indices(self._estimator.predict(features))
        if self._uses_probabilities:
            probabilities = np.asarray(self._estimator.predict_proba(features), dtype=np.float64)
            logits = np.log(np.maximum(probabilities, MIN_PROBABILITY))
        else:
            logits = np.reshape(self._estimator.decision_function(features), (len(texts), -1))
        scores = compute_log_probs(logits)
        if scores.shape[1] != len(self.labels):
            raise TypeError(f"it returned {scores.shape[1]} scores for {len(self.labels)} classes")
        scores[:, -1] -= self._threshold_logit
        # What remains is a rule that the scores do not show, such as one-vs-one voting.
        (rows,) = np.nonzero(scores.argmax(axis=1) != classes)
        scores[rows, np.take(classes, rows)] = scores[rows].max(axis=1) + _OVERRIDE_MARGIN
        return scores

    def _get_class_indices(self, predicted: Any) -> list[int]:
        return [self._class_indices[label] for label in np.ravel(predicted)]

    def _compute_threshold_logit(self) -> float:
        """The log-odds of class 1 at the boundary of a Fixed- or TunedThresholdClassifier."""
        estimator = self._estimator
        threshold = getattr(estimator, "best_threshold_", getattr(estimator, "threshold", None))
        if not hasattr(estimator, "response_method") or not isinstance(threshold, float | int):
            return 0.0
        if self._uses_probabilities:
            threshold = np.clip(threshold, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
            threshold = np.log(threshold / (1 - threshold))
        # TunedThresholdClassifierCV has its positive label only in the arguments of its scorer.
        scorer_arguments = getattr(getattr(estimator, "scoring", None), "_kwargs", {})
        positive_label = getattr(estimator, "pos_label", scorer_arguments.get("pos_label"))
        return float(-threshold if self._class_indices.get(positive_label) == 0 else threshold)


def split_estimator(model: Any) -> SplitEstimator:
    if type(model).__module__.startswith("sklearn."):  # a subclass may override `predict`
        if hasattr(model, "best_estimator_"):
            return split_estimator(model.best_estimator_)
        if hasattr(model, "steps"):
            *steps, last_step = (step for _, step in model.steps)
            transformers, estimator = split_estimator(last_step)
            steps = [step for step in steps if step not in (None, "passthrough")]
            return SplitEstimator(steps + transformers, estimator)
        if hasattr(model, "response_method") and hasattr(model, "estimator_"):
            model = copy.copy(model)
            transformers, model.estimator_ = split_estimator(model.estimator_)
            return SplitEstimator(transformers, model)
    return SplitEstimator([], model)
