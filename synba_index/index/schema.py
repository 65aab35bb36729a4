"""The record layouts and codes of the index's tables. Each is sorted by its `word` id."""

from collections.abc import Sequence
from enum import IntEnum, IntFlag
from functools import cached_property
from typing import Any

import numpy as np

PARTS_OF_SPEECH = ("noun", "verb", "adjective", "adverb")
ANY_POS = len(PARTS_OF_SPEECH)
TAGS = (
    "NN", "NNS", "VB", "VBP", "VBZ", "VBD", "VBG", "VBN", "JJ", "JJR", "JJS", "RB", "RBR", "RBS",
)  # fmt: skip
# The tags whose form is the lemma itself.
BASE_TAGS = ("NN", "VB", "VBP", "JJ", "RB")
POS_OF_TAG = tuple("NVJR".index(tag[0]) for tag in TAGS)
# A thesaurus sense ranks its close synonyms from 0, and its approximate ones from LOOSE_RANK.
LOOSE_RANK = 8
RANKS_PER_SENSE = 16


class Link(IntEnum):
    """How one lemma relates to another."""

    SYNONYM = 0  # strength: the overlap of their sense distributions, 0 to 255
    HYPERNYM = 1
    HYPONYM = 2
    ANTONYM = 3
    SIMILAR = 4  # WordNet's "similar to"
    OPPOSITE = 5  # an indirect antonym
    PARAPHRASE = 6  # PPDB
    LISTED = 7  # the drop-in thesaurus; strength: RANKS_PER_SENSE * sense + rank
    RATED = 8  # strength: tenths of contexts that the target fits; 9 for the lemma itself


class Trait(IntFlag):
    ENGLISH = 1  # a dictionary word, not only a name
    NAME = 2  # mostly used as a name
    OFFENSIVE = 4
    POSITIVE = 8
    NEGATIVE = 16


# One per word. zipf and valence (-4 to 4, 0 if unknown) are in tenths.
WORD = np.dtype([("zipf", "u1"), ("valence", "i1"), ("traits", "u1")])
LINK = np.dtype(
    [("word", "<i4"), ("kind", "u1"), ("pos", "u1"), ("target", "<i4"), ("strength", "u1")]
)
# Every lemma that WordNet's morphological rules give for a word.
BASE = np.dtype([("word", "<i4"), ("lemma", "<i4"), ("pos", "u1")])
# The word is this lemma's form for this tag. `share` is the form's relative frequency, 0 to 255.
FORM = np.dtype([("word", "<i4"), ("lemma", "<i4"), ("tag", "u1"), ("share", "u1")])
# A replacement with the word's inflection and polarity, and the evidence for it.
SWAP = np.dtype(
    [
        ("word", "<i4"),
        ("tag", "u1"),
        ("target", "<i4"),
        ("sense", "u1"),  # the thesaurus sense that lists it, from 1; 0 if none does
        ("rank", "u1"),  # its rank in that sense
        ("rating", "u1"),  # the thesaurus's rating; 1 if it rates others only, 0 if none
        ("returned", "u1"),  # the target's own sense that lists the word, from 1
        ("siblings", "u1"),  # thesaurus senses of other words that list both
        ("wordnet", "u1"),  # the strength of their WordNet synonymy
        ("paraphrase", "u1"),
        ("cosine", "i1"),  # in hundredths
        ("plain_cosine", "i1"),  # before counter-fitting
        ("share", "u1"),  # of the word's form, as in FORM
    ]
)
TAGGER_WEIGHT = np.dtype([("word", "<i4"), ("tag", "u1"), ("thousandths", "<i4")])


class Table:
    """Records grouped by word id."""

    def __init__(self, records: np.ndarray, word_count: int) -> None:
        self.records = records
        self._word_count = word_count

    @cached_property
    def _offsets(self) -> np.ndarray:
        counts = np.bincount(self.records["word"], minlength=self._word_count)
        return np.concatenate([[0], np.cumsum(counts)])

    def span(self, word: int) -> slice:
        return slice(self._offsets[word], self._offsets[word + 1])

    def select(self, field: str, values: Sequence[int]) -> np.ndarray:
        """The records whose `field` has one of `values`."""
        mask: np.ndarray = np.isin(self.records[field], values)
        return self.records.compress(mask)

    def get_records(self, word: int) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = self.records[self.span(word)].tolist()
        return rows


def sort_records(rows: list[tuple[int, ...]] | np.ndarray, dtype: np.dtype) -> np.ndarray:
    records = np.asarray(rows, dtype=dtype)
    order = np.lexsort([records[name] for name in reversed(dtype.names or ())])
    return np.asarray(records[order])
