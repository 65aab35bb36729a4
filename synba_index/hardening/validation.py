"""Rejects a trained model that outputs NaN, has collapsed or has lost clean accuracy."""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from synba_index.hardening.directory import TrainingFailedError
from synba_index.hardening.examples import Example, to_examples
from synba_index.hardening.splits import DataSplit
from synba_index.hardening.trainable_model import TrainableModel
from synba_index.reporting.metrics import compute_mcnemar_p_value
from synba_index.victims.interface import Victim

# 500 rows give an accuracy a standard error of at most 2.2 percentage points.
_SAMPLE_SIZE = 500
_MIN_EXAMPLES_PER_CLASS = 5
_SIGNIFICANCE_LEVEL = 0.05
# A model has collapsed if it predicts the other classes, besides its most frequent one, less than
# this fraction as often as they occur. Heuristic; relative, so that imbalanced data passes.
_MIN_MINORITY_RATIO = 0.1
_REMEDY = (
    "Check that --data is the whole training set with correct labels, or lower --learning-rate."
)


class ModelValidator:
    """Compares models on fixed samples of the training rows and of the held-out rows, if any."""

    def __init__(self, start: TrainableModel, split: DataSplit, max_accuracy_drop: float) -> None:
        """Must be created before `start` is trained."""
        self._classes, self._max_accuracy_drop = start.victim.labels, max_accuracy_drop
        rows = {"training": split.training_rows, "held-out": split.held_out_rows}
        self._samples = {name: _sample(to_examples(rows[name])) for name in rows if rows[name]}
        self._baseline = self._predict(start.victim) if start.has_trained_head else None

    def validate(self, create_victim: Callable[[], Victim]) -> None:
        try:
            predictions = self._predict(create_victim())
        except ArithmeticError as error:
            raise TrainingFailedError(
                f"The trained model outputs NaN or infinity. {_REMEDY}"
            ) from error
        for name, examples in self._samples.items():
            labels = np.array([example.label for example in examples])
            if name == "training":
                check_collapse(labels, predictions[name], self._classes)
            if self._baseline:
                before, after = self._baseline[name] == labels, predictions[name] == labels
                check_accuracy_drop(before, after, self._max_accuracy_drop, name)

    def _predict(self, victim: Victim) -> dict[str, np.ndarray]:
        return {
            name: np.array(
                [p.class_index for p in victim.predict([row.fields for row in examples])]
            )
            for name, examples in self._samples.items()
        }


def check_collapse(labels: np.ndarray, predictions: np.ndarray, classes: Sequence[str]) -> None:
    mode = int(np.bincount(predictions).argmax())
    if (predictions != mode).sum() < _MIN_MINORITY_RATIO * (labels != mode).sum():
        raise TrainingFailedError(
            f"The trained model has collapsed: it predicts {classes[mode]!r} for "
            f"{(predictions == mode).sum()} of {len(labels)} training rows. Lower --learning-rate "
            "or --ascent-size; if the model is undertrained, raise --epochs."
        )


def check_accuracy_drop(before: np.ndarray, after: np.ndarray, max_drop: float, name: str) -> None:
    """`before` and `after` mark the correct rows. Uses McNemar's exact one-sided test."""
    lost, gained = (before & ~after).sum(), (after & ~before).sum()
    exceeds_limit = lost - gained > max_drop * len(before)
    if exceeds_limit and compute_mcnemar_p_value(lost, gained) < _SIGNIFICANCE_LEVEL:
        raise TrainingFailedError(
            f"Clean accuracy fell from {before.mean():.1%} to {after.mean():.1%} on {len(before)} "
            f"{name} rows, more than --max-accuracy-drop {max_drop:g} allows. {_REMEDY}"
        )


def _sample(examples: list[Example]) -> list[Example]:
    """A random sample that also covers rare classes."""
    sample, class_counts = list[Example](), Counter[int]()
    for example in Random(0).sample(examples, len(examples)):
        if len(sample) < _SAMPLE_SIZE or class_counts[example.label] < _MIN_EXAMPLES_PER_CLASS:
            sample.append(example)
            class_counts[example.label] += 1
    return sample
