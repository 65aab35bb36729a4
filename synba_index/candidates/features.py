"""The features of swaps that do not depend on the sentence, as columns with a row per swap."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from synba_index.index.lexicon import Lexicon, compute_polarity
from synba_index.index.lookup import CandidateIndex
from synba_index.index.schema import LOOSE_RANK

type Columns = dict[str, np.ndarray]

# What the paraphrase table says of a replacement, in the text's domains.
TABLE_FEATURES = np.dtype(
    [
        ("rating", "f4"),  # the general rating, from 0 to 1
        ("votes", "f4"),  # the square root of the fraction of CoInCo's annotators who proposed it
        ("domain_rating", "f4"),  # the ratings in the text's domains, weighted by the domains
        ("domain_weight", "f4"),  # the weight of the domains that have an entry for the phrase
        ("domain_veto", "f4"),  # the weight of those that do not list this replacement
        ("other_domain_rating", "f4"),  # the best rating in any domain
        ("has_context", "f4"),  # whether the pattern also matches words around the edit
    ]
)
# The Zipf value of a word that the lexicon lacks.
_UNKNOWN_ZIPF = 2.5


class _Phrase(NamedTuple):
    # A phrase is represented by its rarest word.
    rarest_word: str
    zipf: float
    polarity: int
    has_space: bool
    has_apostrophe: bool
    is_function_word: bool


class PhraseColumns(NamedTuple):
    """The fields of `_Phrase`, for many phrases."""

    rarest_words: list[str]
    zipf: np.ndarray
    polarity: np.ndarray
    has_space: np.ndarray
    has_apostrophe: np.ndarray
    is_function_word: np.ndarray


def describe_phrases(lexicon: Lexicon, phrases: Sequence[str]) -> PhraseColumns:
    words, *columns = zip(*[_describe_phrase(lexicon, phrase) for phrase in phrases], strict=True)
    return PhraseColumns(list(words), *map(np.array, columns))


def get_thesaurus_features(
    old: PhraseColumns, new: PhraseColumns, tags: np.ndarray, swaps: np.ndarray, table: np.ndarray
) -> Columns:
    """A row of `swaps` (SWAP records) or of `table` is all zero where it does not list the swap."""
    in_thesaurus, general = swaps["share"] > 0, 1 - table["domain_weight"]
    thesaurus_rating = swaps["rating"] / 9
    best_general = np.maximum(thesaurus_rating, table["rating"])
    best_rating = np.maximum(
        table["domain_rating"] + general * best_general, table["rating"] * table["has_context"]
    )
    return {
        "in_thesaurus": in_thesaurus,
        "thesaurus_rated": swaps["rating"] > 0,
        "thesaurus_rating": thesaurus_rating * general,
        "first_sense": swaps["sense"] == 1,
        "later_sense": swaps["sense"] > 1,
        "loose": swaps["rank"] >= LOOSE_RANK,
        "reciprocal": swaps["returned"] > 0,
        "siblings": np.log1p(swaps["siblings"], dtype=float),
        "wordnet": swaps["wordnet"] / 255,
        "table_rated": table["rating"] > 0,
        **{name: table[name] for name in TABLE_FEATURES.names or ()},
        "best_rating": best_rating,
        "unrated": (best_rating == 0) & (table["other_domain_rating"] == 0),
        "unlisted": ~in_thesaurus
        & (table["rating"] + table["votes"] + table["other_domain_rating"] == 0),
        "zipf": np.minimum(new.zipf, 5.5),
        "zipf_drop": np.clip(old.zipf - new.zipf, 0, 3),
        "polar": old.polarity != 0,
        "polarity_change": new.polarity != old.polarity,
        "old_is_phrase": old.has_space,
        "new_is_phrase": new.has_space,
        "function_word": old.is_function_word,
        "contraction": old.has_apostrophe != new.has_apostrophe,
        "common_word": np.maximum(old.zipf - 4.5, 0) * ~old.is_function_word,
        **{
            name: np.strings.startswith(tags, prefix)
            for name, prefix in (("noun", "N"), ("verb", "V"), ("adverb", "R"))
        },
    }


def get_embedding_features(
    index: CandidateIndex, old: PhraseColumns, new: PhraseColumns, swaps: np.ndarray
) -> Columns:
    cosines = index.similarity_batch(old.rarest_words, new.rarest_words)
    return {
        "cosine": np.nan_to_num(cosines),
        "no_vector": np.isnan(cosines),
        "plain_cosine": swaps["plain_cosine"] / 100,
        # Counter-fitting pulled PPDB's paraphrases together, so their cosine says less.
        "paraphrase": swaps["paraphrase"] > 0,
    }


@lru_cache(maxsize=100_000)
def _describe_phrase(lexicon: Lexicon, phrase: str) -> _Phrase:
    zipfs, polarities = _get_word_columns(lexicon)
    words = phrase.replace(",", "").replace("-", " ").split() or [phrase]
    word_ids = [lexicon.ids.get(word, lexicon.ids.get(word.partition("'")[0])) for word in words]
    word_zipfs = [_UNKNOWN_ZIPF if word_id is None else zipfs[word_id] for word_id in word_ids]
    polarity = sum([polarities[lexicon.ids[word]] for word in words if word in lexicon.ids])
    zipf = min(word_zipfs)
    return _Phrase(
        words[word_zipfs.index(zipf)], zipf, (polarity > 0) - (polarity < 0), " " in phrase,
        "'" in phrase, all(word in lexicon.stop_words or "'" in word for word in phrase.split(" ")),
    )  # fmt: skip


@lru_cache(maxsize=2)
def _get_word_columns(lexicon: Lexicon) -> tuple[list[float], list[int]]:
    """Each word's Zipf frequency and polarity."""
    attributes = lexicon.word_attributes
    return (attributes["zipf"] / 10).tolist(), compute_polarity(attributes).tolist()
