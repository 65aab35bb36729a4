"""Finds noun phrases, and how each one refers to the subject of a review."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from synba_index.index.inflection import get_lemmas, get_possible_tags
from synba_index.index.lexicon import Lexicon
from synba_index.text.document import Document

DEMONSTRATIVES = ("this", "these")
_DETERMINERS = frozenset("a an the this these my our your his her their another".split())
_MODIFIER_TAGS = ("JJ", "RB", "VBN", "VBG", "CD")
_MAX_MODIFIER_COUNT = 3
_PREDICATE_OPENINGS = (
    "this is",
    "this was",
    "it is",
    "it was",
    "it's",
    "its",
    "this to be",
    "this",
)
# A tag is common for a word from this relative frequency, which ranges from 0 to 255.
COMMON_TAG_FREQUENCY = 60


class NounPhrase(NamedTuple):
    """Consecutive nouns. The last one is the head."""

    start: int
    head: int
    # The head's singular.
    lemma: str
    is_plural: bool
    # Empty if there is none.
    determiner: str
    # As in "this is a fine lamp".
    is_predicate: bool

    @property
    def positions(self) -> range:
        return range(self.start, self.head + 1)

    @property
    def is_demonstrative(self) -> bool:
        return self.determiner == DEMONSTRATIVES[self.is_plural]


def find_noun_phrases(
    document: Document, tags: Sequence[str], lexicon: Lexicon
) -> Iterator[NounPhrase]:
    words, start = document.words, 0
    while start < len(words):
        determiner_position = _find_determiner(document, tags, start)
        determiner = "" if determiner_position is None else words[determiner_position].lower
        if not _is_noun(document, tags, start, determiner, lexicon):
            start += 1
            continue
        head = start
        while _continues_phrase(document, tags, head, determiner, lexicon):
            head += 1
        is_plural = _is_plural(words[head].lower, lexicon)
        lemma = _get_singular(words[head].lower, lexicon) if is_plural else words[head].lower
        end = determiner_position or 0
        opening = " ".join(["", *(word.normalized for word in words[max(end - 3, 0) : end])])
        is_predicate = determiner in ("a", "an", "the") and any(
            opening.endswith(f" {phrase}") for phrase in _PREDICATE_OPENINGS
        )
        yield NounPhrase(start, head, lemma, is_plural, determiner, is_predicate)
        start = head + 1


def _find_determiner(document: Document, tags: Sequence[str], position: int) -> int | None:
    for previous in range(position - 1, max(position - _MAX_MODIFIER_COUNT - 2, -1), -1):
        if not document.is_contiguous(previous, 2):
            break
        if document.words[previous].lower in _DETERMINERS:
            return previous
        if not tags[previous].startswith(_MODIFIER_TAGS):
            break
    return None


def _is_noun(
    document: Document, tags: Sequence[str], position: int, determiner: str, lexicon: Lexicon
) -> bool:
    """The lexicon corrects the tagger, which often errs on product names in lower case."""
    word = document.words[position].lower
    if word in lexicon.closed_class_words or not word[0].isalpha() or "'" in word or "’" in word:
        return False
    frequencies = get_possible_tags(word, lexicon)
    if not frequencies:
        return tags[position].startswith("NN") or bool(determiner)
    noun_frequency = max(frequencies.get("NN", 0), frequencies.get("NNS", 0))
    if noun_frequency < frequencies.get("JJ", 0) or (determiner == "this" and "VBZ" in frequencies):
        return False
    follows_determiner = bool(determiner) and document.words[position - 1].lower == determiner
    return noun_frequency > 0 and (
        tags[position].startswith("NN")
        or (follows_determiner and not tags[position].startswith(("VBN", "VBD", "JJS")))
    )


def _continues_phrase(
    document: Document, tags: Sequence[str], head: int, determiner: str, lexicon: Lexicon
) -> bool:
    if not document.is_contiguous(head, 2) or _is_plural(document.words[head].lower, lexicon):
        return False
    if not _is_noun(document, tags, head + 1, "", lexicon):
        return False
    word = document.words[head + 1].lower
    frequencies = get_possible_tags(word, lexicon)
    if not _is_plural(word, lexicon):
        return not frequencies or frequencies.get("NN", 0) > 1
    # "The lamp works" and "the lamp shades are" differ in what follows.
    precedes_verb = head + 2 < len(tags) and tags[head + 2] in ("VBP", "VBD", "MD")
    return determiner not in ("this", "a", "an") and (
        determiner == "these" or precedes_verb or frequencies.get("VBZ", 0) < COMMON_TAG_FREQUENCY
    )


def _is_plural(word: str, lexicon: Lexicon) -> bool:
    frequencies = get_possible_tags(word, lexicon)
    return frequencies.get("NNS", 0) > frequencies.get("NN", 0) or (
        word.endswith("s") and not frequencies
    )


def _get_singular(word: str, lexicon: Lexicon) -> str:
    lemmas = get_lemmas(word, lexicon) - {word}
    nouns = [lemma for lemma in lemmas if "NN" in get_possible_tags(lemma, lexicon)]
    return min(nouns, default=word.removesuffix("s"))
