"""Word importance and first-order swap gains, from the gradient at the word embeddings."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Encoding
from torch.nn.functional import embedding_bag

from synba_index.models.classifier import (
    ClassifierRunner,
    expand_binary_logits,
    get_word_embeddings,
)
from synba_index.models.runner import Inputs, use_eval_mode
from synba_index.text.document import Span
from synba_index.victims.interface import GradientRequest, Saliency


class FieldTokens(NamedTuple):
    first_index: int
    starts: Sequence[int]
    ends: Sequence[int]


class _BatchSaliency(NamedTuple):
    """The fields of `Saliency`, concatenated over a batch's requests."""

    importance: torch.Tensor
    gains: torch.Tensor
    gain_bounds: torch.Tensor


class SaliencyRunner:
    def __init__(self, runner: ClassifierRunner) -> None:
        self._runner = runner
        self._embeddings = get_word_embeddings(runner.model)

    def compute_saliency(self, requests: Sequence[GradientRequest]) -> list[Saliency]:
        runner = self._runner
        encodings = runner.encode([request.text for request in requests], offsets=True)
        ids, type_ids = runner.get_token_ids(encodings)

        def forward(inputs: Inputs, rows: list[int]) -> _BatchSaliency:
            tokens = [_find_span_tokens(encodings[row], requests[row].spans) for row in rows]
            return self._compute_batch(inputs, [requests[row] for row in rows], tokens)

        with (
            use_eval_mode(runner.model),
            runner.use_pad_id(ids),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            batches = runner.run_batches(forward, ids, type_ids)
        results: dict[int, Saliency] = {}
        for rows, batch in batches:
            importance, gains, bounds = (np.nan_to_num(part.cpu().numpy()) for part in batch)
            span_slices = _get_slices(len(requests[row].spans) for row in rows)
            swap_slices = _get_slices(len(requests[row].swaps) for row in rows)
            for row, spans, swaps in zip(rows, span_slices, swap_slices, strict=True):
                results[row] = Saliency(importance[spans], gains[swaps], bounds[swaps])
        return [results[row] for row in range(len(requests))]

    def _compute_batch(
        self, inputs: Inputs, requests: list[GradientRequest], tokens: list[list[range]]
    ) -> _BatchSaliency:
        to_tensor = self._runner.to_tensor
        embeddings, gradient = self._compute_gradient(inputs, requests)
        width = inputs["input_ids"].shape[1]
        bags = [
            range(row * width + span.start, row * width + span.stop)
            for row, spans in enumerate(tokens)
            for span in spans
        ]
        bag_sizes = list(map(len, bags))
        bag_tokens = to_tensor(list(chain.from_iterable(bags)))
        mean_gradient = self._compute_bag_means(bag_tokens, bag_sizes, gradient)
        importance = mean_gradient.abs().sum(dim=1)
        first_bags = accumulate((len(request.spans) for request in requests), initial=0)
        swap_bags = [
            first_bag + span_index
            for first_bag, request in zip(first_bags, requests, strict=False)
            for span_index, _ in request.swaps
        ]
        if not swap_bags:
            return _BatchSaliency(importance, importance[:0], importance[:0])
        tokenize_word = self._runner.splicer.tokenize_word
        word_ids = [tokenize_word(word) for request in requests for _, word in request.swaps]
        with torch.no_grad():
            word_embeddings = self._embeddings(to_tensor(list(chain.from_iterable(word_ids))))
        word_tokens = torch.arange(len(word_embeddings), device=word_embeddings.device)
        new_means = self._compute_bag_means(
            word_tokens, map(len, word_ids), word_embeddings.float()
        )
        bag_indices = to_tensor(swap_bags)
        change = new_means - self._compute_bag_means(bag_tokens, bag_sizes, embeddings)[bag_indices]
        span_gradient = (mean_gradient * to_tensor(bag_sizes)[:, None])[bag_indices]
        gain_bounds = change.norm(dim=1) * span_gradient.norm(dim=1)
        return _BatchSaliency(importance, (change * span_gradient).sum(dim=1), gain_bounds)

    def _compute_gradient(
        self, inputs: Inputs, requests: list[GradientRequest]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The token embeddings and the gradient at them, both (batch * tokens, width)."""
        leaves = []
        scales = self._runner.to_tensor([request.scale for request in requests], np.float32)

        def detach_output(_: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
            leaves.append(output.detach().requires_grad_())
            return leaves[-1] * scales[:, None, None].to(output.dtype)

        with self._embeddings.register_forward_hook(detach_output):
            logits = expand_binary_logits(self._runner.forward(inputs))
        if len(leaves) != 1 or leaves[0].shape[:2] != inputs["input_ids"].shape:
            raise RuntimeError("the model does not embed input_ids once, in their own shape")
        # Parallel to the cross-entropy's gradient, but it does not vanish at high confidence.
        labels = self._runner.to_tensor([request.label for request in requests])[:, None]
        other_logits = logits.scatter(1, labels, -torch.inf).logsumexp(dim=1)
        log_odds = other_logits.sum() - logits.gather(1, labels).sum()
        (gradient,) = torch.autograd.grad(log_odds, leaves)
        return leaves[0].detach().flatten(0, 1).float(), gradient.flatten(0, 1).float()

    def _compute_bag_means(
        self, indices: torch.Tensor, sizes: Iterable[int], table: torch.Tensor
    ) -> torch.Tensor:
        offsets = self._runner.to_tensor(list(accumulate(sizes, initial=0)))
        return embedding_bag(indices, table, offsets, mode="mean", include_last_offset=True)


def _get_slices(sizes: Iterable[int]) -> Iterator[slice]:
    return starmap(slice, pairwise(accumulate(sizes, initial=0)))


def get_field_tokens(encoding: Encoding) -> dict[int, FieldTokens]:
    """Per field: its first token's index, and its tokens' start and end offsets."""
    fields, offsets = encoding.sequence_ids, encoding.offsets
    tokens = {}
    for field in (0, 1):
        if count := fields.count(field):
            first = fields.index(field)
            starts, ends = zip(*offsets[first : first + count], strict=True)
            tokens[field] = FieldTokens(first, starts, ends)
    return tokens


def _find_span_tokens(encoding: Encoding, spans: Sequence[Span]) -> list[range]:
    """The tokens that overlap each span; some tokenizers include the space before a word."""
    fields, no_tokens = get_field_tokens(encoding), FieldTokens(0, (), ())
    ranges = []
    for field, start, end in spans:
        first, starts, ends = fields.get(field, no_tokens)
        ranges.append(range(first + bisect_right(ends, start), first + bisect_left(starts, end)))
    return ranges
