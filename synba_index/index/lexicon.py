"""The index's lexical tables: relations, inflections, frequency and polarity."""

from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from synba_index.errors import SynbaError
from synba_index.index.schema import ANY_POS, PARTS_OF_SPEECH, Link, Table, Trait
from synba_index.index.storage import Arrays, unpack_lines
from synba_index.text.closed_classes import FUNCTION_WORDS, NUMBER_WORDS

LEXICON_ARRAYS = (
    "words", "word_facts", "links", "bases", "forms", "stop_words", "phrases",
    "tagger_features", "tagger_weights", "tagger_tags", "tagger_known_words",
)  # fmt: skip
# In tenths, on VADER's scale of -4 to 4.
_MIN_POLAR_VALENCE = 10


class Relations(TypedDict):
    synonyms: list[str]
    hypernyms: list[str]
    hyponyms: list[str]
    antonyms: list[str]


def compute_polarity(attributes: np.ndarray) -> np.ndarray:
    """1, -1 or 0 for each word: its opinion lexicon entry, else the sign of a strong valence."""
    listed = (attributes["traits"] & Trait.POSITIVE > 0).astype(int) - (
        attributes["traits"] & Trait.NEGATIVE > 0
    )
    rated = np.sign(attributes["valence"]) * (np.abs(attributes["valence"]) >= _MIN_POLAR_VALENCE)
    return np.asarray(np.where(listed, listed, rated))


class Lexicon:
    """Words with their relations, inflections, frequency and polarity."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = {name: arrays[name] for name in LEXICON_ARRAYS}
        self.word_attributes = arrays["word_facts"]
        self.links = Table(arrays["links"], len(self.word_attributes))
        self.bases = Table(arrays["bases"], len(self.word_attributes))
        self.forms = Table(arrays["forms"], len(self.word_attributes))

    @cached_property
    def words(self) -> list[str]:
        return unpack_lines(self.arrays["words"])

    @cached_property
    def ids(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def stop_words(self) -> frozenset[str]:
        return frozenset(unpack_lines(self.arrays["stop_words"]))

    @cached_property
    def closed_class_words(self) -> frozenset[str]:
        return self.stop_words | FUNCTION_WORDS | NUMBER_WORDS

    @cached_property
    def phrases(self) -> frozenset[str]:
        return frozenset(unpack_lines(self.arrays["phrases"]))

    def find_vector_rows(self, vocabulary: list[str]) -> np.ndarray:
        """The index in `vocabulary` of each lexicon word, or -1."""
        rows = {word: row for row, word in enumerate(vocabulary)}
        return np.array([rows.get(word, -1) for word in self.words])

    def relations(self, word: str, pos: str | None = None) -> Relations:
        if pos is not None and pos not in PARTS_OF_SPEECH:
            raise SynbaError(f"Unknown part of speech {pos!r}. Use: {', '.join(PARTS_OF_SPEECH)}.")
        requested_pos = None if pos is None else PARTS_OF_SPEECH.index(pos)
        word = word.lower()
        related_words: tuple[list[str], ...] = ([], [], [], [])
        if (word_id := self.ids.get(word)) is not None:
            targets, offsets = self._relation_targets
            for _, lemma, lemma_pos in self.bases.get_records(word_id):
                if requested_pos is None or lemma_pos in (requested_pos, ANY_POS):
                    first_group = _get_group_index(lemma, lemma_pos, 0)
                    for kind, words in enumerate(related_words, first_group):
                        words += targets[offsets[kind] : offsets[kind + 1]]
        synonyms, hypernyms, hyponyms, antonyms = [
            [other for other in dict.fromkeys(words) if other != word] if words else words
            for words in related_words
        ]
        return {
            "synonyms": synonyms,
            "hypernyms": hypernyms,
            "hyponyms": hyponyms,
            "antonyms": antonyms,
        }

    @cached_property
    def _relation_targets(self) -> tuple[list[str], memoryview]:
        """The four relations' targets in `_get_group_index` order, and each group's offset."""
        links = self.links.select("kind", range(Link.ANTONYM + 1))
        groups = _get_group_index(links["word"], links["pos"], links["kind"])
        order: np.ndarray = np.argsort(groups, kind="stable")
        target_ids: np.ndarray = links["target"].take(order)
        targets = np.array(self.words, dtype=object).take(target_ids)
        sizes = np.bincount(groups + 1, minlength=_get_group_index(len(self.words), 0, 1))
        return targets.tolist(), np.cumsum(sizes, dtype=np.int32).data


def _get_group_index(lemma: Any, pos: Any, kind: Any) -> Any:
    return (lemma * (ANY_POS + 1) + pos) * 4 + kind
