"""`CandidateIndex`: neighbours, similarities and relations of words."""

import os
from collections.abc import Iterable
from functools import cached_property
from importlib import resources
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synba_index.errors import IndexFileError, SynbaError
from synba_index.index.lexicon import LEXICON_ARRAYS, Lexicon, Relations
from synba_index.index.schema import Table
from synba_index.index.storage import Arrays, read_arrays, unpack_lines

COSINE_SCALE = 10_000
_VECTOR_ARRAYS = ("vocabulary", "vectors", "neighbour_ids", "neighbour_drops", "swaps")


class Neighbours(NamedTuple):
    """Arrays of shape (words, k). An unknown word's row holds -1 and NaN."""

    ids: np.ndarray
    cosines: np.ndarray


def get_shipped_index_path() -> Path:
    checkout = Path(__file__).parents[2] / "indexes" / "english.h5"
    if checkout.is_file():
        return checkout
    return Path(str(resources.files("synba_index") / "indexes" / "english.h5"))


def compute_scaled_cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Cosines of int8 vectors along the last axis, in ten-thousandths.

    Integer sums are exact, so every machine gets the same values and the same order.
    """

    def compute_dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("...i,...i", first, second, dtype=np.int32), dtype=np.float64)

    cosines = compute_dot(left, right) / np.sqrt(
        compute_dot(left, left) * compute_dot(right, right)
    )
    return np.asarray(np.rint(cosines * COSINE_SCALE), dtype=np.int16)


class CandidateIndex:
    """Precomputed replacement candidates. Look-ups ignore letter case."""

    def __init__(self, arrays: Arrays, metadata: dict[str, Any], path: Path | None = None) -> None:
        self.metadata = metadata
        self.path = path
        self.lexicon = Lexicon(arrays)
        self.swaps = Table(arrays["swaps"], len(self.lexicon.word_attributes))
        self.vocabulary = unpack_lines(arrays["vocabulary"])
        self._ids = dict(zip(self.vocabulary, range(len(self.vocabulary)), strict=True))
        self._vectors = arrays["vectors"]
        self._neighbour_ids = arrays["neighbour_ids"]
        # Stored as differences between consecutive neighbours, which compress better.
        deltas = arrays["neighbour_drops"].reshape(self._neighbour_ids.shape)
        self._cosines = COSINE_SCALE - np.cumsum(deltas, axis=1, dtype=np.int16)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> CandidateIndex:
        """The shipped index, or the one at `path`."""
        location = get_shipped_index_path() if path is None else Path(path).absolute()
        arrays, metadata = read_arrays(location)
        if missing := {*LEXICON_ARRAYS, *_VECTOR_ARRAYS} - arrays.keys():
            raise IndexFileError(f"{location} lacks {min(missing)}. Rerun synba-build-index.")
        return cls(arrays, metadata, None if path is None else location)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).load, (self.path,)

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __contains__(self, word: str) -> bool:
        return word.lower() in self._ids

    def word_id(self, word: str) -> int | None:
        """The word's position in `vocabulary`."""
        return self._ids.get(word.lower())

    def word_ids(self, words: Iterable[str]) -> np.ndarray:
        """Positions in `vocabulary`, with -1 for unknown words."""
        if isinstance(words, str):
            raise SynbaError(f"Pass a list of words, such as [{words!r}].")
        return np.fromiter(map(self._ids.get, map(str.lower, words), repeat(-1)), dtype=np.int64)

    def vector(self, word: str) -> np.ndarray | None:
        """The word's unit vector."""
        row = self.word_id(word)
        return None if row is None else self.unit_vectors[row].copy()

    @cached_property
    def unit_vectors(self) -> np.ndarray:
        """Float32, in the order of `vocabulary`."""
        vectors: np.ndarray = self._vectors.astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def neighbours(self, word: str, k: int = 10) -> list[tuple[str, float]]:
        """The k nearest words with their cosines, best first; none for an unknown word."""
        row = self._ids.get(word.lower())
        if row is None:
            return []
        if 0 <= k <= self._neighbour_ids.shape[1]:
            ids, cosines = self._neighbour_ids[row, :k], self._cosines[row, :k]
        else:
            ids, cosines = self._search_exhaustively(row, k)
        vocabulary = self.vocabulary
        return [
            (vocabulary[other], cosine / COSINE_SCALE)
            for other, cosine in zip(ids.tolist(), cosines.tolist(), strict=True)
        ]

    def neighbours_batch(self, words: Iterable[str], k: int = 10) -> Neighbours:
        """The stored neighbours of many words, as positions in `vocabulary`."""
        stored_count = self._neighbour_ids.shape[1]
        if not 0 <= k <= stored_count:
            raise SynbaError(f"k is {k}, but the index stores {stored_count} neighbours a word.")
        rows = self.word_ids(words)
        ids = self._neighbour_ids[rows, :k].astype(np.int32)
        cosines = self._cosines[rows, :k] / np.float32(COSINE_SCALE)
        ids[rows < 0], cosines[rows < 0] = -1, np.nan
        return Neighbours(ids, cosines)

    def similarity(self, first: str, second: str) -> float | None:
        """The cosine of two words, or None if either is unknown."""
        left, right = self._ids.get(first.lower()), self._ids.get(second.lower())
        if left is None or right is None:
            return None
        a, b = self._vectors[left].astype(np.float64), self._vectors[right].astype(np.float64)
        cosine: float = float(a.dot(b)) / float(a.dot(a) * b.dot(b)) ** 0.5
        return round(cosine * COSINE_SCALE) / COSINE_SCALE

    def similarity_batch(self, firsts: Iterable[str], seconds: Iterable[str]) -> np.ndarray:
        """The cosine of each pair, with NaN where a word is unknown."""
        left, right = self.word_ids(firsts), self.word_ids(seconds)
        if len(left) != len(right):
            raise SynbaError(
                f"The lists hold {len(left)} and {len(right)} words. Make their lengths equal."
            )
        cosines = compute_scaled_cosines(self._vectors[left], self._vectors[right]) / COSINE_SCALE
        return np.asarray(np.where((left < 0) | (right < 0), np.nan, cosines))

    def relations(self, word: str, pos: str | None = None) -> Relations:
        """WordNet's lemmas over all senses. `pos` is noun, verb, adjective or adverb."""
        return self.lexicon.relations(word, pos)

    def _search_exhaustively(self, row: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k < 0:
            raise SynbaError(f"k is {k}; it cannot be negative.")
        cosines = compute_scaled_cosines(self._vectors, self._vectors[row])
        order = np.argsort(-cosines, kind="stable")
        ids = order[order != row][:k]
        return ids, cosines[ids]
