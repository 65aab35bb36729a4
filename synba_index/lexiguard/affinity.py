"""How well each word goes with each product."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synba_index.engine.resources import Resources
from synba_index.index.inflection import get_possible_tags
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.noun_phrases import COMMON_TAG_FREQUENCY
from synba_index.lexiguard.word_classes import PLACEHOLDER_NOUNS, get_polarity, is_replaceable

# An affinity is in nats: a weighted sum of the attribute's log-probability given the word, the
# cosine of word and product, and a bonus for the product's companions.
_ATTRIBUTE_WEIGHT = 0.7
_COSINE_WEIGHT = 6.0
_COMPANION_BONUS = 0.5
# The cosine's weight for a common word that is not specific, for which it is mostly noise.
_NEUTRAL_COSINE_WEIGHT = 2.0
# A product is familiar in proportion to the logarithm of its subject count, up to this count.
_MAX_SUBJECT_COUNT = 15
# A replacement occurs in this many training texts. The most frequent ones are kept.
_MIN_REPLACEMENT_COUNT = 3
_MAX_REPLACEMENT_COUNT = 3000
# A word's best affinity is this quantile over the products, which ignores a single close one.
_BEST_QUANTILE = 0.95


class Replacements(NamedTuple):
    """The words of one tag and polarity that a rewrite may use."""

    words: tuple[str, ...]
    vectors: np.ndarray
    # (word, product): the word's best affinity, less this one.
    misfits: np.ndarray


class AffinityTable:
    def __init__(self, generator: Generator, tools: Resources) -> None:
        self._generator = generator
        products, counts, lexicon = generator.products, generator.word_counts, tools.index.lexicon
        self.attributes = np.array([product.attribute for product in products], dtype=int)
        self.vectors = np.stack(tools.encoder.embed([product.name for product in products]))
        # Centred, so that the size of the corpus does not matter.
        familiarities = np.log1p([min(p.subject_count, _MAX_SUBJECT_COUNT) for p in products])
        self.familiarities = familiarities - familiarities.mean()
        self._companion_of: dict[str, list[int]] = defaultdict(list)
        for index, product in enumerate(products):
            for word in product.companions:
                self._companion_of[word].append(index)
        words = [
            word
            for word in sorted(counts, key=lambda word: -counts[word])
            if counts[word] >= _MIN_REPLACEMENT_COUNT
            and word not in PLACEHOLDER_NOUNS
            and is_replaceable(word, lexicon)
        ][:_MAX_REPLACEMENT_COUNT]
        vectors = np.stack(tools.encoder.embed(words)) if words else self.vectors[:0]
        # Subtracted from each word's vector, since short names are close to every word.
        self._mean_vector = vectors.sum(axis=0) / max(len(words), 1)
        self.replacements = self._group_replacements(words, vectors, tools)

    def compute_affinities(self, words: Sequence[str], vectors: np.ndarray) -> np.ndarray:
        """(word, product). Only differences within a row have a meaning."""
        affinities = self.compute_named_affinities(words, vectors, self.vectors, self.attributes)
        for row, word in enumerate(words):
            affinities[row, self._companion_of.get(word, [])] += _COMPANION_BONUS
        return affinities

    def compute_named_affinities(
        self,
        words: Sequence[str],
        vectors: np.ndarray,
        product_vectors: np.ndarray,
        attributes: np.ndarray,
    ) -> np.ndarray:
        """As `compute_affinities`, for any products, given their vectors and attributes."""
        log_probs = self._generator.get_log_probs(words)[:, attributes]
        cosines = (vectors - self._mean_vector) @ product_vectors.T
        is_neutral = np.array([self._generator.is_neutral(word) for word in words], dtype=bool)
        cosine_weights = np.where(is_neutral, _NEUTRAL_COSINE_WEIGHT, _COSINE_WEIGHT)
        return np.asarray(_ATTRIBUTE_WEIGHT * log_probs + cosine_weights[:, None] * cosines)

    def _group_replacements(
        self, words: Sequence[str], vectors: np.ndarray, tools: Resources
    ) -> dict[tuple[str, int], Replacements]:
        lexicon, affinities = tools.index.lexicon, self.compute_affinities(words, vectors)
        misfits = np.quantile(affinities, _BEST_QUANTILE, axis=1, keepdims=True) - affinities
        groups: dict[tuple[str, int], list[int]] = defaultdict(list)
        for row, word in enumerate(words):
            for tag, frequency in get_possible_tags(word, lexicon).items():
                if frequency >= COMMON_TAG_FREQUENCY:
                    groups[tag, get_polarity(word, lexicon)].append(row)
        return {
            key: Replacements(tuple(words[row] for row in rows), vectors[rows], misfits[rows])
            for key, rows in groups.items()
        }
