"""Sources that use only the masked LM's predictions."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource
from synba_index.engine.scheduler import Step, ask
from synba_index.models.masked_lm import MaskQuery
from synba_index.text.variant import Candidate, Variant

# Words of more tokens are not edited, which bounds the beam search.
_MAX_TOKEN_COUNT = 4


def create_field_query(variant: Variant, position: int) -> MaskQuery:
    """Masks the word at `position`, with its whole field as context."""
    return MaskQuery(*variant.split_around(position, variant.document.get_field_span(position)))


@dataclass(frozen=True)
class MaskedFill(CandidateSource):
    """BAE-R: the likeliest words for the masked position."""

    top: int = 50

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        queries = [create_field_query(variant, p)._replace(top_k=self.top) for p in positions]
        predictions = yield from ask("candidates", context.tools.mlm.predict_masks, queries)
        candidates = []
        for position, prediction in zip(positions, predictions, strict=True):
            words = _normalize_words(word for word, _ in prediction.top_words)
            candidates += context.create_candidates(position, words)
        return candidates


@dataclass(frozen=True)
class UnmaskedFill(CandidateSource):
    """BERT-Attack: the likeliest tokens with the word unmasked, joined by a beam of `top`."""

    top: int = 8

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        mlm, candidates = context.tools.mlm, []
        for position in positions:
            word = context.document.words[position].text
            if (token_count := len(mlm.tokenize_word(word))) > _MAX_TOKEN_COUNT:
                continue
            query = create_field_query(variant, position)._replace(
                top_k=self.top, unmasked_word=word
            )
            queries = [query._replace(token_index=index) for index in range(token_count)]
            beam: list[tuple[float, list[int]]] = [(0.0, [])]
            for tokens in (yield from ask("candidates", mlm.predict_tokens, queries)):
                extensions = (
                    (total + log_prob, [*token_ids, token_id])
                    for total, token_ids in beam
                    for token_id, log_prob in tokens
                )
                beam = heapq.nlargest(self.top, extensions)
            words = _normalize_words(mlm.decode(token_ids) for _, token_ids in beam)
            candidates += context.create_candidates(position, words)
        return candidates


def _normalize_words(words: Iterable[str]) -> list[str]:
    return [word.lower() for word in words if word.isalpha()]
