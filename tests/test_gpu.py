import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

from synba_index import attack
from synba_index.models.auxiliary import load_masked_lm
from synba_index.models.masked_lm import MaskQuery
from synba_index.recipes.registry import RECIPES
from synba_index.text.document import Document, Span
from synba_index.victims.huggingface import HuggingFaceVictim
from synba_index.victims.interface import GradientRequest
from synba_index.victims.loading import load_victim

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TEXTS = [(text,) for text in tiny.TEXTS]


def get_log_probs(predictions):
    return [prediction.log_probs for prediction in predictions]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_scores_and_gradients_match_cpu(family):
    model, tokenizer = tiny.model(family)
    cpu, gpu = HuggingFaceVictim(model, tokenizer), load_victim(model, tokenizer, device="cuda")
    assert model.device.type == "cpu" and gpu.has_approximation() and gpu.supports_gradients
    assert np.allclose(
        get_log_probs(gpu.predict(TEXTS)), get_log_probs(cpu.predict(TEXTS)), atol=1e-3
    )
    assert np.allclose(
        get_log_probs(gpu.predict_approximate(TEXTS)), get_log_probs(cpu.predict(TEXTS)), atol=0.15
    )
    requests = [
        GradientRequest(text, 0, tuple(Span(*word[:3]) for word in Document(text).words))
        for text in TEXTS
    ]
    actual, expected = (
        np.concatenate([row.importance for row in victim.compute_saliency(requests)])
        for victim in (gpu, cpu)
    )
    assert np.corrcoef(actual, expected)[0, 1] > 0.99


def test_masked_lm_matches_cpu(auxiliary_models):
    queries = [MaskQuery(text[:20], text[20:], ("the", "film"), top_k=3) for text in tiny.TEXTS]
    actual, expected = (
        load_masked_lm(auxiliary_models["mlm"], torch.device(device)).predict_masks(queries)
        for device in ("cuda", "cpu")
    )
    assert np.allclose(get_log_probs(actual), get_log_probs(expected), atol=0.2)


@pytest.mark.parametrize("recipe", RECIPES)
def test_findings_are_confirmed_in_float32(victim, auxiliary_models, recipe):
    results = attack(
        victim, tiny.TEXTS, recipe=recipe, query_budget=200, **auxiliary_models | {"device": "cuda"}
    )
    assert results.findings
    assert [result.reason for result in results if result.status == "error"] == []
    predictions = load_victim(victim, device="cpu").verify(
        [(result.adversarial,) for result in results.findings]
    )
    assert [prediction.class_index for prediction in predictions] == [
        result.adversarial_prediction for result in results.findings
    ]


def test_lexiguard_output_matches_cpu(auxiliary_models):
    (result,) = attack(
        lambda texts: [[1.0, 2.0 * ("stone" in text)] for text in texts],
        "this film is awful",
        recipe="lexiguard",
        generator=Path(__file__).parent / "stored" / "generator-v2",
        **auxiliary_models | {"device": "cuda"},
    )
    assert result.adversarial == "this stone is awful"


@pytest.mark.parametrize("method", ["a2t+freelb", "tie+freelb"])
def test_hardening_in_mixed_precision(cli, victim, flags, method):
    predictions = load_victim(victim, device="cpu").predict(TEXTS)
    rows = [
        {"text": text, "label": prediction.class_index}
        for text, prediction in zip(tiny.TEXTS, predictions, strict=True)
    ]
    Path("train.json").write_text(json.dumps(rows))
    output = cli(
        "harden", "--model", victim, "--data=train.json", f"--method={method}", "--out=new",
        "--max-accuracy-drop=1", *flags, "--device=cuda",
    )  # fmt: skip
    assert "Success rate of synba" in output
