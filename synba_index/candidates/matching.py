"""Finds the spans of a text that the paraphrase table and the thesaurus can replace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from synba_index.candidates.swap_table import resolve_tags
from synba_index.candidates.word_classes import has_class_after, has_class_before
from synba_index.engine.context import Context
from synba_index.engine.expressions import find_lexicon_phrases
from synba_index.index.inflection import get_possible_tags
from synba_index.index.paraphrases import ANY_TAG, WordClass, load_paraphrases
from synba_index.index.schema import TAGS

_DETERMINERS = frozenset("a an the my your his our their its this".split())
_AUXILIARIES = frozenset(
    """be is are was were am been being have has had having get gets got getting isn't wasn't
    hasn't haven't i've it's""".split()
)


class Pattern(NamedTuple):
    """A record of the paraphrase table, with the spans that its rows edit."""

    id: int
    tag: str
    head: int
    before: WordClass
    after: WordClass
    is_atomic: bool
    # Offsets in the phrase. Empty for a pattern that only protects it.
    edited_spans: tuple[range, ...]


class Match(NamedTuple):
    span: range
    patterns: list[Pattern]


class EditableSpan(NamedTuple):
    """A span, with each pattern that edits it and the span's offset in that pattern's phrase."""

    positions: range
    patterns: tuple[tuple[int, int], ...]
    # Whether it is part of a longer phrase that the table lists with other edits.
    is_in_collocation: bool


class TextMatches:
    def __init__(self, context: Context) -> None:
        self._context = context
        matches = list(_find_matches(context))
        phrases = [match for match in matches if len(match.span) > 1]
        collocations = _SpanIndex(match.span for match in phrases)
        self._expressions = _SpanIndex(
            [
                *(match.span for match in phrases if any(p.is_atomic for p in match.patterns)),
                *find_lexicon_phrases(context.document, context.tools.index.lexicon),
            ]
        )
        patterns: dict[range, list[tuple[int, int]]] = defaultdict(list)
        for match in matches:
            for pattern in match.patterns:
                # A protected word keeps its pattern, which may apply in one domain only.
                spans = pattern.edited_spans or ([range(1)] if len(match.span) == 1 else [])
                for offsets in spans:
                    span = range(match.span.start + offsets.start, match.span.start + offsets.stop)
                    if not self.splits_expression(span, match.span):
                        patterns[span].append((pattern.id, offsets.start))
        for position in context.positions:
            if not self.splits_expression(span := range(position, position + 1)):
                patterns.setdefault(span, [])
        editable = set(context.positions)
        self.spans: dict[int, list[EditableSpan]] = defaultdict(list)
        for span, pattern_ids in patterns.items():
            if editable.issuperset(span):
                is_inside = collocations.is_cut(span, span)
                self.spans[span.start].append(EditableSpan(span, tuple(pattern_ids), is_inside))

    def splits_expression(self, edited: range, matched: range | None = None) -> bool:
        """Whether an edit changes part of an expression that its own match does not cover."""
        return self._expressions.is_cut(edited, matched or edited)


class _SpanIndex:
    def __init__(self, spans: Iterable[range]) -> None:
        self._by_position: dict[int, list[range]] = defaultdict(list)
        for span in spans:
            for position in span:
                self._by_position[position].append(span)

    def is_cut(self, edited: range, matched: range) -> bool:
        """Whether `edited` touches a span that `matched` does not contain."""
        return not self._by_position.keys().isdisjoint(edited) and any(
            span.start < matched.start or matched.stop < span.stop
            for position in edited
            for span in self._by_position.get(position, ())
        )


def _find_matches(context: Context) -> Iterator[Match]:
    table, document = load_paraphrases(), context.document
    words = document.normalized_words
    for start, phrase in enumerate(words):
        stop = start + 1
        while True:
            if phrase in table.pattern_ids:
                span = range(start, stop)
                if patterns := _select_patterns(context, span, _get_patterns(phrase)):
                    yield Match(span, patterns)
            if phrase not in table.prefixes or not document.is_contiguous(stop - 1, 2):
                break
            phrase, stop = f"{phrase} {words[stop]}", stop + 1


@lru_cache(maxsize=50_000)
def _get_patterns(phrase: str) -> list[Pattern]:
    table, patterns = load_paraphrases(), []
    for pattern_id in table.pattern_ids[phrase]:
        record = table.get_pattern(pattern_id)
        edits = dict.fromkeys([row[:2] for row in table.get_rows(record)])
        patterns.append(
            Pattern(
                pattern_id,
                "" if record.tag == ANY_TAG else TAGS[record.tag],
                record.head,
                WordClass(record.before),
                WordClass(record.after),
                record.is_atomic,
                tuple([range(offset, offset + length) for offset, length in edits]),
            )
        )
    return patterns


def _select_patterns(context: Context, span: range, patterns: list[Pattern]) -> list[Pattern]:
    """The patterns whose context classes and part of speech the text satisfies."""
    patterns = [
        pattern
        for pattern in patterns
        if (not pattern.before or has_class_before(context, span.start, pattern.before))
        and (not pattern.after or has_class_after(context, span.stop - 1, pattern.after))
    ]
    tag = _select_tag(context, span, [pattern for pattern in patterns if pattern.tag])
    selected = [pattern for pattern in patterns if pattern.tag in ("", tag)]
    if len(span) > 1 and not selected:
        # The tagger often errs on phrasal verbs, and a split expression is the costlier error.
        return [pattern._replace(edited_spans=()) for pattern in patterns if pattern.is_atomic][:1]
    return selected


def _select_tag(context: Context, span: range, patterns: list[Pattern]) -> str | None:
    if not patterns:
        return None
    words, available = context.document.words, [pattern.tag for pattern in patterns]
    previous = context.document.normalized_words[max(span.start - 3, 0) : span.start]
    if previous and previous[-1] in _DETERMINERS and len(span) > 1:
        patterns = [pattern for pattern in patterns if not pattern.tag.startswith("V")]
    if len(span) == 1 and (
        frequencies := get_possible_tags(words[span.start].lower, context.tools.index.lexicon)
    ):
        tags = resolve_tags(frequencies, context.tags[span.start], available)[:1]
    else:
        agreeing = [p.tag for p in patterns if context.tags[span[p.head]].startswith(p.tag)]
        tags = agreeing[-1:] or [pattern.tag for pattern in patterns]
    if not tags:
        return None
    if tags[0] in ("VBD", "VBN") and {"VBD", "VBN"} <= set(available):
        return "VBN" if not _AUXILIARIES.isdisjoint(previous[-2:]) else tags[0]
    return tags[0]
