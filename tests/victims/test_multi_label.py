import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support_router import LABELS, RECIPE

from synba_index import SynbaError, attack
from synba_index.victims.loading import load_victim
from synba_index.victims.options import ModelOptions

KEYWORDS = dict(zip(LABELS, ("refund", "parcel", "password"), strict=True))
TEXTS = ["A refund for that parcel.", "Reset the password.", "Hello there now."]
LABEL_SETS = [["billing", "delivery"], ["login"], []]


def get_names(text):
    return [name for name, keyword in KEYWORDS.items() if keyword in text]


def get_probabilities(text):
    return [0.8 if keyword in text else 0.1 for keyword in KEYWORDS.values()]


def check_results(results):
    classes = results.summary["classes"]
    assert [result.status for result in results] == ["succeeded", "failed", "failed"]
    assert [[classes[i] for i in result.label_set] for result in results] == LABEL_SETS
    finding = results[0]
    assert [classes[i] for i in finding.adversarial_label_set] == get_names(finding.adversarial)
    assert finding.adversarial_prediction != finding.label == finding.original_prediction
    assert results.summary["original_accuracy"] == 1


@pytest.mark.parametrize(
    "function",
    [
        get_probabilities,
        lambda text: [5 * p - 2 for p in get_probabilities(text)],
        lambda text: [int(p > 0.5) for p in get_probabilities(text)],
        lambda text: dict(zip(LABELS, get_probabilities(text), strict=True)),
        lambda text: [{"label": name, "score": 0.9} for name in get_names(text)],
        get_names,
        lambda text: set(get_names(text)),
        lambda text: ", ".join(get_names(text)) or "none",
    ],
)
def test_finding_changes_label_set(function, tmp_path):
    def model(texts):
        return list(map(function, texts))

    check_results(attack(model, TEXTS, LABEL_SETS, multi_label=True, recipe=RECIPE, out=tmp_path))


@pytest.mark.parametrize(
    ("content", "label_column"),
    [
        ({"labels": ["billing|delivery", "login", ""]}, None),
        ({"labels": ["Delivery, billing", "login", "none"]}, None),
        ({"labels": ["billing delivery", "login", ""]}, None),
        ({"labels": LABEL_SETS}, None),
        ({"labels": ["0,1", "2", ""]}, None),
        ({"labels": [[1, 1, 0], [0, 0, 1], [0, 0, 0]]}, None),
        ({"login": [0, 1, 0], "billing": [1, 0, 0], "delivery": [True, False, False]}, None),
        ({"login": [0, 1, 0], "billing": [1, 0, 0], "delivery": [1, 0, 0]}, LABELS[::-1]),
    ],
)
def test_label_formats_are_equivalent(content, label_column, tmp_path):
    pd.DataFrame({"text": TEXTS} | content).to_csv(path := tmp_path / "data.csv", index=False)
    options = {"classes": LABELS, "label_column": label_column, "recipe": RECIPE}
    check_results(
        attack(lambda t: list(map(get_probabilities, t)), path, multi_label=True, **options)
    )


def test_threshold_and_target_select_findings():
    def model(texts):
        return [[0.8, 0.3 if "package" in text else 0.1, 0.1] for text in texts]

    options = {"classes": LABELS, "multi_label": True, "recipe": RECIPE}
    assert not attack(model, TEXTS[0], **options).findings
    assert not attack(model, TEXTS[0], threshold=0.2, target="login", **options).findings
    (finding,) = attack(model, TEXTS[0], threshold=0.2, target="delivery", **options).findings
    assert (finding.label_set, finding.adversarial_label_set) == ([0], [0, 1])


def test_label_lists_need_multi_label_model():
    with pytest.raises(SynbaError, match="several labels per row"):
        attack(lambda texts: [[0.2, 0.8]] * len(texts), TEXTS, LABEL_SETS, recipe=RECIPE)


@pytest.mark.parametrize(
    "estimator",
    [
        OneVsRestClassifier(LogisticRegression(alpha=0.003)),
        OneVsRestClassifier(LinearSVC()),
        MultiOutputClassifier(LogisticRegression(alpha=0.003)),
        MultiOutputClassifier(LinearSVC()),
        KNeighborsClassifier(1),
    ],
)
def test_estimator_label_sets_equal_predict(estimator):
    indicators = np.array([[1, 1, 0], [0, 0, 1], [0, 0, 0]])
    model = make_pipeline(TfidfVectorizer(), estimator).fit(TEXTS, indicators)
    texts = [*TEXTS, "refund password", "parcel"]
    victim = load_victim(model, known_classes=["billing;delivery", "login"])
    assert victim.labels == [*LABELS, "(no label)"]
    expected = [tuple(np.flatnonzero(row)) for row in model.predict(texts)]
    assert [p.label_set for p in victim.predict([(text,) for text in texts])] == expected


@pytest.mark.parametrize("threshold", [None, 0.7])
def test_checkpoint_label_sets_equal_sigmoid(threshold):
    model, tokenizer = tiny.model(problem_type="multi_label_classification", num_labels=5)
    with torch.no_grad():
        logits = model(**tokenizer(tiny.TEXTS, padding=True, return_tensors="pt")).logits
    expected = [tuple(np.flatnonzero(row)) for row in logits.sigmoid().numpy() > (threshold or 0.5)]
    victim = load_victim(model, tokenizer, options=ModelOptions(threshold=threshold))
    fields = [(text,) for text in tiny.TEXTS]
    assert len(set(expected)) > 1
    for predictions in (victim.predict(fields), victim.verify(fields)):
        assert [prediction.label_set for prediction in predictions] == expected
