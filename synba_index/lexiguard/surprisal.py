"""How surprising a review's words are to a causal language model that knows its product."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from synba_index.models.causal_lm import CausalLM


class Review(NamedTuple):
    product: str
    text: str
    # Character offsets in `text`, ascending.
    segment_ends: tuple[int, ...]


@dataclass(frozen=True)
class ReviewScorer:
    """Equal for one model, so that the scheduler merges all rows' calls."""

    language_model: CausalLM

    def __call__(self, reviews: Sequence[Review]) -> list[np.ndarray]:
        """The surprisal of each segment in nats, given a heading that names the product."""
        runner = self.language_model.runner
        headings = [f"Customer review of the {review.product}:" for review in reviews]
        encodings = runner.tokenizer.encode_batch(
            [f"{heading} {review.text}" for heading, review in zip(headings, reviews, strict=True)]
        )

        with torch.no_grad():
            batches = runner.run_batches(
                lambda inputs, _: self.language_model.compute_surprisals(inputs),
                [encoding.ids for encoding in encodings],
            )
        surprisals = {
            row: values
            for rows, losses in batches
            for row, values in zip(rows, losses.cpu().numpy(), strict=True)
        }
        outputs = []
        for row, (review, heading) in enumerate(zip(reviews, headings, strict=True)):
            token_ends = [end for _, end in encodings[row].offsets[1:]]
            totals = np.concatenate([[0], surprisals[row].cumsum()])
            bounds = len(heading) + 1 + np.array([0, *review.segment_ends])
            outputs.append(np.diff(totals[np.searchsorted(token_ends, bounds, side="right")]))
        return outputs
