"""Learns each attribute's products, and the words that go with each, from the training texts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from synba_index.engine.annotation import tag_document
from synba_index.engine.resources import Resources
from synba_index.index.inflection import get_possible_tags, inflect_phrase
from synba_index.index.lexicon import Lexicon
from synba_index.lexiguard.directory import Product
from synba_index.lexiguard.generator import COMMON_WORD_COUNT, Generator
from synba_index.lexiguard.noun_phrases import NounPhrase, find_noun_phrases
from synba_index.lexiguard.word_classes import (
    PLACEHOLDER_NOUNS,
    VAGUE_NOUNS,
    get_polarity,
    is_dictionary_word,
    is_protected,
)
from synba_index.lexiguard.word_classifier import WordClassifier
from synba_index.text.document import Document

# A product follows "this" or "these" this many times as often as the average noun does. Its parts
# and properties seldom do.
_MIN_SUBJECT_LIFT = 1.5
_MIN_TEXT_COUNT = 2
# From this many such texts, a noun needs only half the resemblance to other products.
_DECISIVE_SUBJECT_COUNT = 3
# An attribute with fewer products gets its most frequent specific nouns too.
_MIN_PRODUCT_COUNT = 2
# Bounds the cost of ranking the products for a text.
_MAX_PRODUCT_COUNT = 100
# A companion is this many times as frequent in a product's texts as in all.
_MIN_COMPANION_LIFT = 8.0


@dataclass
class _Usage:
    """The indices of the texts that use a noun or a compound."""

    texts: set[int] = field(default_factory=set)
    subject_texts: set[int] = field(default_factory=set)
    # Those in which it is no part of a longer compound.
    standalone_texts: set[int] = field(default_factory=set)
    singular_texts: set[int] = field(default_factory=set)
    plural: str | None = None


def find_products(
    documents: Sequence[Document],
    attributes: Sequence[int],
    generator: Generator,
    classifier: WordClassifier,
    tools: Resources,
) -> list[Product]:
    """`generator` supplies the word statistics; its own products are not read."""
    lexicon, usages = tools.index.lexicon, _count_usages(documents, tools)
    subject_nouns, sizes = _find_subject_nouns(usages, classifier), np.bincount(attributes)
    names_by_attribute: dict[int, list[str]] = defaultdict(list)
    for name, usage in sorted(usages.items(), key=lambda item: (-len(item[1].texts), item[0])):
        # Excludes "maker", which needs a modifier, and "kitchen", which mostly is one.
        word_count = generator.word_counts.get(name, 0)
        is_complete = 3 * len(usage.standalone_texts) >= max(len(usage.texts), word_count)
        is_frequent = len(usage.texts) >= _MIN_TEXT_COUNT
        if is_complete and is_frequent and _is_product_name(name, generator, lexicon):
            counts = np.bincount([attributes[index] for index in usage.texts], minlength=len(sizes))
            # The words' own probabilities break ties.
            probabilities = np.exp(generator.get_log_probs(name.split())).sum(axis=0)
            votes = counts * sizes.mean() / sizes + probabilities
            names_by_attribute[int(votes.argmax())].append(name)
    products = []
    for attribute, names in sorted(names_by_attribute.items()):
        subjects = [name for name in names if name.split(" ")[-1] in subject_nouns]
        if len(subjects) < _MIN_PRODUCT_COUNT:
            subjects = list(dict.fromkeys([*subjects, *names]))[:_MIN_PRODUCT_COUNT]
        for name in subjects[:_MAX_PRODUCT_COUNT]:
            usage = usages[name]
            # "Glasses" and "glass" are different things, so the rarer number needs evidence.
            has_singular = 4 * len(usage.singular_texts) >= len(usage.texts)
            plural = usage.plural or inflect_phrase(name, "NNS", lexicon)
            texts = [documents[index] for index in usage.texts]
            companions = _find_companions(texts, len(documents), generator)
            singular = name if has_singular else None
            products.append(
                Product(attribute, singular, plural, len(usage.subject_texts), companions)
            )
    return products


def _find_subject_nouns(usages: Mapping[str, _Usage], classifier: WordClassifier) -> set[str]:
    """The nouns that texts are about. The classifier extends the evidence to similar nouns."""
    nouns = sorted(usages.keys() & classifier.vectors.keys() - PLACEHOLDER_NOUNS)
    if not nouns:
        return set()
    subject_counts = np.array([len(usages[noun].subject_texts) for noun in nouns])
    totals = np.array([len(usages[noun].texts) for noun in nouns])
    estimate = classifier.fit(nouns, np.stack([subject_counts, totals - subject_counts], axis=1))
    mean_rate = (subject_counts.sum() + 1) / totals.sum()
    min_rate = _MIN_SUBJECT_LIFT * mean_rate
    min_predicted = np.where(subject_counts >= _DECISIVE_SUBJECT_COUNT, min_rate / 2, min_rate)
    is_subject = (estimate.smoothed[:, 0] >= min_rate) & (estimate.predicted[:, 0] >= min_predicted)
    return set(compress(nouns, is_subject))


def _count_usages(documents: Sequence[Document], tools: Resources) -> dict[str, _Usage]:
    usages: dict[str, _Usage] = defaultdict(_Usage)
    for index, document in enumerate(documents):
        tags = tag_document(document, tools.tagger)
        for phrase in find_noun_phrases(document, tags, tools.index.lexicon):
            for modifier in _iter_modifiers(document, phrase, tools.index.lexicon):
                usage = usages[modifier + phrase.lemma]
                usage.texts.add(index)
                if modifier or phrase.start == phrase.head:
                    usage.standalone_texts.add(index)
                if phrase.is_demonstrative:
                    usage.subject_texts.add(index)
                if phrase.is_plural:
                    usage.plural = modifier + document.words[phrase.head].lower
                else:
                    usage.singular_texts.add(index)
    return usages


def _iter_modifiers(document: Document, phrase: NounPhrase, lexicon: Lexicon) -> Iterator[str]:
    """The prefixes that make a name of the head: none, and the first word of a compound."""
    yield ""
    if phrase.head and document.is_contiguous(phrase.head - 1, 2):
        previous = document.words[phrase.head - 1].lower
        if phrase.head > phrase.start or f"{previous} {phrase.lemma}" in lexicon.phrases:
            yield f"{previous} "


def _is_product_name(name: str, generator: Generator, lexicon: Lexicon) -> bool:
    words = name.split(" ")
    for word in words:
        is_known = is_dictionary_word(word, lexicon) or (
            # Abbreviations such as "dvd". A brand is rarely both common and the head.
            word == name
            and word in lexicon.ids
            and not get_possible_tags(word, lexicon)
            and generator.word_counts.get(word, 0) >= 3 * COMMON_WORD_COUNT
        )
        if not is_known or is_protected(word, lexicon) or get_polarity(word, lexicon):
            return False
    return VAGUE_NOUNS.isdisjoint(words) and generator.is_specific(words[0])


def _find_companions(texts: Sequence[Document], total: int, generator: Generator) -> list[str]:
    counts = Counter(word for text in texts for word in {word.lower for word in text.words})
    return sorted(
        word
        for word, count in counts.items()
        if count >= _MIN_TEXT_COUNT
        and word in generator.word_counts
        and count / len(texts) >= _MIN_COMPANION_LIFT * generator.word_counts[word] / total
    )
