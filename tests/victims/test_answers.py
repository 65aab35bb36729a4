"""Functions that return labels, label sets or scores by name."""

import numpy as np
import pytest
from support_router import LABELS, RECIPE, TEXTS, get_router, predict_label, score_by_name

from synba_index import Results, SynbaError, attack
from synba_index.victims.class_names import ClassResolver
from synba_index.victims.interface import UNMAPPED
from synba_index.victims.loading import load_victim
from synba_index.victims.options import ModelOptions

FIELDS = [(text,) for text in TEXTS]


def create_batch_function(function):
    return lambda texts: [function(text) for text in texts]


def rank_scores(text):
    return sorted(score_by_name(text).items(), key=lambda item: -item[1])


@pytest.mark.parametrize(
    "function",
    [
        score_by_name,
        lambda text: dict(rank_scores(text)),
        rank_scores,
        lambda text: [{"score": score, "label": name} for name, score in rank_scores(text)],
        lambda text: {"label": predict_label(text), "scores": score_by_name(text)},
        lambda text: dict(
            zip(("labels", "scores"), zip(*rank_scores(text), strict=True), strict=True)
        ),
    ],
)
def test_scores_by_name_equal_positional_scores(function):
    victim = load_victim(create_batch_function(function), sample_texts=FIELDS)
    assert victim.labels == LABELS
    probabilities = np.exp([prediction.log_probs for prediction in victim.predict(FIELDS)])
    assert probabilities == pytest.approx(get_router().predict_proba(TEXTS))


def test_classes_order_named_scores():
    options = ModelOptions(classes="Login, Billing, Delivery")
    victim = load_victim(create_batch_function(score_by_name), sample_texts=FIELDS, options=options)
    assert [prediction.class_index for prediction in victim.predict(FIELDS)] == [1, 2, 0]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (get_router().predict, {}),
        (create_batch_function(lambda text: f"**{predict_label(text).title()}.**"), {}),
        (
            create_batch_function(lambda text: LABELS.index(predict_label(text))),
            {"classes": LABELS},
        ),
        (
            create_batch_function(
                lambda text: dict(zip(("label", "score"), rank_scores(text)[0], strict=True))
            ),
            {},
        ),
    ],
)
def test_labels_alone_give_findings_without_confidence(function, options, tmp_path):
    results = attack(function, TEXTS, LABELS, recipe=RECIPE, out=tmp_path, **options)
    assert results.summary["settings"]["search"] == "exhaustive"
    assert results.summary["problems"] == []
    assert [result.status for result in results] == ["succeeded", "succeeded", "failed"]
    for finding in results.findings:
        name = results.summary["classes"][finding.adversarial_prediction]
        assert predict_label(finding.adversarial) == name != LABELS[finding.id]
        assert (finding.original_confidence, finding.adversarial_confidence) == (None, None)
        assert finding.label_probabilities == []
    results.to_csv(tmp_path / "textattack.csv", textattack=True)


@pytest.mark.parametrize("workers", [None, 2])
def test_class_first_seen_in_variant_is_named(workers, tmp_path):
    def route(texts):
        return ["fraud" if "repay" in t else "post" if "package" in t else "general" for t in texts]

    for _ in range(2):  # The second call resumes.
        attack(route, TEXTS[1::-1], recipe=RECIPE, out=tmp_path, workers=workers)
        results = Results.load(tmp_path)
        names = [r.format_adversarial_prediction(results.summary["classes"]) for r in results]
        assert names == ["post", "fraud"]


def test_answer_without_class_is_never_flip():
    def route(texts):
        refusals = ("reimbursement", "repay", "worries")
        return ["I cannot say" if any(word in t for word in refusals) else "billing" for t in texts]

    searched, refused = attack(route, TEXTS[:2], ["billing"] * 2, recipe=RECIPE)
    assert (searched.status, searched.unmapped) == ("failed", 8)
    assert (refused.status, refused.unmapped, refused.retryable) == ("error", 1, False)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Positive.", 1),
        ("**negative**", 0),
        (' "POSITIVE"\n', 1),
        ("Sentiment: negative", 0),
        ("The sentiment is **very positive**.", 2),
        ("Very_Positive", 2),
        ("Negative. The customer is angry.", 0),
        ('```json\n{"label": "positive"}\n```', 1),
        ("<think>negative?</think>\npositive", 1),
        ("LABEL_1", 1),
        ("not positive", UNMAPPED),
        ("non-negative", UNMAPPED),
        ("It isn't positive.", UNMAPPED),
        ("I cannot say", UNMAPPED),
        ("positive or negative", UNMAPPED),
        ("Positive?", UNMAPPED),
        ("Positive. No, negative.", UNMAPPED),
        ("1", UNMAPPED),
        ("", UNMAPPED),
        (None, UNMAPPED),
    ],
)
def test_answer_maps_to_class(answer, expected):
    assert (
        ClassResolver(["negative", "positive", "very positive"]).resolve_class(answer) == expected
    )


@pytest.mark.parametrize(
    ("function", "labels", "options", "message"),
    [
        (get_router().predict, LABELS, {"search": "greedy"}, "--search exhaustive"),
        (get_router().predict, [0, 1, 2], {}, "--classes"),
        (get_router().predict, ["a", "b", "c"], {}, "--label-map"),
        (get_router().predict, None, {"classes": "x,y"}, "None of the model's"),
        (get_router().predict, None, {"threshold": 0.3}, "--threshold"),
        (get_router().predict, None, {"api": "tei"}, "URL"),
        (create_batch_function(lambda text: ["a", "b"]), None, {}, "--multi-label"),
        (create_batch_function(lambda text: 85), [0, 1, 1], {}, "percentages"),
        (lambda texts: np.random.default_rng().integers(0, 9, len(texts)), None, {}, "determin"),
    ],
)
def test_unusable_answers_are_refused(function, labels, options, message):
    with pytest.raises(SynbaError, match=message):
        attack(function, TEXTS, labels, recipe=RECIPE, **options)


def test_threshold_moves_binary_decision():
    victim = load_victim(lambda texts: [0.4] * len(texts), options=ModelOptions(threshold=0.3))
    (prediction,) = victim.predict(FIELDS[:1])
    assert (prediction.class_index, np.exp(prediction.log_probs[1])) == (1, pytest.approx(0.4))


def test_limits_apply_to_function(tmp_path):
    batch_sizes = []

    def route(texts):
        batch_sizes.append(len(texts))
        return get_router().predict(texts)

    texts = [f"{TEXTS[0]} Ticket {number}." for number in range(20)]
    options = {"recipe": RECIPE, "out": tmp_path, "batch_size": 3}
    summary = attack(route, texts, max_total_queries=80, **options).summary
    assert summary["usage"]["queries"] == sum(batch_sizes) <= 80
    assert max(batch_sizes) == 3 and 0 < summary["rows"] < 20 and not summary["complete"]
    assert attack(route, texts, **options).summary["succeeded"] == 20
