"""Scores swap groups in their sentences: one masked-LM pass per span, then one fusion."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from synba_index.candidates.fusion import (
    MaskScores,
    compute_component_score,
    fuse_scores,
    get_mlm_features,
)
from synba_index.candidates.groups import SwapGroup
from synba_index.candidates.weights import Weights
from synba_index.models.masked_lm import MaskedLM, MaskQuery
from synba_index.text.morphology import choose_article

_MAX_CACHE_SIZE = 20_000


class SpanRequest(NamedTuple):
    before: str
    after: str
    group: SwapGroup
    # The "a" or "an" that precedes the span, after which other words get no probability.
    article: str | None


class SpanScores(NamedTuple):
    """A value per replacement of the group."""

    score: list[float]
    mlm: list[float]


class FusionInputs(NamedTuple):
    """On the masked LM's device, with a row per span."""

    mask_scores: MaskScores
    thesaurus: torch.Tensor
    embedding: torch.Tensor


class SpanScorer:
    def __init__(self, mlm: MaskedLM, weights: Weights) -> None:
        self._mlm = mlm
        self._weights = weights
        self._get_token_ids = lru_cache(maxsize=30_000)(self._find_token_ids)
        # For texts that are attacked again, as with another model.
        self._scores: dict[SpanRequest, SpanScores] = {}

    def score_spans(self, requests: Sequence[SpanRequest]) -> list[SpanScores]:
        if len(self._scores) > _MAX_CACHE_SIZE:
            self._scores.clear()
        if missing := [
            request for request in dict.fromkeys(requests) if request not in self._scores
        ]:
            self._scores.update(zip(missing, self.compute_scores(missing), strict=True))
        return [self._scores[request] for request in requests]

    def compute_scores(self, requests: Sequence[SpanRequest]) -> list[SpanScores]:
        mask_scores, thesaurus, embedding = self.predict_masks(requests)
        mlm = compute_component_score("mlm", get_mlm_features(mask_scores))
        scores = torch.stack([fuse_scores(self._weights, mlm, thesaurus, embedding), mlm], dim=1)
        return [
            SpanScores(*row[:, : len(request.group.replacements)].tolist())
            for row, request in zip(scores.cpu().numpy(), requests, strict=True)
        ]

    def predict_masks(self, requests: Sequence[SpanRequest]) -> FusionInputs:
        """Runs the model only on spans that have a replacement of one token."""
        runner = self._mlm.runner
        token_ids = [self._get_token_ids(request.group, request.article) for request in requests]
        padded_ids = _stack_rows(token_ids, -1)
        targets = runner.to_tensor(padded_ids)
        log_probs = torch.full_like(targets, -torch.inf, dtype=torch.float32)
        if rows := np.flatnonzero(padded_ids[:, 1:].max(axis=1) >= 0).tolist():
            queries = [MaskQuery(requests[row].before, requests[row].after) for row in rows]
            indices = runner.to_tensor(rows)
            log_probs[indices] = self._mlm.gather_log_probs(queries, targets[indices].clamp(min=0))
        columns = _stack_rows([request.group.columns for request in requests], 0)
        zipfs, senses, thesaurus, embedding = runner.to_tensor(columns, np.float32).unbind(dim=2)
        mask_scores = MaskScores(log_probs.masked_fill(targets < 0, -torch.inf), zipfs, senses)
        return FusionInputs(mask_scores, thesaurus[:, 1:], embedding[:, 1:])

    def _find_token_ids(self, group: SwapGroup, article: str | None) -> np.ndarray:
        """Of the original and each replacement; -1 where one mask cannot predict it."""
        token_ids = []
        for text in (group.phrase, *group.replacements):
            is_word = " " not in text and (article is None or article == choose_article(text))
            tokens = self._mlm.tokenize_word(text) if is_word else []
            token_ids.append(tokens[0] if len(tokens) == 1 else -1)
        return np.array(token_ids)


def _stack_rows(arrays: Sequence[np.ndarray], padding: int) -> np.ndarray:
    lengths = np.fromiter(map(len, arrays), dtype=np.int64)
    values = np.concatenate(arrays)
    padded = np.full((len(arrays), lengths.max(), *values.shape[1:]), padding, values.dtype)
    padded[np.arange(lengths.max()) < lengths[:, None]] = values
    return padded


@lru_cache(maxsize=2)
def get_span_scorer(mlm: MaskedLM, weights: Weights) -> SpanScorer:
    """Cached, because the scheduler merges only calls to the same bound method."""
    return SpanScorer(mlm, weights)
