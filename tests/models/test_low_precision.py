"""The int8 copies, against the float32 models that they are made from."""

import gc
import weakref

import numpy as np
import pytest
import tiny
import torch
from sentence_transformers import SentenceTransformer

from synba_index import attack
from synba_index.models import quantization
from synba_index.models.classifier import ClassifierRunner
from synba_index.models.encoder import SentenceEncoder
from synba_index.models.low_precision import copy_model
from synba_index.models.masked_lm import MaskedLM, MaskQuery
from synba_index.models.quantization import Int8Linear, supports_int8
from synba_index.text.document import Document
from synba_index.victims.gradients import SaliencyRunner
from synba_index.victims.interface import GradientRequest
from synba_index.victims.loading import load_victim
from synba_index.victims.options import ModelOptions

pytestmark = pytest.mark.skipif(not supports_int8(), reason="needs an x86 CPU with AVX2")
TEXTS = [(text,) for text in tiny.TEXTS]


def create_model(family="bert", kind="SequenceClassification", **settings):
    if family == "deberta-v2":
        settings["pooler_hidden_size"] = 256
    return tiny.model(family, kind, hidden_size=256, initializer_range=0.05, **settings)


def create_balanced_classifier():
    model, tokenizer = create_model()
    with torch.no_grad():
        inputs = tokenizer(tiny.TEXTS, padding=True, return_tensors="pt")
        model.classifier.bias -= model(**inputs).logits.mean(0)
    return model, tokenizer


def test_linear_layer_and_its_gradient_match_float32():
    torch.manual_seed(0)
    linears = [torch.nn.Linear(64, 48), torch.nn.Linear(64, 16)]
    inputs, gradient = torch.randn(3, 7, 64), torch.randn(3, 7, 64)
    inputs[..., 5] *= 50
    inputs[0, 0] = 0
    inputs.requires_grad_()
    expected = torch.cat([linear(inputs) for linear in linears], dim=2)
    actual = Int8Linear(linears, inputs.detach())(inputs)
    assert (actual - expected).norm() < 0.01 * expected.norm()
    actual, expected = (torch.autograd.grad(y, inputs, gradient)[0] for y in (actual, expected))
    assert (actual - expected).norm() < 0.02 * expected.norm()


def test_largest_levels_do_not_saturate():
    linear = torch.nn.Linear(64, 16, bias=False).requires_grad_(False)
    linear.weight.fill_(1)
    inputs = torch.ones(2, 64).index_fill(1, torch.tensor([0]), 0)
    assert torch.allclose(Int8Linear([linear], None)(inputs), linear(inputs), rtol=0.01)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "electra", "deberta-v2"])
@pytest.mark.parametrize(
    "texts", [TEXTS, [(a, b[:30]) for (a,), (b,) in zip(TEXTS, TEXTS[::-1], strict=True)]]
)
def test_screen_is_close_to_the_model_and_independent_of_the_batch(family, texts):
    victim = load_victim(*create_model(family), sample_texts=texts)
    assert victim.screen.runner.is_packed == (family != "deberta-v2")
    actual, expected = victim.compute_approximate_logits(texts), victim.compute_logits(texts)
    assert 0 < abs(actual - expected).max() < 0.1 * abs(expected).max()
    alone = np.concatenate([victim.compute_approximate_logits([text]) for text in texts[:12]])
    assert alone == pytest.approx(actual[:12], abs=1e-5)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_float16_copy_for_a_gpu_matches_the_model_on_a_cpu(family):
    runner = ClassifierRunner(*tiny.model(family, initializer_range=0.1, init_std=0.1))
    converted = runner.with_model(copy_model(runner, use_float16=True))
    assert (runner.model.dtype, converted.model.dtype) == (torch.float32, torch.float16)
    assert np.allclose(converted.compute_logits(TEXTS), runner.compute_logits(TEXTS), atol=0.02)
    requests = [GradientRequest(text, 0, (Document(text).get_span(0),)) for text in TEXTS[:6]]
    actual, expected = (
        [saliency.importance for saliency in SaliencyRunner(r).compute_saliency(requests)]
        for r in (converted, runner)
    )
    assert np.allclose(actual, expected, rtol=0.05)


def test_gradients_match_float32():
    components = create_model()
    requests = [
        GradientRequest(text, 0, tuple(word.span for word in Document(text).words), ((0, "film"),))
        for text in TEXTS
    ]
    actual, expected = (
        load_victim(*components, options=ModelOptions(full_precision=flag)).compute_saliency(
            requests
        )
        for flag in (False, True)
    )
    for field in ("importance", "gains"):
        first, second = (np.concatenate([getattr(s, field) for s in r]) for r in (actual, expected))
        assert np.corrcoef(first, second)[0, 1] > 0.99 and not np.array_equal(first, second)


def test_borderline_predictions_and_findings_come_from_the_model(auxiliary_models):
    model, tokenizer = create_balanced_classifier()
    victim = load_victim(model, tokenizer)
    decisions = [
        [p.class_index for p in f(TEXTS)] for f in (victim.predict_approximate, victim.verify)
    ]
    assert decisions[0] == decisions[1] and len(set(decisions[0])) == 2
    results = attack(model, tiny.TEXTS[:12], tokenizer=tokenizer, recipe="pwws", **auxiliary_models)
    assert results.findings and not results.summary["problems"]
    for finding in results.findings:
        logits = model(**tokenizer(finding.adversarial, return_tensors="pt")).logits
        assert finding.adversarial_confidence == pytest.approx(
            logits.softmax(1).max().item(), abs=1e-4
        )


def test_live_model_is_converted_once_per_version_and_can_be_freed():
    model, tokenizer = create_model()
    state = {name: value.clone() for name, value in model.state_dict().items()}
    first = load_victim(model, tokenizer).screen.runner.model
    assert load_victim(model, tokenizer).screen.runner.model is first
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)
    model.bert.encoder.layer[0].output.dense.weight.data += 0.01
    assert load_victim(model, tokenizer).screen.runner.model is not first
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_inaccurate_or_failing_copy_is_not_used(monkeypatch):
    hooked, tokenizer = create_model()
    hooked.bert.encoder.layer[1].output.register_forward_hook(lambda _, __, states: -states)
    assert not load_victim(hooked, tokenizer).has_approximation()
    monkeypatch.setattr(quantization, "_Int8Matrix", None)
    victim = load_victim(*create_model())
    assert not victim.has_approximation()
    assert victim.predict_approximate(TEXTS) == victim.predict(TEXTS)


def test_full_precision_leaves_the_cached_victim_alone(tmp_path):
    directory = tiny.save(create_model(), tmp_path)
    for flag in (True, False, True):
        victim = load_victim(directory, options=ModelOptions(full_precision=flag))
        assert victim.has_approximation() != flag


def test_multi_label_checkpoint_screens_with_the_same_decisions():
    model, tokenizer = create_model(num_labels=4, problem_type="multi_label_classification")
    victim = load_victim(model, tokenizer)
    actual, expected = victim.predict_approximate(TEXTS), victim.predict(TEXTS)
    assert actual != expected
    assert [p.label_set for p in actual] == [p.label_set for p in expected]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_masked_lm_matches_float32(family):
    mlm = MaskedLM(*create_model(family, "MaskedLM"))
    queries = [MaskQuery(text[:20], text[20:], ("the", "a")) for text in tiny.TEXTS]
    expected = [prediction.log_probs for prediction in mlm.predict_masks(queries)]
    original_modules = weakref.WeakSet(mlm.runner.model.modules())
    mlm.lower_precision()
    gc.collect()
    assert not original_modules
    actual = [prediction.log_probs for prediction in mlm.predict_masks(queries)]
    assert mlm.runner.is_packed and np.allclose(actual, expected, atol=0.1)


def test_sentence_encoder_matches_float32(tmp_path):
    model = SentenceTransformer(tiny.save(create_model(kind=""), tmp_path), device="cpu")
    expected = model.encode(tiny.TEXTS, normalize_embeddings=True)
    encoder = SentenceEncoder(model)
    encoder.lower_precision()
    assert encoder.runner.is_packed
    assert np.vecdot(encoder.embed(tiny.TEXTS), expected).min() > 0.999
