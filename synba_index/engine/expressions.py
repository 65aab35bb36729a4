"""Finds the lexicon's fixed phrases in a text, in any inflection."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from synba_index.index.inflection import get_lemmas
from synba_index.index.lexicon import Lexicon
from synba_index.text.document import Document

_MAX_PHRASE_LENGTH = 4


def find_lexicon_phrases(document: Document, lexicon: Lexicon) -> Iterator[range]:
    words = document.normalized_words
    lemmas = [get_lemmas(word, lexicon) for word in words]
    for start, (word, next_lemmas) in enumerate(zip(words, lemmas[1:], strict=False)):
        if _get_second_words(word, lexicon).isdisjoint(next_lemmas):
            continue
        for last in range(start + 1, start + _MAX_PHRASE_LENGTH):
            if not document.get_neighbour(start, last - start):
                break
            if document.get_preceding_text(last).strip(" -"):
                break
            if not lexicon.phrases.isdisjoint(map(" ".join, product(*lemmas[start : last + 1]))):
                yield range(start, last + 1)


@lru_cache(maxsize=50_000)
def _get_second_words(word: str, lexicon: Lexicon) -> set[str]:
    """The words that follow a lemma of `word` at the start of a phrase."""
    table = _index_second_words(lexicon)
    return {second for lemma in get_lemmas(word, lexicon) for second in table.get(lemma, ())}


@lru_cache(maxsize=2)
def _index_second_words(lexicon: Lexicon) -> dict[str, list[str]]:
    table: dict[str, list[str]] = defaultdict(list)
    for phrase in lexicon.phrases:
        first, *others = phrase.split(" ", 2)
        table[first] += others[:1]
    return table
