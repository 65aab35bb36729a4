"""Constraints that need no model."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from synba_index.engine.context import Context
from synba_index.engine.interfaces import Constraint
from synba_index.text.closed_classes import NUMBER_WORDS
from synba_index.text.variant import Candidate, Variant

# The words around a swap that TextAttack's part-of-speech constraint tags.
_TAG_OFFSETS_BEFORE = range(-4, 0)
_TAG_OFFSETS_AFTER = range(1, 4)


@dataclass(frozen=True)
class NoStopWords(Constraint):
    """NLTK's English list, unless `words` is given."""

    words: Collection[str] | None = None

    def editable(self, context: Context, position: int) -> bool:
        stop_words = context.tools.index.lexicon.stop_words if self.words is None else self.words
        return context.document.words[position].normalized not in stop_words


@dataclass(frozen=True)
class OnlyPlainWords(Constraint):
    """No numbers, spelled out or not, and no one-letter or non-alphabetic words."""

    def editable(self, context: Context, position: int) -> bool:
        word = context.document.words[position].lower
        return len(word) > 1 and word.isalpha() and word not in NUMBER_WORDS


@dataclass(frozen=True)
class MaxEditRate(Constraint):
    """At most max(min_edit_limit, ceil(max_rate * words)) edits, repaired articles included."""

    config_name = "ChangeLimit"

    max_rate: float
    min_edit_limit: int = 1

    def get_config(self) -> Mapping[str, Any]:
        return {"rate": self.max_rate, "floor": self.min_edit_limit}

    def admits(self, context: Context, variant: Variant) -> bool:
        if 2 * len(variant.swaps) <= self.min_edit_limit:
            return True
        # Rounded first, since 0.2 * 15 exceeds 3 in floating point.
        limit = math.ceil(round(self.max_rate * len(context.document.words), 9))
        return len(variant.edits) <= max(self.min_edit_limit, limit)


@dataclass(frozen=True)
class MaxEditDistance(Constraint):
    """Bounds the Levenshtein distance, summed over the edits."""

    config_name = "EditDistanceLimit"

    max_distance: int

    def get_config(self) -> Mapping[str, Any]:
        return {"most": self.max_distance}

    def admits(self, context: Context, variant: Variant) -> bool:
        distances = (_compute_edit_distance(edit.old, edit.new) for edit in variant.edits)
        return sum(distances) <= self.max_distance


@dataclass(frozen=True)
class WordSimilarity(Constraint):
    min_similarity: float
    allow_unknown: bool = True

    def get_config(self) -> Mapping[str, Any]:
        return {"least": self.min_similarity, "unknown_passes": self.allow_unknown}

    def allows(self, context: Context, candidate: Candidate) -> bool:
        original = context.document.words[candidate.position].lower
        cosine = context.tools.index.similarity(original, candidate.word)
        return self.allow_unknown if cosine is None else cosine >= self.min_similarity


@dataclass(frozen=True)
class SamePartOfSpeech(Constraint):
    """Compares universal tags."""

    noun_verb_swaps: bool = False

    def allows(self, context: Context, candidate: Candidate) -> bool:
        position = candidate.position
        original_tags: dict[int, str] = context.get_state(self, dict)
        if position not in original_tags:
            original = context.document.words[position].text
            original_tags[position] = _tag_word(context, position, original)
        tags = {original_tags[position], _tag_word(context, position, candidate.word)}
        return len(tags) == 1 or (self.noun_verb_swaps and tags == {"NOUN", "VERB"})


def _tag_word(context: Context, position: int, word: str) -> str:
    document, tagger = context.document, context.tools.tagger
    before, after = (
        [other.text for offset in offsets if (other := document.get_neighbour(position, offset))]
        for offsets in (_TAG_OFFSETS_BEFORE, _TAG_OFFSETS_AFTER)
    )
    return tagger.universal[tagger.tag([*before, word, *after], len(before) + 1)[-1]]


@lru_cache(maxsize=10_000)
def _compute_edit_distance(old: str, new: str) -> int:
    from nltk.metrics.distance import edit_distance  # slow to import, and seldom needed

    return int(edit_distance(old, new))
