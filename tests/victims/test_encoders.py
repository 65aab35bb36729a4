"""Zero-shot models, encoders with a head, and joblib files."""

import json

import joblib
import numpy as np
import pytest
import tiny
import torch
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from support_router import LABELS, RECIPE, TEXTS, get_router
from transformers import pipeline

from synba_index import SynbaError, attack
from synba_index.victims.loading import load_victim
from synba_index.victims.options import ModelOptions

FIELDS = [(text,) for text in TEXTS]


def get_probabilities(predictions):
    return np.exp([prediction.log_probs for prediction in predictions])


@pytest.mark.parametrize("multi_label", [False, True])
def test_zero_shot_scores_equal_pipeline(multi_label, tmp_path):
    names = ["contradiction", "neutral", "entailment"]
    model, tokenizer = tiny.model(
        id2label=dict(enumerate(names)), label2id={name: i for i, name in enumerate(names)}
    )
    classifier = pipeline(
        "zero-shot-classification", model=model, tokenizer=tokenizer, device="cpu"
    )
    outputs = classifier(TEXTS, LABELS, hypothesis_template="On {}.", multi_label=multi_label)
    expected = [[o["scores"][o["labels"].index(name)] for name in LABELS] for o in outputs]
    options = ModelOptions(classes=LABELS, prompt="On {class}.", multi_label=multi_label)
    for source in (classifier, tiny.save((model, tokenizer), tmp_path)):
        victim = load_victim(source, sample_texts=FIELDS, options=options)
        for predictions in (victim.predict(FIELDS), victim.verify(FIELDS)):
            assert get_probabilities(predictions) == pytest.approx(np.array(expected), abs=1e-4)
    with pytest.raises(SynbaError, match="--classes"):
        load_victim(classifier)


def test_classes_name_only_numbered_outputs(victim):
    options = ModelOptions(classes=["spam", "ham"])
    assert load_victim(*tiny.model(), options=options).labels == ["spam", "ham"]
    with pytest.raises(SynbaError, match="needs an NLI model"):
        load_victim(victim, options=options)


def test_encoder_with_head_equals_head(auxiliary_models, tmp_path):
    encoder = SentenceTransformer(auxiliary_models["sentence_model"], device="cpu")
    embeddings = encoder.encode(TEXTS, normalize_embeddings=True)
    head = LogisticRegression(alpha=0.0003).fit(embeddings, [0, 1, 2])
    # The files that SetFitModel.save_pretrained writes.
    encoder.save(str(tmp_path))
    joblib.dump(head, tmp_path / "model_head.pkl")
    config = {"labels": LABELS, "normalize_embeddings": True}
    (tmp_path / "config_setfit.json").write_text(json.dumps(config))
    with pytest.raises(SynbaError, match="--trust-remote-code"):
        load_victim(tmp_path)
    victim = load_victim(tmp_path, trust_remote_code=True)
    assert victim.labels == LABELS
    expected = head.predict_proba(embeddings)
    assert get_probabilities(victim.verify(FIELDS)) == pytest.approx(expected, abs=1e-3)

    expected = head.predict_proba(encoder.encode(TEXTS))
    actual = get_probabilities(load_victim((encoder, head)).predict(FIELDS))
    assert actual == pytest.approx(expected, abs=1e-3)
    module = torch.nn.Linear(embeddings.shape[1], 3).requires_grad_(False)
    expected = module(torch.tensor(encoder.encode(TEXTS))).softmax(1).numpy()
    actual = get_probabilities(load_victim((encoder, module)).predict(FIELDS))
    assert actual == pytest.approx(expected, abs=1e-3)


def test_joblib_file_requires_trust_remote_code(tmp_path):
    joblib.dump(get_router(), path := tmp_path / "router.joblib")
    with pytest.raises(SynbaError, match="--trust-remote-code"):
        attack(path, TEXTS, LABELS, recipe=RECIPE)
    assert (
        attack(path, TEXTS, LABELS, recipe=RECIPE, trust_remote_code=True).summary["succeeded"] == 2
    )
    path.write_text("not a pickle")
    with pytest.raises(SynbaError, match="Cannot load"):
        load_victim(path, trust_remote_code=True)
