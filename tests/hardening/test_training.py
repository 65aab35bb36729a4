import pytest
import tiny
import torch
from accelerate.state import AcceleratorState
from transformers import XLNetConfig, XLNetForSequenceClassification, training_args

from synba_index.hardening import training
from synba_index.hardening.examples import Example
from synba_index.hardening.trainer import collate_examples, compute_consistency_loss, compute_logits


def create_xlnet():
    tokenizer = tiny.word_piece()
    config = XLNetConfig(
        vocab_size=len(tokenizer), d_model=16, n_layer=1, n_head=2, d_inner=16, pad_token_id=0
    )
    torch.manual_seed(0)
    return XLNetForSequenceClassification(config).eval(), tokenizer


@pytest.mark.parametrize("family", ["bert", "gpt2", "xlnet"])
@pytest.mark.parametrize("padding_side", ["left", "right"])
def test_padded_batch_matches_single_texts(family, padding_side):
    model, tokenizer = create_xlnet() if family == "xlnet" else tiny.model(family, pad_token_id=1)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = padding_side
    texts = ["dull", tiny.TEXTS[0]]
    batch = collate_examples(model, tokenizer, [Example((text,), 0) for text in texts])
    expected = torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in texts])
    torch.testing.assert_close(compute_logits(model, batch), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("has_native_bfloat16", [False, True])
@pytest.mark.parametrize(("device", "expected_index"), [("cuda", 0), ("cuda:1", 1)])
def test_arguments_select_one_gpu_and_only_native_bfloat16(
    monkeypatch, tmp_path, device, expected_index, has_native_bfloat16
):
    selected = [torch.device("cuda", 0)]
    for name, function in {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "set_device": lambda device: selected.append(
            torch.device("cuda", device) if isinstance(device, int) else device
        ),
        "current_device": lambda: selected[-1].index,
        "get_device_name": lambda *_: "Tesla T4",
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or has_native_bfloat16
        ),
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(training, "choose_device", torch.device)
    monkeypatch.setattr(training_args, "is_torch_bf16_gpu_available", lambda: True)
    # accelerate keeps its device in global state.
    monkeypatch.setattr(AcceleratorState, "_shared_state", {})
    monkeypatch.setattr(training_args.PartialState, "_shared_state", {})
    config = training.TrainingConfig(epochs=1, learning_rate=1e-3, batch_size=8)
    arguments = training.create_training_arguments(tmp_path, config, 0, device)
    assert arguments.device == torch.device("cuda", expected_index)
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 8)
    assert arguments.bf16 == has_native_bfloat16


def test_consistency_loss_is_the_mean_of_both_divergences():
    first, second = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    p, q = (torch.distributions.Categorical(logits=logits) for logits in (first, second))
    divergences = torch.distributions.kl_divergence(p, q), torch.distributions.kl_divergence(q, p)
    torch.testing.assert_close(
        compute_consistency_loss(first, second), torch.cat(divergences).mean()
    )
