"""The published SynBA score (Murro 2022, section 3.3.2.2)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from synba_index.candidates.masked_lm import create_field_query
from synba_index.candidates.weights import Weights
from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource
from synba_index.engine.scheduler import Step, ask, resolve_step
from synba_index.index.lookup import CandidateIndex
from synba_index.models.masked_lm import MaskPrediction, MaskQuery
from synba_index.text.variant import Candidate, Variant

# The thesis's values. Later relations take precedence.
_THESAURUS_SCORES = {"hyponyms": 0.5, "hypernyms": 0.5, "synonyms": 1.0, "antonyms": -100.0}
_NEIGHBOUR_COUNT = 50
PUBLISHED_WEIGHTS = Weights(0.284067, 0.107318, 0.608615)


class _OfflineScores(NamedTuple):
    thesaurus: float = 0.0
    embedding: float = 0.0


@dataclass(frozen=True)
class FusedScore(CandidateSource):
    weights: Weights = PUBLISHED_WEIGHTS
    top: int = 30
    min_score: float = 0.1

    def get_config(self) -> Mapping[str, Any]:
        return {"weights": self.weights, "top": self.top, "least_score": self.min_score}

    def estimate_candidates(self, context: Context) -> Step[list[Candidate]]:
        groups = (self._rank_candidates(context, position, {}) for position in context.positions)
        return resolve_step([candidate for group in groups for candidate in group])

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        mlm_scores: list[dict[str, float]] = [{} for _ in positions]
        if self.weights.mlm:
            queries = [self._create_query(context, variant, position) for position in positions]
            predictions = yield from ask("candidates", context.tools.mlm.predict_masks, queries)
            mlm_scores = list(map(_normalize_probabilities, queries, predictions, strict=True))
        groups = map(partial(self._rank_candidates, context), positions, mlm_scores, strict=True)
        return [candidate for group in groups for candidate in group]

    def _create_query(self, context: Context, variant: Variant, position: int) -> MaskQuery:
        offline = _get_offline_scores(context.tools.index, context.document.words[position].lower)
        # Any other word has only its MLM score, so only the likeliest can reach the top k.
        top = self.top + 1 + sum(scores.thesaurus < 0 for scores in offline.values())
        return create_field_query(variant, position)._replace(words=tuple(offline), top_k=top)

    def _rank_candidates(
        self, context: Context, position: int, mlm_scores: dict[str, float]
    ) -> list[Candidate]:
        original = context.document.words[position].lower
        offline, no_scores = _get_offline_scores(context.tools.index, original), _OfflineScores()
        scored = []
        for word in offline | mlm_scores:
            components = mlm_scores.get(word, 0.0), *offline.get(word, no_scores)
            if (score := self.weights.fuse(*components)) >= self.min_score and word != original:
                scored.append((-score, word, components))
        return [
            Candidate(position, context.match_case(position, word), -negated, *components, rank)
            for rank, (negated, word, components) in enumerate(sorted(scored)[: self.top], 1)
        ]


@lru_cache(maxsize=5_000)
def _get_offline_scores(index: CandidateIndex, word: str) -> dict[str, _OfflineScores]:
    """The scores of every word that is a neighbour or a WordNet relation of `word`."""
    cosines = dict(index.neighbours(word, _NEIGHBOUR_COUNT))
    relations: Mapping[str, Any] = index.relations(word)
    thesaurus = {
        other: score for kind, score in _THESAURUS_SCORES.items() for other in relations[kind]
    }
    return {
        other: _OfflineScores(thesaurus.get(other, 0.0), cosines.get(other, 0.0))
        for other in cosines | thesaurus
    }


def _normalize_probabilities(query: MaskQuery, prediction: MaskPrediction) -> dict[str, float]:
    """Min-max normalisation over the vocabulary."""
    low, high = math.exp(prediction.min_log_prob), math.exp(prediction.max_log_prob)
    top_words = [(word.lower(), log_prob) for word, log_prob in reversed(prediction.top_words)]
    return {
        word: max(math.exp(log_prob) - low, 0.0) / (high - low or 1)
        for word, log_prob in (*top_words, *zip(query.words, prediction.log_probs, strict=True))
    }
