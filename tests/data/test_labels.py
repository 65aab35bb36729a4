from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from synba_index.data.dataset import Dataset
from synba_index.data.label_order import check_label_order, get_max_row_count
from synba_index.data.labels import (
    infer_class_names,
    match_classes,
    match_labels,
    normalize_label,
    require_class_index,
)
from synba_index.engine.result import Row
from synba_index.errors import SynbaError


def create_victim(class_count):
    """Predicts the class whose index is the text."""
    return SimpleNamespace(
        labels=[f"class_{index}" for index in range(class_count)],
        predict=lambda texts: [SimpleNamespace(class_index=int(text)) for (text,) in texts],
    )


def simulate_check(seed, class_count, accuracy, permuted=False, systematic=False):
    """The error message for a simulated model, or None if the labels are accepted."""
    random, row_count = np.random.default_rng(seed), get_max_row_count(class_count)
    labels = random.integers(class_count, size=row_count)
    offsets = 1 if systematic else random.integers(1, class_count, size=row_count)
    predictions = (labels + offsets * (random.random(row_count) >= accuracy)) % class_count
    labels = (labels + permuted) % class_count
    rows = [
        Row(0, (str(p),), label)
        for p, label in zip(predictions.tolist(), labels.tolist(), strict=True)
    ]
    try:
        check_label_order(create_victim(class_count), rows, {str(i): i for i in range(class_count)})
    except SynbaError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("class_count", "accuracy", "systematic"),
    [
        (2, 0.5, False), (2, 0.6, False), (3, 0.34, False), (10, 0.3, False), (10, 0.5, True),
        (77, 0.6, False), (77, 0.6, True), (77, 0.3, False), (1000, 0.6, False), (1000, 0.6, True),
    ],
)  # fmt: skip
def test_false_refusal_rate_is_under_one_percent(class_count, accuracy, systematic):
    trial_count = 200 if class_count < 1000 else 101
    errors = [
        simulate_check(s, class_count, accuracy, False, systematic) for s in range(trial_count)
    ]
    assert trial_count - errors.count(None) < 0.01 * trial_count


@pytest.mark.parametrize(("class_count", "accuracy"), [(2, 0.8), (4, 0.7), (77, 0.6), (1000, 0.6)])
def test_permutation_is_refused_with_short_message(class_count, accuracy):
    for seed in range(10 if class_count < 1000 else 1):
        message = simulate_check(seed, class_count, accuracy, permuted=True)
        assert "look permuted" in message and len(message) < 400


def test_permutation_error_proposes_label_map():
    dataset = Dataset([{"text": "0", "label": 1}, {"text": "1", "label": 0}] * 5)
    victim = create_victim(2)
    dataset.match_labels(victim.labels, {})
    with pytest.raises(
        SynbaError, match="0 of 10 rows right, but 10 with --label-map=0=class_1,1="
    ):
        dataset.check_label_order(victim)


def test_labels_match_by_name_in_any_order():
    classes = ["contradiction", "entailment", "neutral"]
    assert match_labels(Counter(["entailment", "neutral"]), classes, {}) == {
        "entailment": 1,
        "neutral": 2,
    }
    numbered = match_labels(Counter("012"), classes, {}, ["entailment", "neutral", "contradiction"])
    assert numbered == {"0": 1, "1": 2, "2": 0}
    assert match_labels(Counter(["-1", "1"]), ["-1", "1"], {}) == {"-1": 0, "1": 1}


@pytest.mark.parametrize(
    "labels", [["good", "bad"], ["1"] * 30 + ["2"], ["-1", "1"], list("12345")]
)
def test_ambiguous_labels_require_label_map(labels):
    with pytest.raises(SynbaError, match="--label-map"):
        match_labels(Counter(labels), ["LABEL_0", "LABEL_1"], {})


def test_partial_label_map_is_not_overridden_by_index_order():
    classes, other_classes = ["bad", "good"], ["LABEL_0", "LABEL_1"]
    assert match_classes(classes, other_classes, {}) == [0, 1]
    with pytest.raises(SynbaError, match="--label-map"):
        match_classes(classes, other_classes, {"bad": "LABEL_1"})


def test_array_labels_are_normalized():
    labels = [np.array([1]), np.float32(1), pd.NA, np.array(["Good"], dtype=object)]
    assert list(map(normalize_label, labels)) == ["1", "1", "", "good"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"favor": 50, "against": 50, "none": 5, "": 3}, ["against", "favor", "none"]),
        ({"eu": 10, "na": 12, "apac": 9}, ["apac", "eu", "na"]),
        ({"bad": 50, "good": 50, "na": 4, "null": 1}, ["bad", "good"]),
        ({"0": 10, "10": 5, "2": 10, "none": 10, "-1": 9}, ["0", "2", "10"]),
        ({"-1": 5, "1": 5}, ["-1", "1"]),
    ],
)
def test_missing_value_marker_is_class_only_among_words(counts, expected):
    assert infer_class_names(Counter(counts)) == expected


def test_class_error_is_short_and_escaped():
    with pytest.raises(SynbaError, match="and 990 more") as error:
        require_class_index("x" * 9999, [f"\x1b[31m{n}" * 99 for n in range(1000)], "--target")
    assert len(str(error.value)) < 900 and str(error.value).isprintable()
