"""What counts as fooling the victim, and how far a prediction is from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from synba_index.engine.result import Row
from synba_index.victims.interface import UNMAPPED, Prediction


class Progress(NamedTuple):
    """As in `Outcome`."""

    score: float
    margin: float


@dataclass(frozen=True)
class Goal:
    label: int
    target: int | None = None

    @property
    def class_index(self) -> int:
        """The class whose probability the attack moves."""
        return self.label if self.target is None else self.target

    def compute_progress(self, prediction: Prediction) -> Progress:
        """The score is the log-odds of the target, or against the label."""
        others = list(prediction.log_probs)
        own, highest = others.pop(self.class_index), max(others)
        total = highest + math.log(sum([math.exp(value - highest) for value in others]))
        sign = 1 if self.target is None else -1
        return Progress(sign * (total - own), sign * (highest - own))

    def is_satisfied(self, prediction: Prediction) -> bool:
        if self.target is not None:
            return prediction.class_index == self.target
        return prediction.class_index not in (self.label, UNMAPPED)


@dataclass(frozen=True)
class LabelSetGoal(Goal):
    """Any other set of labels or, with a target, any set that includes it."""

    label_set: tuple[int, ...] = ()

    def compute_progress(self, prediction: Prediction) -> Progress:
        margins = np.array(prediction.margins)
        margins[list(self.label_set)] *= -1
        if self.target is not None:
            margins = margins[[self.target]]
        return Progress(float(np.logaddexp.reduce(margins)), float(margins.max()))

    def is_satisfied(self, prediction: Prediction) -> bool:
        if self.target is not None:
            return self.target in (prediction.label_set or ())
        return prediction.label_set not in (self.label_set, None)


def create_goal(row: Row, prediction: Prediction, target: int | None = None) -> Goal:
    """A row without a label takes that of `prediction`, the victim's answer for its text."""
    label = prediction.class_index if row.label is None else row.label
    if prediction.label_set is None:
        return Goal(label, target)
    return LabelSetGoal(
        label, target, prediction.label_set if row.label_set is None else row.label_set
    )


def compute_goal_probability(score: float | np.ndarray) -> np.ndarray:
    """A goal's score as a probability, the scale of the published searches."""
    return np.asarray(expit(score))
