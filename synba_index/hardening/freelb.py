"""FreeLB (Zhu et al. 2020), following LexiGuard's Algorithm 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from synba_index.models.classifier import get_word_embeddings


@dataclass(frozen=True)
class FreeLB:
    """Sizes are in units of the mean word-embedding norm. Field names are stored in records."""

    steps: int
    step_size: float
    # The maximum norm of the perturbation; 0 means unbounded (FreeLB++).
    bound: float
    # The scale of the random initial perturbation.
    start: float = 0.05

    def accumulate_gradients(
        self,
        model: Any,
        attention_mask: torch.Tensor,
        compute_loss: Callable[[], torch.Tensor],
        backward: Callable[[torch.Tensor], None],
    ) -> torch.Tensor:
        """Accumulate the parameters' gradients over all ascent steps; return the mean loss."""
        embeddings, device = get_word_embeddings(model), attention_mask.device
        unit = embeddings.weight.detach().norm(dim=1).mean()
        mask, width = attention_mask[..., None].float(), embeddings.weight.shape[1]
        noise = torch.empty(*attention_mask.shape, width, device=device).uniform_(-1, 1)
        delta = noise * mask * self.start * unit / (mask.sum(dim=1, keepdim=True) * width).sqrt()
        mean_loss = torch.zeros((), device=device)
        gpus = [device] if attention_mask.is_cuda else []
        with embeddings.register_forward_hook(lambda _, __, output: output + delta):
            for step in range(1, self.steps + 1):
                delta.requires_grad_()
                # Restoring the RNG state gives every pass the same dropout mask.
                with torch.random.fork_rng(gpus, enabled=step < self.steps):
                    loss = compute_loss() / self.steps
                backward(loss)
                mean_loss += loss.detach()
                assert delta.grad is not None
                ascent = delta.grad * mask
                delta = delta.detach() + self.step_size * unit * ascent / _compute_norms(ascent)
                if self.bound:
                    delta = delta * (self.bound * unit / _compute_norms(delta)).clamp(max=1)
        return mean_loss


def _compute_norms(batch: torch.Tensor) -> torch.Tensor:
    norms: torch.Tensor = batch.norm(dim=(1, 2), keepdim=True).clamp(min=1e-8)
    return norms
