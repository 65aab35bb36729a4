"""A document with some of its words replaced."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

from synba_index.text.document import Document, Fields, Span
from synba_index.text.morphology import choose_article, copy_case, find_article

# Swaps that are each acceptable also drift together. On blind labels of film reviews, findings of
# several swaps were accepted less often than the product of their trusts.
_FURTHER_SWAP_FACTOR = 0.95

# (position, replacement, length)
type SwapKey = tuple[int, str, int]
type VariantKey = frozenset[SwapKey]


class Edit(NamedTuple):
    """`old` is the text at `start:end` of the original's field."""

    field: int
    start: int
    end: int
    old: str
    new: str


class Candidate(NamedTuple):
    """A replacement for `length` words from `position`, with its scores."""

    position: int
    word: str
    score: float = 1.0
    mlm: float | None = None
    thesaurus: float | None = None
    embedding: float | None = None
    rank: int = 0
    # The estimated probability that a reader accepts the swap.
    trust: float = 1.0
    length: int = 1

    @property
    def key(self) -> SwapKey:
        return self.position, self.word, self.length

    @property
    def positions(self) -> range:
        return range(self.position, self.position + self.length)

    def overlaps(self, other: Candidate) -> bool:
        return self.position - other.length < other.position < self.position + self.length


# As `Candidate.key`, but without a Python call.
get_swap_key: Callable[[Candidate], SwapKey] = attrgetter("position", "word", "length")


def combine_trust(trusts: Sequence[float]) -> float:
    """The probability that a reader accepts all the swaps. A trust of 1 means no estimate."""
    further_swap_count = len(trusts) - trusts.count(1.0) - 1
    product = math.prod(trusts)
    return product * _FURTHER_SWAP_FACTOR**further_swap_count if further_swap_count > 0 else product


def apply_edits(fields: Sequence[str], edits: Iterable[Edit]) -> Fields:
    edited = list(fields)
    for edit in sorted(edits, reverse=True):
        text = edited[edit.field]
        edited[edit.field] = text[: edit.start] + edit.new + text[edit.end :]
    return tuple(edited)


class Variant:
    """Immutable. `swaps` holds candidates that do not overlap, oldest first."""

    def __init__(
        self, document: Document, swaps: tuple[Candidate, ...] = (), repair_articles: bool = False
    ) -> None:
        self.document = document
        self.swaps = swaps
        self.repair_articles = repair_articles
        self.key: VariantKey = frozenset(map(get_swap_key, swaps))

    @cached_property
    def trust(self) -> float:
        """The estimated probability that a reader accepts every swap."""
        return combine_trust([swap.trust for swap in self.swaps])

    def with_swaps(self, *added: Candidate) -> Variant:
        """Each added swap replaces the earlier ones that it overlaps."""
        swaps = self.swaps
        for swap in added:
            swaps = (*filterfalse(swap.overlaps, swaps), swap)
        return Variant(self.document, swaps, self.repair_articles)

    def without(self, *positions: int) -> Variant:
        kept = tuple([swap for swap in self.swaps if swap.position not in positions])
        return Variant(self.document, kept, self.repair_articles)

    @property
    def positions(self) -> list[int]:
        """The first position of each swap."""
        return [swap.position for swap in self.swaps]

    @property
    def edit_cost(self) -> tuple[float, int]:
        """A sort key that puts the highest trust first, then the fewest swaps."""
        return -self.trust, len(self.swaps)

    @cached_property
    def edits(self) -> list[Edit]:
        """In text order, repaired articles included."""
        edits = [self._create_edit(swap.position, swap.word, swap.length) for swap in self.swaps]
        if self.repair_articles:
            edits += filter(None, map(self._repair_article, self.swaps))
        return sorted(edits)

    @cached_property
    def fields(self) -> Fields:
        return apply_edits(self.document.fields, self.edits)

    def map_span(self, span: Span) -> Span:
        """The offsets in this text of a span of the original that ends at word boundaries."""
        field, start, end = span
        for edit in self.edits:
            if edit.field == field and edit.end <= span.end:
                length_change = len(edit.new) - len(edit.old)
                end += length_change
                if edit.end <= span.start:
                    start += length_change
        return Span(field, start, end)

    def get_excerpt(self, span: Span) -> str:
        """This text's version of a span of the original."""
        field, start, end = self.map_span(self.widen_span(span)) if self.swaps else span
        return self.fields[field][start:end]

    def widen_span(self, span: Span) -> Span:
        """The smallest span around `span` that splits no edit."""
        for edit in self.edits:
            if edit.field == span.field and edit.start < span.end and span.start < edit.end:
                span = Span(span.field, min(span.start, edit.start), max(span.end, edit.end))
        return span

    def split_around(self, position: int, span: Span, length: int = 1) -> tuple[str, str]:
        """The text of `span` before and after `length` words from `position`."""
        word = self.document.get_span(position, length)
        return (
            self.get_excerpt(Span(span.field, span.start, word.start)),
            self.get_excerpt(Span(span.field, word.end, span.end)),
        )

    def _create_edit(self, position: int, replacement: str, length: int = 1) -> Edit:
        field, start, end = self.document.get_span(position, length)
        return Edit(field, start, end, self.document.fields[field][start:end], replacement)

    def _repair_article(self, swap: Candidate) -> Edit | None:
        position = find_article(self.document, swap.position)
        if position is None or any(position in other.positions for other in self.swaps):
            return None
        article, required = self.document.words[position], choose_article(swap.word)
        if article.lower == required:
            return None
        if article.text.isupper() and swap.word.isupper():
            return self._create_edit(position, required.upper())
        return self._create_edit(position, copy_case(article.text, required))
