import copy
from unittest.mock import patch

import numpy as np
import pytest
import tiny
import torch
import transformers

from synba_index import SynbaError, attack
from synba_index.models.classifier import get_word_embeddings
from synba_index.text.document import Document, Span
from synba_index.victims.huggingface import HuggingFaceVictim
from synba_index.victims.interface import GradientRequest
from synba_index.victims.loading import load_victim

TEXTS = [("Fine.",), ("The hinge snapped after two days.",), ("the plot is dull",)]
PAIRS = [("A baker opens the shop", "I smell fresh bread"), ("No.", "the plot is dull")]
REVIEWS = [(text,) for text in tiny.TEXTS[:12]]


def compute_plain_logits(model, tokenizer, text):
    return model(**tokenizer(*text, return_tensors="pt"))[0][0]


def get_log_probs(victim, texts):
    return [prediction.log_probs for prediction in victim.predict(texts)]


def assert_matches_model(victim, model, tokenizer, texts=REVIEWS):
    expected = [compute_plain_logits(model, tokenizer, t).log_softmax(0).tolist() for t in texts]
    assert np.allclose(get_log_probs(victim, texts), expected, atol=1e-4)
    assert np.allclose([p.log_probs for p in victim.verify(texts)], expected, atol=1e-5)


def create_classifier(model_type, tokenizer, **settings):
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("texts", [TEXTS, PAIRS], ids=["single", "pair"])
def test_fast_path_matches_single_text_calls(family, texts):
    model, tokenizer = tiny.model(family, num_labels=3)
    victim = load_victim(model, tokenizer, sample_texts=texts)
    assert victim.uses_fast_path and victim.runner.limits.max_padding and victim.supports_gradients
    assert_matches_model(victim, model, tokenizer, texts)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_saliency_matches_cross_entropy_gradient(family):
    model, tokenizer = tiny.model(family, num_labels=3)
    requests = [
        GradientRequest(text, 1, tuple(Span(*w[:3]) for w in Document(text).words), ((0, "film"),))
        for text in TEXTS
    ]
    for request, actual in zip(
        requests, HuggingFaceVictim(model, tokenizer).compute_saliency(requests), strict=True
    ):
        embeddings = []
        with get_word_embeddings(model).register_forward_hook(
            lambda *call, embeddings=embeddings: embeddings.append(call[2])
        ):
            log_probs = compute_plain_logits(model, tokenizer, request.text).log_softmax(0)
        (gradient,) = torch.autograd.grad(
            -log_probs[1] / (1 - log_probs[1].exp().item()), embeddings[0]
        )
        offsets = tokenizer(*request.text, return_offsets_mapping=True).offset_mapping
        tokens = [
            [index for index, (first, last) in enumerate(offsets) if first < end and last > start]
            for _, start, end in request.spans
        ]
        expected = [gradient[0, indices].mean(0).abs().sum().item() for indices in tokens]
        assert min(expected) > 0
        assert actual.importance == pytest.approx(expected, rel=2e-3)
        new = get_word_embeddings(model)(
            torch.tensor(tokenizer(" film", add_special_tokens=False).input_ids)
        )
        change = new.mean(0) - embeddings[0][0, tokens[0]].mean(0)
        assert actual.gains[0] == pytest.approx(
            (change @ gradient[0, tokens[0]].sum(0)).item(), rel=2e-3, abs=1e-4
        )


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_attack_does_not_modify_model_or_tokenizer(family, auxiliary_models):
    model, tokenizer = tiny.model(family)
    model.train()
    before = (
        model.config.to_dict(),
        tokenizer.backend_tokenizer.to_str(),
        copy.deepcopy(model.state_dict()),
    )
    results = attack(model, tiny.TEXTS[:4], tokenizer=tokenizer, recipe="a2t", **auxiliary_models)
    assert {result.status for result in results} <= {"succeeded", "failed"}
    assert all(result.gradients == 1 for result in results)
    assert (model.config.to_dict(), tokenizer.backend_tokenizer.to_str()) == before[:2]
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert all(p.grad is None and p.requires_grad for p in model.parameters())
    assert all(torch.equal(value, before[2][name]) for name, value in model.state_dict().items())


def test_single_logit_becomes_two_classes():
    model, tokenizer = tiny.model(num_labels=1)
    victim = HuggingFaceVictim(model, tokenizer)
    expected = compute_plain_logits(model, tokenizer, TEXTS[2]).sigmoid().item()
    assert np.exp(get_log_probs(victim, TEXTS)[2]) == pytest.approx(
        [1 - expected, expected], abs=1e-5
    )
    assert (
        victim.compute_saliency([GradientRequest(TEXTS[2], 0, (Span(0, 4, 8),))])[0].importance[0]
        > 0
    )


def test_literal_eos_token_does_not_fail_bart_rows(auxiliary_models):
    model, tokenizer = tiny.model("bart")
    results = attack(
        model,
        ["a dull </s> film", "a dull film"],
        tokenizer=tokenizer,
        recipe="pwws",
        **auxiliary_models,
    )
    assert results.summary["errors"] == 0


def test_checkpoint_without_head_or_tokenizer_is_refused(auxiliary_models, tmp_path):
    with pytest.raises(SynbaError, match="no trained classification head"):
        load_victim(auxiliary_models["mlm"])
    with pytest.raises(SynbaError, match="tokenizer"):
        load_victim(tiny.save(tiny.model()[:1], tmp_path))


def test_remote_code_requires_flag(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "custom", "auto_map": '
        '{"AutoConfig": "custom.C", "AutoModelForSequenceClassification": "custom.M"}}'
    )
    with pytest.raises(SynbaError, match="--trust-remote-code"):
        load_victim(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_out_of_memory_batch_is_split():
    model, tokenizer = tiny.model()
    victim, texts = HuggingFaceVictim(model, tokenizer), [(text[:20],) for text in tiny.TEXTS]
    expected = get_log_probs(victim, texts)

    def fail_when_large(_, inputs):
        if len(inputs[0]) > 3:
            raise torch.OutOfMemoryError

    model.get_input_embeddings().register_forward_pre_hook(fail_when_large)
    assert np.allclose(get_log_probs(victim, texts), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["convbert", "fnet", "nystromformer", "yoso", "xlnet", "funnel"])
def test_padding_sensitive_model_matches_single_text_calls(family):
    tokenizer = tiny.word_piece()
    shape = {"d_model": 32, "n_head": 2, "d_head": 16, "d_inner": 64, "initializer_range": 0.3}
    if family == "xlnet":
        model = create_classifier(family, tokenizer, n_layer=2, **shape)
    elif family == "funnel":
        model = create_classifier(family, tokenizer, block_sizes=[1, 1], **shape)
    else:
        model, tokenizer = tiny.model(family, type_vocab_size=2)
    assert_matches_model(load_victim(model, tokenizer, sample_texts=REVIEWS), model, tokenizer)


def test_unlisted_padding_sensitive_model_gets_unpadded_batches():
    model, tokenizer = tiny.model()
    model.register_forward_pre_hook(
        lambda _, args, kwargs: (args, {**kwargs, "attention_mask": None}), with_kwargs=True
    )
    victim = load_victim(model, tokenizer, sample_texts=REVIEWS)
    assert victim.uses_fast_path and victim.runner.limits.max_padding == 0
    assert_matches_model(victim, model, tokenizer)


def test_composite_config_supplies_pad_id_and_length_limit():
    tokenizer = tiny.create_bpe_tokenizer()
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    shape["num_attention_heads"] = 2
    text_config = {"vocab_size": len(tokenizer), "num_key_value_heads": 1, "head_dim": 16}
    text_config |= {"pad_token_id": 5, "max_position_embeddings": 2048}
    config = transformers.Gemma3Config(
        text_config=shape | text_config,
        vision_config=shape | {"image_size": 32},
        mm_tokens_per_image=4,
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    victim = load_victim(model, tokenizer, sample_texts=REVIEWS)
    assert (victim.runner.pad_id, victim.runner.max_length) == (5, 2048)
    assert_matches_model(victim, model, tokenizer)


def test_model_without_position_limit_uses_tokenizer_limit():
    tokenizer = tiny.create_bpe_tokenizer()
    model = create_classifier("bloom", tokenizer, hidden_size=16, n_layer=1, n_head=2)
    long_text = [("the plot is dull " * 150 + "no",)]
    assert load_victim(model, tokenizer).get_untruncated_spans(long_text) == [None]
    assert_matches_model(load_victim(model, tokenizer), model, tokenizer, long_text)
    tokenizer.model_max_length = 550
    assert load_victim(model, tokenizer).runner.max_length == 550


@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 12},
        {"max_length": 12, "truncation": True, "padding": "max_length"},
        {"split_special_tokens": True},
        {"add_special_tokens": False},
    ],
)
def test_pipeline_tokenizer_options_are_applied(options):
    model, tokenizer = tiny.model()
    pipeline = transformers.pipeline(
        "text-classification", model, tokenizer=tokenizer, device="cpu", **options
    )
    texts = [*REVIEWS, ("a [SEP] dull film",)]
    victim = load_victim(pipeline, sample_texts=REVIEWS)
    assert victim.uses_fast_path == ("add_special_tokens" not in options)
    for (text,), *predictions in zip(
        texts, victim.predict(texts), victim.verify(texts), strict=True
    ):
        (expected,) = pipeline(text)
        for class_index, log_probs, *_ in predictions:
            assert victim.labels[class_index] == expected["label"]
            assert np.exp(log_probs[class_index]) == pytest.approx(expected["score"], abs=1e-4)


def test_tokenizer_split_special_tokens_is_applied():
    model, tokenizer = tiny.model()
    tokenizer.split_special_tokens = True
    assert_matches_model(load_victim(model, tokenizer), model, tokenizer, [("a [SEP] film",)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["longformer", "canine", "quantized"])
def test_model_without_usable_gradients_still_predicts(kind):
    if kind == "longformer":
        model, tokenizer = tiny.model(kind, attention_window=16)
    elif kind == "canine":
        model, tokenizer = (
            tiny.model(kind, max_position_embeddings=512, num_hash_buckets=512)[0],
            transformers.CanineTokenizer(),
        )
    else:
        model, tokenizer = tiny.model()
        model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    victim = load_victim(model, tokenizer, sample_texts=TEXTS)
    assert not victim.supports_gradients
    assert_matches_model(victim, model, tokenizer, TEXTS)


def test_compiled_model_and_tuple_output_keep_gradients():
    model, tokenizer = tiny.model()
    compiled = load_victim(torch.compile(model, backend="eager"), tokenizer)
    assert compiled.supports_gradients
    assert_matches_model(compiled, model, tokenizer)
    model, tokenizer = tiny.model(return_dict=False)
    assert_matches_model(load_victim(model, tokenizer), model, tokenizer)


def test_half_precision_runs_in_float32_on_cpu_and_keeps_its_classes():
    model, tokenizer = tiny.balanced_classifier()
    victim = load_victim(model.bfloat16(), tokenizer, sample_texts=REVIEWS)
    assert (victim.runner.model.dtype, model.dtype) == (torch.float32, torch.bfloat16)
    expected = [compute_plain_logits(model, tokenizer, text).argmax().item() for text in REVIEWS]
    assert [prediction.class_index for prediction in victim.predict(REVIEWS)] == expected


@pytest.mark.parametrize(
    ("problem_type", "label_count", "message"),
    [
        ("regression", 3, "Regression"),
        ("regression", 1, "set problem_type to null"),
    ],
)
def test_regression_checkpoints_are_refused(problem_type, label_count, message):
    model, tokenizer = tiny.model(problem_type=problem_type, num_labels=label_count)
    model.classifier.bias.data += 10
    with pytest.raises(SynbaError, match=message):
        load_victim(model, tokenizer, sample_texts=REVIEWS)


def test_one_logit_classifier_marked_as_regression_is_accepted():
    model, tokenizer = tiny.model(problem_type="regression", num_labels=1)
    model.classifier.weight.data *= 20
    logits = torch.cat([compute_plain_logits(model, tokenizer, text) for text in REVIEWS]).detach()
    model.classifier.bias.data -= logits.mean()
    predictions = load_victim(model, tokenizer, sample_texts=REVIEWS).predict(REVIEWS)
    assert [p.class_index for p in predictions] == (logits > logits.mean()).tolist()


def test_cached_checkpoint_is_checked_once(victim):
    loaded = load_victim(victim, sample_texts=TEXTS)
    with patch.object(loaded.model, "forward", side_effect=AssertionError) as forward:
        assert load_victim(victim, sample_texts=REVIEWS) is loaded
    assert loaded.uses_fast_path and not forward.called


def test_textattack_wrapper_is_unwrapped():
    model, tokenizer = tiny.model()
    wrapper = type("HuggingFaceModelWrapper", (), {})()
    wrapper.model, wrapper.tokenizer = model, tokenizer
    assert_matches_model(load_victim(wrapper), model, tokenizer)


def test_sample_that_cannot_be_tokenized_keeps_fast_path():
    assert load_victim(*tiny.model(), sample_texts=[("a \ud800",), *TEXTS]).uses_fast_path
