"""Character-level sources."""

import string
from collections.abc import Iterable
from dataclasses import dataclass

from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource

_HOMOGLYPHS = dict(zip(string.ascii_lowercase, "аЬсԁеƒɡһіјκ1мոорԛгѕτսνԝхуᴢ", strict=True))


@dataclass(frozen=True)
class DeepWordBugTypos(CandidateSource):
    """One random transposition, substitution, deletion and insertion of a letter."""

    def words(self, context: Context, word: str) -> Iterable[str]:
        if len(word) < 2:
            return
        randrange, letter = context.random.randrange, context.random.choice(string.ascii_lowercase)
        yield _transpose(word, randrange(len(word) - 1))
        yield _splice(word, randrange(len(word)), 1, letter)
        yield _splice(word, randrange(len(word)), 1, "")
        yield _splice(word, randrange(len(word)), 0, letter)


@dataclass(frozen=True)
class TextBuggerTypos(CandidateSource):
    """A space, a deletion and a transposition inside the word, and a homoglyph for each letter."""

    def words(self, context: Context, word: str) -> Iterable[str]:
        randrange = context.random.randrange
        if len(word) > 2:
            yield _splice(word, randrange(1, len(word) - 1), 0, " ")
            yield _splice(word, randrange(1, len(word) - 1), 1, "")
        if len(word) > 3:
            yield _transpose(word, randrange(1, len(word) - 2))
        for index, letter in enumerate(word):
            yield _splice(word, index, 1, _HOMOGLYPHS.get(letter, letter))


def _splice(word: str, index: int, removed_count: int, inserted: str) -> str:
    return word[:index] + inserted + word[index + removed_count :]


def _transpose(word: str, index: int) -> str:
    return _splice(word, index, 2, word[index + 1] + word[index])
