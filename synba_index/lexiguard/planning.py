"""Chooses the products that a review can move to, and the words that each move must change."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from synba_index.constraints.phrases import NoFixedPhrases
from synba_index.engine.context import Context
from synba_index.engine.scheduler import Step, ask
from synba_index.index.inflection import get_possible_tags
from synba_index.index.schema import TAGS
from synba_index.lexiguard.affinity import AffinityTable
from synba_index.lexiguard.directory import Product
from synba_index.lexiguard.generator import COMMON_WORD_COUNT, Generator
from synba_index.lexiguard.mentions import Subject, find_subject
from synba_index.lexiguard.noun_phrases import find_noun_phrases
from synba_index.lexiguard.word_classes import (
    get_polarity,
    is_protected,
    is_replaceable,
    may_name_person,
)
from synba_index.text.variant import Candidate

# A word's misfit is the affinity that it loses in a move. From this one, it must be replaced.
_MIN_TIED_MISFIT = 1.5
# A move is dropped if a word that cannot be replaced has this misfit.
_MAX_KEPT_MISFIT = 2.2
# Only a word that is bound to the old product is replaced: it has this log ratio of the old
# attribute to the new one, or, unless it is a sentiment word, this cosine with the old name.
_MIN_BOUND_LOG_RATIO = 1.5
_MIN_BOUND_COSINE = 0.45
# A move's plausibility estimates the log-odds that its rewrite is coherent. The weights were set on
# model-labelled rewrites of development rows: see docs/lexiguard.md.
MIN_PLAUSIBILITY = 0.9
_INTERCEPT = 3.5
_NAME_COSINE_WEIGHT = 4.0
_TEXT_COSINE_WEIGHT = 4.5
_SPECIFICITY_WEIGHT = 1.3
_FAMILIARITY_WEIGHT = 0.3
_SLOT_WEIGHT = 0.4
# Closer names gain nothing more.
_MAX_NAME_COSINE = 0.55
# The standard deviation of a typical review's cosines with the products.
_TYPICAL_COSINE_SPREAD = 0.065
_NO_FIXED_PHRASES = NoFixedPhrases()


class Slot(NamedTuple):
    """A word that is tied to the old product. All its occurrences get the same replacement."""

    word: str
    tag: str
    vector: np.ndarray
    # A noun's include the modifiers of its compound.
    occurrences: tuple[range, ...]


@dataclass(frozen=True, eq=False)
class Move:
    # An index of the generator's products.
    product: int
    name: str
    mention_swaps: tuple[Candidate, ...]
    slots: tuple[Slot, ...]
    plausibility: float


class Plan(NamedTuple):
    # The old product. For a review that names none, the one that its words go with best.
    source_name: str
    source_attributes: frozenset[int]
    # Best first.
    moves: list[Move]

    def find_move(self, swaps: tuple[Candidate, ...]) -> Move | None:
        """The move whose product these swaps write at every mention."""
        keys = {swap.key for swap in swaps}
        return next(
            (move for move in self.moves if all(swap.key in keys for swap in move.mention_swaps)),
            None,
        )


def create_plan(context: Context, generator: Generator, table: AffinityTable) -> Step[Plan]:
    subject = find_subject(context, generator)
    mention_positions = {p for mention in subject.mentions for p in mention.positions}
    if not subject.mentions or not mention_positions.issubset(context.positions):
        return Plan("", frozenset(), [])
    positions = _find_content_positions(context, mention_positions)
    words, name_words = list(positions), subject.name.split()
    unnamed = context.original.with_swaps(*_create_mention_swaps(context, subject, "item", "items"))
    texts = [unnamed.fields[-1], subject.name or "item", *words]
    embeddings = np.stack((yield from ask("candidates", context.tools.encoder.embed, texts)))
    name_vector, vectors = embeddings[1], embeddings[2:]
    text_cosines = table.vectors @ embeddings[0]

    source = int(generator.score_attributes([*words, *name_words]).argmax())
    sources, affinities = {source}, table.compute_affinities(words, vectors)
    if source_name := subject.name:
        if generator.is_specific(name_words[-1]):
            sources.add(int(generator.score_attributes(name_words).argmax()))
        old_affinities = table.compute_named_affinities(
            words, vectors, name_vector[None], np.array([source])
        )
    else:
        best = int((affinities.sum(axis=0) + _TEXT_COSINE_WEIGHT * text_cosines).argmax())
        source_name, name_vector = generator.products[best].name, table.vectors[best]
        old_affinities = affinities[:, [best]]

    misfits = old_affinities - affinities
    is_bound = _find_bound_words(context, generator, words, vectors @ name_vector, source)
    is_tied = is_bound[:, table.attributes] & (misfits >= _MIN_TIED_MISFIT)
    plausibilities = _estimate_plausibilities(table, name_vector, text_cosines)

    slots, moves = _create_slots(context, generator, positions, vectors), []
    text_words = {word.lower for word in context.document.words}
    for index in np.flatnonzero(~np.isin(table.attributes, list(sources))).tolist():
        product = generator.products[index]
        tied = _select_slots(slots, set(compress(words, is_tied[:, index])), positions)
        plausibility = float(plausibilities[index]) - _SLOT_WEIGHT * len(tied)
        if plausibility < MIN_PLAUSIBILITY or _is_named(product, text_words):
            continue
        replaced = {position for slot in tied for span in slot.occurrences for position in span}
        misfit_words = compress(words, misfits[:, index] > _MAX_KEPT_MISFIT)
        swaps = _create_mention_swaps(context, subject, product.singular, product.plural)
        if swaps and all(replaced.issuperset(positions[word]) for word in misfit_words):
            moves.append(Move(index, product.name, swaps, tied, plausibility))
    moves.sort(key=lambda move: -move.plausibility)
    return Plan(source_name, frozenset(sources), moves)


def _find_bound_words(
    context: Context, generator: Generator, words: list[str], name_cosines: np.ndarray, source: int
) -> np.ndarray:
    """(word, attribute): whether the word belongs to the old product and not to the attribute."""
    log_probs = generator.get_log_probs(words)
    is_plain = np.array([not get_polarity(w, context.tools.index.lexicon) for w in words], bool)
    is_neutral = np.array([generator.is_neutral(word) for word in words], bool)
    is_related = is_plain & (name_cosines >= _MIN_BOUND_COSINE)
    is_foreign = log_probs[:, [source]] - log_probs >= _MIN_BOUND_LOG_RATIO
    return np.asarray((is_foreign | is_related[:, None]) & ~is_neutral[:, None])


def _estimate_plausibilities(
    table: AffinityTable, name_vector: np.ndarray, text_cosines: np.ndarray
) -> np.ndarray:
    """By product. A generic review suits any product, and a specific one only similar products."""
    specificity = text_cosines.std() / _TYPICAL_COSINE_SPREAD
    name_gaps = np.maximum(_MAX_NAME_COSINE - table.vectors @ name_vector, 0)
    text_gaps = text_cosines.max() - text_cosines
    distances = _NAME_COSINE_WEIGHT * name_gaps + _TEXT_COSINE_WEIGHT * text_gaps
    return np.asarray(
        _INTERCEPT
        + _FAMILIARITY_WEIGHT * table.familiarities
        - _SPECIFICITY_WEIGHT * specificity
        - distances * specificity**2
    )


def _is_named(product: Product, words: set[str]) -> bool:
    """A review that says "bag" does not move to a bag or to a "diaper bag"."""
    return not words.isdisjoint(f"{product.singular or ''} {product.plural or ''}".split())


def _find_content_positions(context: Context, excluded: set[int]) -> dict[str, list[int]]:
    document, lexicon = context.document, context.tools.index.lexicon
    positions: dict[str, list[int]] = defaultdict(list)
    for position, word in enumerate(document.words):
        is_content = word.lower not in lexicon.closed_class_words and len(word.text) > 1
        is_in_text = word.field == len(document.fields) - 1 and position not in excluded
        if is_content and is_in_text and word.text.replace("-", "").isalpha():
            positions[word.lower].append(position)
    return dict(positions)


def _create_mention_swaps(
    context: Context, subject: Subject, singular: str | None, plural: str | None
) -> tuple[Candidate, ...]:
    """Empty if the product lacks a form that a mention needs."""
    swaps = []
    for mention in subject.mentions:
        if (name := plural if mention.is_plural else singular) is None:
            return ()
        replacement = context.match_case(mention.position, mention.prefix + name)
        swaps.append(Candidate(mention.position, replacement, length=mention.length))
    return tuple(swaps)


def _create_slots(
    context: Context, generator: Generator, positions: dict[str, list[int]], vectors: np.ndarray
) -> list[Slot]:
    """A slot for each word that may be replaced."""
    document, lexicon = context.document, context.tools.index.lexicon
    editable = {
        p for group in positions.values() for p in group if _is_movable(context, generator, p)
    }
    compounds = {
        phrase.head: phrase
        for phrase in find_noun_phrases(document, context.tags, lexicon)
        if editable.issuperset(phrase.positions)
        and not any(get_polarity(document.words[p].lower, lexicon) for p in phrase.positions[:-1])
    }
    slots = []
    for (word, group), vector in zip(positions.items(), vectors, strict=True):
        if not editable.issuperset(group):
            continue
        if phrase := compounds.get(group[0]):
            tag = "NNS" if phrase.is_plural else "NN"
        else:
            tag = context.tags[group[0]].rstrip("?")
            if tag not in (frequencies := get_possible_tags(word, lexicon)):
                tag = max(frequencies, key=frequencies.__getitem__, default="")
        if tag in TAGS and not tag.startswith("RB"):
            occurrences = (
                compounds[p].positions if p in compounds else range(p, p + 1) for p in group
            )
            slots.append(Slot(word, tag, vector, tuple(occurrences)))
    return slots


def _is_movable(context: Context, generator: Generator, position: int) -> bool:
    word, lexicon = context.document.words[position].lower, context.tools.index.lexicon
    if position not in context.positions or is_protected(word, lexicon):
        return False
    # A role that the corpus often names, such as "author", goes with the product.
    is_common = generator.word_counts.get(word, 0) >= COMMON_WORD_COUNT
    return word in generator.product_nouns or (
        is_replaceable(word, lexicon)
        and (is_common or not may_name_person(word, lexicon))
        and _NO_FIXED_PHRASES.editable(context, position)
    )


def _select_slots(
    slots: list[Slot], tied_words: set[str], positions: dict[str, list[int]]
) -> tuple[Slot, ...]:
    """The tied slots, except a modifier that goes with its compound."""
    tied = [slot for slot in slots if slot.word in tied_words]
    modifiers = {p for slot in tied for occurrence in slot.occurrences for p in occurrence[:-1]}
    return tuple(slot for slot in tied if modifiers.isdisjoint(positions[slot.word]))
