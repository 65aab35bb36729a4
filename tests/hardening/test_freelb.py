import pytest
import tiny
import torch

from synba_index.hardening.freelb import FreeLB


@pytest.mark.parametrize("bound", [0.0, 0.15])
def test_gradients_match_reference_implementation(bound):
    model, tokenizer = tiny.model()
    model.train()
    batch = tokenizer(tiny.TEXTS[:3], padding=True, return_tensors="pt")
    mask, labels, steps = batch["attention_mask"], torch.tensor([0, 1, 0]), 3

    torch.manual_seed(5)
    FreeLB(steps, 0.1, bound, 0.05).accumulate_gradients(
        model, mask, lambda: model(**batch, labels=labels).loss, torch.Tensor.backward
    )
    actual = [parameter.grad.clone() for parameter in model.parameters()]

    torch.manual_seed(5)
    embeddings = model.get_input_embeddings()
    unit = embeddings.weight.norm(dim=1).mean().item()
    delta = torch.empty(*mask.shape, 32).uniform_(-1, 1)
    for row, length in enumerate(mask.sum(1).tolist()):
        delta[row] *= 0.05 * unit / (length * 32) ** 0.5
        delta[row, length:] = 0
    dropout_state = torch.get_rng_state()
    expected = [torch.zeros_like(parameter) for parameter in model.parameters()]
    for _ in range(steps):
        torch.set_rng_state(dropout_state)
        delta.requires_grad_()
        loss = model(
            inputs_embeds=embeddings(batch["input_ids"]) + delta, attention_mask=mask, labels=labels
        ).loss
        ascent, *gradients = torch.autograd.grad(loss, [delta, *model.parameters()])
        expected = [
            total + gradient / steps for total, gradient in zip(expected, gradients, strict=True)
        ]
        delta = delta.detach().clone()
        for row, length in enumerate(mask.sum(1).tolist()):
            delta[row, :length] += 0.1 * unit * ascent[row, :length] / ascent[row, :length].norm()
            if bound and delta[row].norm() > bound * unit:
                delta[row] *= bound * unit / delta[row].norm()
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(actual, expected, strict=True))
