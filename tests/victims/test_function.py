import numpy as np
import pytest

from synba_index import SynbaError
from synba_index.victims.loading import load_victim

SAMPLES = [("a dull film",), ("a superb film",)]


def create_function(convert, **attributes):
    """The probability of class 1 is 0.8 for a text with "superb" and otherwise 0.3."""

    def function(texts):
        return [convert(0.8 if "superb" in text else 0.3) for text in texts]

    vars(function).update(attributes)
    return function


def compute_logit(probability):
    return np.log(probability / (1 - probability))


@pytest.mark.parametrize(
    ("convert", "output"),
    [
        (lambda p: [1 - p, p], None),
        (lambda p: p, None),
        (lambda p: [100 - 100 * p, 100 * p], None),
        (lambda p: np.log([1 - p, p]), None),
        (lambda p: [5.0, 5 + compute_logit(p)], None),
        (compute_logit, None),
        (lambda p: [compute_logit(p)], None),
        (lambda p: round(100 * p), "percentages"),
        (np.log, "log_probabilities"),
    ],
)
def test_output_kinds_give_same_predictions(convert, output):
    victim = load_victim(create_function(convert, output=output), sample_texts=SAMPLES)
    for predictions in (victim.predict(SAMPLES), victim.verify(SAMPLES)):
        assert [prediction.class_index for prediction in predictions] == [0, 1]
        assert np.allclose(np.exp([p.log_probs for p in predictions]), [[0.7, 0.3], [0.2, 0.8]])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (create_function(lambda p: 100 * p), "function.output"),
        (create_function(np.log), "function.output"),
        (create_function(lambda p: 1 + 4 * p), "Regression is not supported"),
        (create_function(lambda p: [0.9, 0.8, 0.1]), "--multi-label"),
        (create_function(lambda p: [p, 1, 0]), "--multi-label"),
        (create_function(lambda p: [p, 0.9], output="probabilities"), "--multi-label"),
        (create_function(lambda p: p, output="odds"), "'odds'"),
        (create_function(lambda p: [np.nan, np.nan]), "not finite"),
        (create_function(lambda p: p, labels=["a", "b", "c"]), "one name per class"),
        (create_function(lambda p: p, labels=["a"]), "one name per class"),
        (create_function(lambda p: 1 / 0), "division by zero"),
        (lambda texts: np.random.default_rng().random((len(texts), 2)), "not deterministic"),
    ],
)
def test_unusable_function_is_refused(function, message):
    with pytest.raises(SynbaError, match=message):
        load_victim(function, sample_texts=SAMPLES)


def test_float_jitter_is_not_nondeterminism():
    generator = np.random.default_rng(0)
    function = create_function(lambda p: [0, compute_logit(p) + generator.normal(scale=1e-4)])
    assert load_victim(function, sample_texts=SAMPLES).predict(SAMPLES)[1].class_index == 1


def test_logit_mistaken_for_probability_is_detected_in_later_batch():
    def function(texts):
        return [-2.0 if "awful" in text else 0.3 for text in texts]

    with pytest.raises(SynbaError, match=r"\[-2\], which are not probabilities"):
        load_victim(function, sample_texts=SAMPLES).predict([("awful",)])
    function.output = "logits"
    predictions = load_victim(function, sample_texts=SAMPLES).predict([("awful",), ("fine",)])
    assert [prediction.class_index for prediction in predictions] == [0, 1]


@pytest.mark.parametrize("bias", [0.2, 1.0])
def test_keyword_counts_are_logits(bias):
    victim = load_victim(lambda texts: [[bias, 2 * text.count("stone")] for text in texts])
    ((class_index, log_probs, *_),) = victim.predict([("stone",)])
    assert (class_index, log_probs[1] - log_probs[0]) == (1, pytest.approx(2 - bias))


def test_negative_infinity_is_probability_zero():
    (prediction,) = load_victim(create_function(lambda p: [-np.inf, 0])).predict(SAMPLES[:1])
    assert prediction.class_index == 1 and np.isfinite(prediction.log_probs).all()


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: [np.nan, 0]], ids=["raises", "nan"])
def test_failing_rows_do_not_prevent_loading(fail):
    victim = load_victim(
        lambda texts: [[0.2, 0.8] if "superb" in text else fail() for text in texts],
        sample_texts=SAMPLES,
    )
    assert victim.predict(SAMPLES[1:])[0].class_index == 1
    with pytest.raises(ArithmeticError):  # not a SynbaError, so it fails only the row
        victim.predict(SAMPLES[:1])


@pytest.mark.parametrize("source", ["raise SystemExit(0)", "def model(texts): raise SystemExit(0)"])
def test_system_exit_is_reported(source, tmp_path):
    (tmp_path / "model.py").write_text(source)
    with pytest.raises(SynbaError, match=r"SystemExit\(0\)"):
        load_victim(f"{tmp_path / 'model.py'}:model")


@pytest.mark.parametrize(
    ("score", "sample"),
    [
        (lambda text: 4.0 * ("refund" in text) - 2, "hello"),
        (lambda text: 3.0 * ("refund" in text) - ("hello" in text), "hello"),
        (lambda text: [0.6, 0.2 + text.count("refund")], "hello"),
        (lambda text: [int("hello" in text), int("refund" in text)], "hello refund"),
        (lambda text: [0.2, 0.1 + 0.3 * text.count("refund")], "refund"),
        (lambda text: [text.count(word) for word in ("hello", "refund", "card")], "hello refund"),
    ],
)
def test_keyword_logits_with_narrow_sample_range_are_accepted(score, sample):
    victim = load_victim(lambda texts: list(map(score, texts)), sample_texts=[(sample,)])
    assert [p.class_index for p in victim.predict([("hello",), ("refund",)])] == [0, 1]
