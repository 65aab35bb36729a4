"""Perplexity under a causal language model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from synba_index.models.runner import Inputs, ModelRunner


class CausalLM:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.runner = ModelRunner(model, tokenizer)
        self._prefix_ids = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
        # Smaller batches, since the logits hold a whole vocabulary per token.
        limits = self.runner.limits
        self.runner.limits = limits._replace(max_tokens=limits.max_tokens // 4)

    def compute_surprisals(self, inputs: Inputs) -> torch.Tensor:
        """In nats, for each token of a batch after the first."""
        logits = self.runner.model(**inputs, use_cache=False).logits[:, :-1].float()
        targets = inputs["input_ids"][:, 1:]
        losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
        return losses.view_as(targets)

    def perplexity(self, texts: Sequence[str]) -> list[float]:
        def forward(inputs: Inputs, _: list[int]) -> torch.Tensor:
            mask = inputs["attention_mask"][:, 1:]
            totals = (self.compute_surprisals(inputs) * mask).sum(dim=1)
            return (totals / mask.sum(dim=1).clamp(min=1)).exp()

        encodings = self.runner.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        ids = [(self._prefix_ids + row.ids)[: self.runner.max_length] for row in encodings]
        with torch.no_grad():
            perplexities: list[float] = self.runner.run(forward, ids).tolist()
        return perplexities
