import numpy as np
import pytest
import tiny
import torch

from synba_index import SynbaError
from synba_index.models.auxiliary import load_masked_lm, load_nli_model, load_sentence_encoder
from synba_index.models.causal_lm import CausalLM
from synba_index.models.encoder import SentenceEncoder
from synba_index.models.masked_lm import MaskedLM, MaskQuery
from synba_index.models.nli import NliModel

CPU = torch.device("cpu")


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta", "albert"])
def test_mask_predictions_match_full_head(family):
    model, tokenizer = tiny.model(family, "MaskedLM")
    mlm = MaskedLM(model, tokenizer)

    def compute_log_probs(ids, position):
        special_ids = tokenizer("").input_ids
        return (
            model(torch.tensor([[special_ids[0], *ids, special_ids[1]]]))
            .logits[0, position + 1]
            .log_softmax(0)
        )

    def encode(text):
        return tokenizer(text, add_special_tokens=False).input_ids

    before, after, mask = encode("it is"), encode(" film"), tokenizer.mask_token_id
    expected = compute_log_probs([*before, mask, *after], len(before))
    actual, _ = mlm.predict_masks(
        [
            MaskQuery("it is ", " film", ("the", "xqzv"), top_k=3),
            MaskQuery("a much longer text than ", ""),
        ]
    )
    assert actual.log_probs == pytest.approx(
        [expected[encode(" the")[0]].item(), -np.inf], abs=1e-4
    )
    assert actual.max_log_prob == pytest.approx(expected.max().item(), abs=1e-4)
    assert (
        actual.top_words[0][0]
        == mlm.whole_words[max(mlm.whole_words, key=lambda token: expected[token])]
    )


def test_literal_mask_is_text_and_long_context_is_truncated(auxiliary_models):
    literal, spelled, far = load_masked_lm(auxiliary_models["mlm"], CPU).predict_masks(
        [
            MaskQuery("[MASK] is ", "", ("the",)),
            MaskQuery("[ mask ] is ", "", ("the",)),
            MaskQuery("film " * 900, " film" * 900, ("the",)),
        ]
    )
    assert literal.log_probs == pytest.approx(spelled.log_probs, abs=1e-5)
    assert np.isfinite(far.log_probs[0])


def test_encoder_matches_sentence_transformers(auxiliary_models):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(auxiliary_models["sentence_model"], device="cpu").encode(
        tiny.TEXTS, normalize_embeddings=True
    )
    assert np.allclose(
        load_sentence_encoder(auxiliary_models["sentence_model"], CPU).embed(tiny.TEXTS),
        expected,
        atol=1e-5,
    )


def test_perplexity_matches_model_loss():
    model, tokenizer = tiny.model("gpt2", "CausalLM")
    ids = [
        torch.tensor([[tokenizer.bos_token_id, *tokenizer(text).input_ids]])
        for text in tiny.TEXTS[:5]
    ]
    expected = [model(row, labels=row).loss.exp().item() for row in ids]
    assert CausalLM(model, tokenizer).perplexity(tiny.TEXTS[:5]) == pytest.approx(
        expected, rel=1e-3
    )


@pytest.mark.parametrize("kind", ["static", "prompt"])
def test_static_and_prompted_encoders_match_sentence_transformers(kind, auxiliary_models):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    if kind == "static":
        module = StaticEmbedding(tiny.word_piece(), embedding_dim=8)
        model = SentenceTransformer(modules=[module], device="cpu")
    else:
        model = SentenceTransformer(
            auxiliary_models["sentence_model"],
            device="cpu",
            prompts={"q": "the film: "},
            default_prompt_name="q",
        )
    expected = model.encode(tiny.TEXTS, normalize_embeddings=True)
    assert np.allclose(SentenceEncoder(model).embed(tiny.TEXTS), expected, atol=1e-5)


def test_nli_columns_are_selected_by_label_name():
    model, tokenizer = tiny.model(id2label={0: "NEUTRAL", 1: "CONTRADICTION", 2: "ENTAILMENT"})
    expected = model(**tokenizer("a film", "no film", return_tensors="pt")).logits[0].softmax(0)
    (inference,) = NliModel(model, tokenizer).infer([("a film", "no film")])
    assert inference == pytest.approx(expected[[2, 1]].tolist(), abs=1e-5)


def test_model_is_cached_until_its_files_change(tmp_path):
    directory = tiny.save(tiny.nli(), tmp_path)
    first = load_nli_model(directory, CPU)
    assert load_nli_model(directory, CPU) is first
    tiny.save(tiny.nli("contradiction"), tmp_path)
    assert load_nli_model(directory, CPU).infer([("a", "b")])[0].contradicts


@pytest.mark.parametrize("load", [load_masked_lm, load_sentence_encoder])
def test_unreachable_hub_is_not_reported_as_wrong_name(load, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SynbaError, match="hub is unreachable"):
        load("example/uncached-model", CPU)
