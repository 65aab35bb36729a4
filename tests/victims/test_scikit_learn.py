from unittest.mock import patch

import numpy as np
import pytest
import tiny
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from synba_index import SynbaError, attack
from synba_index.victims.loading import load_victim

TEXTS = [*tiny.TEXTS, *(text[:25] for text in tiny.TEXTS)]
FIELDS = [(text,) for text in TEXTS]
ROWS = np.arange(len(tiny.TEXTS))
BINARY_LABELS = np.where(ROWS % 10 < 3, "bad", "good")


def fit_pipeline(estimator, labels=BINARY_LABELS):
    return make_pipeline(TfidfVectorizer(), estimator).fit(tiny.TEXTS, labels)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (LogisticRegression(), ROWS % 3),
        (LinearSVC(), BINARY_LABELS),
        (RidgeClassifier(), BINARY_LABELS),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.7), BINARY_LABELS),
        (TunedThresholdClassifierCV(LogisticRegression(), cv=2), BINARY_LABELS),
        (SVC(decision_function_shape="ovo"), ROWS % 3),
        (SVC(decision_function_shape="ovo"), ROWS % 5),
        (SVC(probability=True, random_state=0), BINARY_LABELS),
    ],
)
def test_class_matches_predict(estimator, labels):
    model = fit_pipeline(estimator, labels)
    victim = load_victim(model, sample_texts=FIELDS[:8])
    expected = [str(label) for label in model.predict(TEXTS)]
    for predictions in (victim.predict(FIELDS), victim.verify(FIELDS[:10])):
        assert [victim.labels[p.class_index] for p in predictions] == expected[: len(predictions)]
        assert all(np.argmax(p.log_probs) == p.class_index for p in predictions)


@pytest.mark.parametrize(("positive_label", "column"), [("good", 1), ("bad", 0)])
def test_threshold_shifts_log_odds_and_batch_is_vectorized_once(positive_label, column):
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = FixedThresholdClassifier(pipeline, threshold=0.7, pos_label=positive_label)
    probabilities = model.fit(tiny.TEXTS, BINARY_LABELS).predict_proba(TEXTS)[:, column]
    victim, vectorizer = load_victim(model), model.estimator_[0]
    with patch.object(vectorizer, "transform", wraps=vectorizer.transform) as transform:
        log_probs = np.array([prediction.log_probs for prediction in victim.predict(FIELDS)])
    expected = np.log(probabilities / (1 - probabilities)) - np.log(0.7 / 0.3)
    assert log_probs[:, column] - log_probs[:, 1 - column] == pytest.approx(expected)
    assert transform.call_count == 1


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (KNeighborsClassifier(), np.c_[ROWS % 2, ROWS % 3], "not 0 or 1"),
        (Ridge(), ROWS / 10, "Regression"),
    ],
)
def test_multi_output_and_regression_estimators_are_refused(estimator, labels, message):
    with pytest.raises(SynbaError, match=message):
        load_victim(fit_pipeline(estimator, labels))


def test_random_predict_is_refused():
    with pytest.raises(SynbaError, match="not deterministic"):
        load_victim(fit_pipeline(DummyClassifier(strategy="uniform")), sample_texts=FIELDS)


def test_attack_on_linear_svc_gives_findings_that_predict_confirms(auxiliary_models):
    model = make_pipeline(TfidfVectorizer(), LinearSVC())
    model.fit(["dull film", "superb film", "fine film"], ["bad", "good", "good"])
    (result,) = attack(model, ["a dull film"], ["bad"], recipe="a2t", **auxiliary_models)
    assert (result.status, result.gradients, result.edits[0].old) == ("succeeded", 0, "dull")
    assert model.predict([result.original, result.adversarial]).tolist() == ["bad", "good"]
