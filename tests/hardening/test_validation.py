import numpy as np
import pytest

from synba_index.hardening.directory import TrainingFailedError
from synba_index.hardening.validation import check_accuracy_drop, check_collapse


def create_mask(true_count, size):
    return (np.arange(size) < true_count).astype(int)


def test_nearly_constant_predictions_are_a_collapse():
    with pytest.raises(TrainingFailedError, match="'a' for 490 of 500"):
        check_collapse(create_mask(250, 500), create_mask(10, 500), ["a", "b"])
    # The same predictions are plausible on imbalanced labels.
    check_collapse(create_mask(15, 500), create_mask(10, 500), ["a", "b"])


def test_accuracy_drop_must_be_both_large_and_significant():
    def check(correct_before, correct_after, size):
        before, after = (create_mask(count, size) > 0 for count in (correct_before, correct_after))
        check_accuracy_drop(before, after, 0.05, "held-out")

    check(450, 430, 500)  # significant, but only 4 points
    check(10, 6, 10)  # 40 points, but p = 1/16
    with pytest.raises(TrainingFailedError, match=r"from 90\.0% to 84\.0% on 500"):
        check(450, 420, 500)
