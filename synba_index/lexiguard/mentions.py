"""Finds where a review refers to its product."""

from collections import Counter
from typing import NamedTuple

from synba_index.engine.context import Context
from synba_index.index.inflection import get_possible_tags
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.noun_phrases import (
    COMMON_TAG_FREQUENCY,
    DEMONSTRATIVES,
    NounPhrase,
    find_noun_phrases,
)
from synba_index.lexiguard.word_classes import (
    PLACEHOLDER_NOUNS,
    VAGUE_NOUNS,
    get_polarity,
    is_protected,
)

# The tags after which "this" or "these" is a pronoun.
_PRONOUN_FOLLOWER_TAGS = ("VBZ", "VBP", "VBD", "VB", "MD", "IN", "TO", "CC", "RB", "PRP", "WRB")
_PRONOUNS = frozenset("it it's its they them this these".split())
_OBJECT_VERB_TAGS = ("VBD", "VBP", "VB")


class Mention(NamedTuple):
    """The words that the new product's name replaces."""

    position: int
    length: int
    is_plural: bool
    # Precedes the name, for a pronoun: "it" becomes "this lamp".
    prefix: str = ""

    @property
    def positions(self) -> range:
        return range(self.position, self.position + self.length)


class Subject(NamedTuple):
    mentions: list[Mention]
    # Empty if the review only says "this item" or "it".
    name: str


def find_subject(context: Context, generator: Generator) -> Subject:
    """The product of the last field. It has no mentions if it is unclear which words name it."""
    return context.get_state(generator, lambda: _find_subject(context, generator))


def _find_subject(context: Context, generator: Generator) -> Subject:
    document, lexicon = context.document, context.tools.index.lexicon
    phrases = [
        phrase
        for phrase in find_noun_phrases(document, context.tags, lexicon)
        if document.words[phrase.head].field == len(document.fields) - 1
        and not is_protected(document.words[phrase.head].lower, lexicon)
    ]
    counts = Counter(phrase.lemma for phrase in phrases)
    ratings = [_rate_as_subject(context, generator, p, counts[p.lemma]) for p in phrases]
    if not any(ratings):
        return Subject(_find_unnamed_mentions(context, generator, phrases), "")
    lemma = phrases[ratings.index(max(ratings))].lemma
    mentions = [
        _create_mention(context, generator, phrase)
        for phrase, rating in zip(phrases, ratings, strict=True)
        if phrase.lemma == lemma or (rating and phrase.is_demonstrative)
    ]
    first = next(phrase for phrase in phrases if phrase.lemma == lemma)
    position, length, *_ = _create_mention(context, generator, first)
    return Subject(mentions, document.get_excerpt(document.get_span(position, length)).lower())


def _rate_as_subject(context: Context, generator: Generator, phrase: NounPhrase, count: int) -> int:
    """The evidence that the review is about this noun: 0 for none, and at most 3."""
    word, lexicon = context.document.words[phrase.head].lower, context.tools.index.lexicon
    if word in generator.product_nouns:
        if phrase.is_demonstrative or phrase.is_predicate:
            return 3
        return int(count > 1 or _opens_review(context, phrase))
    if phrase.lemma in VAGUE_NOUNS or generator.is_neutral(word) or get_polarity(word, lexicon):
        return 0
    if phrase.is_predicate and generator.is_specific(word):
        return 2
    # In "this fit well", the word is no noun.
    is_verb = get_possible_tags(word, lexicon).get("VB", 0) > 255 - COMMON_TAG_FREQUENCY
    return 2 if phrase.is_demonstrative and not is_verb else 0


def _opens_review(context: Context, phrase: NounPhrase) -> bool:
    """Later nouns, and those after a pronoun, are more often parts or other products."""
    document = context.document
    field = document.words[phrase.head].field
    earlier = [p for p in range(phrase.start) if document.words[p].field == field]
    return not any(
        document.sentence_spans[position] != document.sentence_spans[phrase.head]
        or document.words[position].lower in _PRONOUNS
        for position in earlier
    )


def _find_unnamed_mentions(
    context: Context, generator: Generator, phrases: list[NounPhrase]
) -> list[Mention]:
    """Empty if a noun may name the product after all, since that name would stay."""
    nouns = Counter(
        phrase.lemma
        for phrase in phrases
        if phrase.lemma not in PLACEHOLDER_NOUNS and not generator.is_neutral(phrase.lemma)
    )
    if any(count > 1 for count in nouns.values()) or any(
        phrase.lemma in nouns
        and (
            phrase.is_demonstrative
            or phrase.is_predicate
            or phrase.lemma in generator.product_nouns
        )
        for phrase in phrases
    ):
        return []
    placeholders = [
        _create_mention(context, generator, phrase)
        for phrase in phrases
        if phrase.lemma in PLACEHOLDER_NOUNS
        and (phrase.is_demonstrative or phrase.is_predicate or _is_the_product(phrase))
    ]
    return placeholders or _find_pronoun(context)


def _is_the_product(phrase: NounPhrase) -> bool:
    """Excludes "the best thing about it", but not "the thing" that opens a review."""
    return not phrase.is_plural and (phrase.lemma != "thing" or phrase.head == 1)


def _create_mention(context: Context, generator: Generator, phrase: NounPhrase) -> Mention:
    """A compound's modifiers go with the head, unless they would describe any product."""
    document, lexicon, start = context.document, context.tools.index.lexicon, phrase.head
    while start and document.is_contiguous(start - 1, 2):
        word = document.words[start - 1].lower
        is_compound = f"{word} {phrase.lemma}" in lexicon.phrases
        is_noun = start > phrase.start or context.tags[start - 1].startswith("NN")
        if is_protected(word, lexicon) or get_polarity(word, lexicon):
            break
        if not is_compound and (not is_noun or generator.is_neutral(word)):
            break
        start -= 1
    return Mention(start, phrase.head + 1 - start, phrase.is_plural)


def _find_pronoun(context: Context) -> list[Mention]:
    """The first pronoun for the product, since the later ones can refer to it."""
    document, tags = context.document, context.tags
    for position, word in enumerate(document.words):
        if word.field != len(document.fields) - 1:
            continue
        has_follower = document.is_contiguous(position, 2)
        if word.lower in DEMONSTRATIVES:
            if not has_follower or tags[position + 1].startswith(_PRONOUN_FOLLOWER_TAGS):
                return [Mention(position, 1, word.lower == "these", f"{word.lower} ")]
        elif word.lower == "it":
            is_object = position > 0 and tags[position - 1] in _OBJECT_VERB_TAGS
            if position == 0 or (is_object and not _follows_noun(context, position)):
                return [Mention(position, 1, False, "this ")]
    return []


def _follows_noun(context: Context, position: int) -> bool:
    """Whether "it" could stand for an earlier noun."""
    lexicon = context.tools.index.lexicon
    return any(
        tag.startswith("NN") and not is_protected(word.lower, lexicon)
        for word, tag in zip(context.document.words[:position], context.tags, strict=False)
    )
