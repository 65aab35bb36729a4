"""Estimates how much a swap teaches a classifier about a row's class.

The weights were chosen for TF-IDF models on validation rows of support messages and of reviews.
"""

import math
import zlib
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from synba_index.engine.context import Context
from synba_index.engine.corpus import Corpus
from synba_index.engine.resources import Resources
from synba_index.engine.user_synonyms import USER_TRUST
from synba_index.hardening.variant_recipe import is_rewrite
from synba_index.index.inflection import get_lemmas
from synba_index.index.lexicon import compute_polarity
from synba_index.text.closed_classes import NEGATIONS
from synba_index.text.document import Document, Fields
from synba_index.text.variant import Candidate, Variant

_BASE_GAIN = 0.2
_USER_SWAP_GAIN = 3.0
# A new content word is worth the first, plus the second times the specificity of the word that it
# replaces: a synonym of "refund" teaches more than one of "today".
_NEW_WORD_GAIN = 0.3
_SYNONYM_GAIN = 2.0
# Function words that vary within a class stop being evidence for it.
_ADDED_FUNCTION_WORD_GAIN = 0.4
_REMOVED_FUNCTION_WORD_GAIN = 0.2
# Times the fraction of the class's rows with the removed word, and the class's share of that word.
_REMOVED_CUE_COST = 2.5
# Times the highest fraction of another class's rows with an added word that this class lacks.
_FOREIGN_WORD_COST = 1.0
# With few classes, the labels are often sentiments, and polar words are their evidence.
_POLAR_WORD_COST = 2.0
_MAX_SENTIMENT_CLASSES = 3
# For each of the row's variants that has the same swap, and a swap at the same position.
_REPEATED_SWAP_COST = 1.2
_REPEATED_POSITION_COST = 0.3
# A word's likelihood rises from 0 to 1 between these Zipf frequencies, and by the bonus if the
# user's text has it this many times.
_ZIPF_BOUNDS = (3.0, 4.5)
_CORPUS_BONUS = 0.5
_CORPUS_BONUS_COUNT = 3
_MIN_FUNCTION_WORD_ZIPF = 5.6
_HASH_TABLE_SIZE = 2**20


class AddedWordCounts:
    """How many variants have given each word to each class, in a hash table of fixed size."""

    def __init__(self) -> None:
        self._counts = np.zeros(_HASH_TABLE_SIZE, np.uint32)

    def __getitem__(self, slot: int) -> int:
        return int(self._counts[slot])

    def add_variant(self, label: str, original: Fields, variant: Fields) -> None:
        for word in _find_words(variant) - _find_words(original):
            self._counts[_compute_slot(label, word)] += 1


class WordStatistics(NamedTuple):
    is_function_word: bool
    # Whether it expresses a sentiment, or reverses one.
    is_polar: bool
    # How likely a user is to type it, from 0 to 1 + _CORPUS_BONUS.
    likelihood: float
    # The number of each class's rows that contain it, without zeros.
    class_counts: dict[str, int]


class _NewWord(NamedTuple):
    """It adds `gain / (base_count + the class's variants that added it)` to its swap's gain."""

    slot: int
    gain: float
    base_count: int


class SwapGains:
    """The gains of one row's swaps, which fall as variants use them."""

    def __init__(
        self, context: Context, label: str | None, added_words: AddedWordCounts | None
    ) -> None:
        self._context, corpus = context, context.tools.corpus
        self._words = context.document.normalized_words
        self._label = (corpus.classify(self._words) or "") if label is None else label
        self._class_sizes = corpus.class_sizes
        self._added_words = added_words
        self._terms: dict[Candidate, tuple[float, list[_NewWord]]] = {}
        self._swap_counts: Counter[Candidate] = Counter()
        self._position_counts: Counter[int] = Counter()

    def compute_gain(self, swap: Candidate) -> float:
        if swap not in self._terms:
            self._terms[swap] = self._compute_terms(swap)
        gain, new_words = self._terms[swap]
        for word in new_words:
            added_count = self._added_words[word.slot] if self._added_words else 0
            gain += word.gain / (word.base_count + added_count)
        gain -= _REPEATED_SWAP_COST * self._swap_counts[swap]
        return gain - _REPEATED_POSITION_COST * self._position_counts[swap.position]

    def add_variant(self, variant: Variant) -> None:
        self._swap_counts.update(variant.swaps)
        self._position_counts.update(variant.positions)
        if self._added_words:
            self._added_words.add_variant(self._label, variant.document.fields, variant.fields)

    def _compute_terms(self, swap: Candidate) -> tuple[float, list[_NewWord]]:
        """The constant part of the gain, and the part that the class's other variants lower."""
        old, new = {self._words[p] for p in swap.positions}, _find_words(swap.word)
        # Sorted, so that the sums do not depend on the process's hash seed.
        removed, added = sorted(old - new), sorted(new.difference(self._words))
        content = self._find_content_words(swap, removed, added)
        gain = _USER_SWAP_GAIN if swap.trust == USER_TRUST else _BASE_GAIN
        specificity, class_count = 0.0, max(len(self._class_sizes), 2)
        if class_count <= _MAX_SENTIMENT_CLASSES:
            statistics = (get_word_statistics(self._context.tools, word) for word in old ^ new)
            gain -= _POLAR_WORD_COST * sum(word.is_polar for word in statistics)
        for word in removed:
            if word not in content:
                gain += _REMOVED_FUNCTION_WORD_GAIN
                continue
            counts = content[word].class_counts
            count = counts.get(self._label, 0)
            share = count / (sum(counts.values()) + 1)
            specificity = max(specificity, (share * class_count - 1) / (class_count - 1))
            gain -= _REMOVED_CUE_COST * share * count / self._class_sizes.get(self._label, 1)
        new_words, function_word_count = [], sum(word not in content for word in added)
        for word in added:
            slot = _compute_slot(self._label, word)
            if word not in content:
                word_gain = _ADDED_FUNCTION_WORD_GAIN / math.sqrt(function_word_count)
                new_words.append(_NewWord(slot, word_gain, 1))
                continue
            counts = content[word].class_counts
            word_gain = content[word].likelihood * (_NEW_WORD_GAIN + _SYNONYM_GAIN * specificity)
            new_words.append(_NewWord(slot, word_gain, 1 + counts.get(self._label, 0)))
            if counts and self._label not in counts:
                fractions = (count / self._class_sizes[label] for label, count in counts.items())
                gain -= _FOREIGN_WORD_COST * max(fractions)
        return gain, new_words

    def _find_content_words(
        self, swap: Candidate, removed: list[str], added: list[str]
    ) -> dict[str, WordStatistics]:
        tools, words = self._context.tools, [*removed, *added]
        if is_rewrite(swap):
            # A rule only inflects content words. The rest, as in "can you tell me", is a frame.
            lemmas = {word: get_lemmas(word, tools.index.lexicon) for word in words}
            pairs = [(a, b) for a in removed for b in added if not lemmas[a].isdisjoint(lemmas[b])]
            words = [word for pair in pairs for word in pair]
        statistics = {word: get_word_statistics(tools, word) for word in words}
        return {word: value for word, value in statistics.items() if not value.is_function_word}


@lru_cache(maxsize=20_000)
def get_word_statistics(tools: Resources, word: str) -> WordStatistics:
    lexicon, corpus, (low, high) = tools.index.lexicon, tools.corpus, _ZIPF_BOUNDS
    zipf, is_polar = low, False
    if (word_id := lexicon.ids.get(word)) is not None:
        attributes = lexicon.word_attributes[[word_id]]
        zipf, is_polar = int(attributes["zipf"][0]) / 10, bool(compute_polarity(attributes)[0])
    corpus_fraction = min(_count_words(corpus)[word] / _CORPUS_BONUS_COUNT, 1)
    return WordStatistics(
        word in lexicon.stop_words or "'" in word or zipf >= _MIN_FUNCTION_WORD_ZIPF,
        is_polar or word in NEGATIONS or word == "but" or word.endswith("n't"),
        min(max((zipf - low) / (high - low), 0), 1) + _CORPUS_BONUS * corpus_fraction,
        corpus.class_counts.get(word, {}),
    )


@lru_cache(maxsize=2)
def _count_words(corpus: Corpus) -> Counter[str]:
    counts: Counter[str] = Counter()
    for (word, _), count in corpus.bigram_counts.items():
        counts[word] += count
    return counts


def _find_words(text: str | Fields) -> set[str]:
    return {word.normalized for word in Document(text).words}


def _compute_slot(label: str, word: str) -> int:
    return zlib.crc32(ascii((label, word)).encode()) % _HASH_TABLE_SIZE
