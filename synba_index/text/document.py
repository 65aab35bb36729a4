"""A text, or a pair of texts, with its words and sentences as spans."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import regex

type Fields = tuple[str, ...]

_TOKEN = regex.compile(
    r"""
    (?: </?[A-Za-z][^<>]{0,300}>                  # markup, and markers such as <SPLIT>
      | \[[A-Z_]{2,12}\]                          # [SEP], [MASK]
      | &\#?\w{1,12};                             # entities
      | (?:https?://|www\.)[^\s<>]+
      | [\w.+-]{1,64}@[\w.-]+                     # e-mail addresses
      | [\w-]{1,64}\.(?:com|org|net|gov|edu|io)\b[^\s<>]*
      | [@\#]\w+
    ) | ( [\p{L}\p{N}]\w* (?:['’`\-\u2010\u2011\p{Cf}]\w+)* )
    """,
    regex.VERBOSE,
)
_SENTENCE_BREAK = regex.compile(r"""[.!?…]["'”’)\]]*(?=\s|$)|[.!?](?=<)|\n|(?=<(?:br|/?p)\b)""")
LOWER_CASE_PRONOUN = regex.compile(r"\bi\b(?![.-]\w)")
_ABBREVIATIONS = frozenset("mr mrs ms dr st jr sr vs prof inc corp co".split())
# In characters. Longer sentences are split, so that no auxiliary model truncates one.
_MAX_SENTENCE_LENGTH = 400
# The characters after a sentence's last word that may belong to it, such as closing quotes.
_MAX_SENTENCE_SUFFIX = 20


class Word(NamedTuple):
    field: int
    start: int
    end: int
    text: str
    lower: str

    @property
    def span(self) -> Span:
        return Span(self.field, self.start, self.end)

    @property
    def normalized(self) -> str:
        """Lower case, with ASCII apostrophes."""
        return self.lower.replace("’", "'")


class Span(NamedTuple):
    field: int
    start: int
    end: int

    def contains(self, word: Word) -> bool:
        return word.field == self.field and self.start <= word.start and word.end <= self.end


class Typography(NamedTuple):
    """The conventions of one field, which replacements follow."""

    is_upper_case: bool
    has_capital_pronoun: bool
    apostrophe: str


class Document:
    """Immutable. Positions index its words, and all offsets point into its fields."""

    def __init__(self, fields: str | Sequence[str]) -> None:
        self.fields: Fields = (fields,) if isinstance(fields, str) else tuple(fields)
        self.words = [
            Word(field, match.start(), match.end(), word, word.lower())
            for field, text in enumerate(self.fields)
            for match in _TOKEN.finditer(text)
            if (word := match[1])
        ]

    def get_preceding_text(self, position: int) -> str:
        """The characters between this word and the one before it in its field."""
        return self._preceding_texts[position]

    def get_neighbour(self, position: int, offset: int) -> Word | None:
        """The word at `position + offset`, if it is in the same field."""
        other = position + offset
        if 0 <= other < len(self.words) and self.words[other].field == self.words[position].field:
            return self.words[other]
        return None

    def get_span(self, position: int, length: int = 1) -> Span:
        """The characters of `length` words from `position`."""
        first = self.words[position]
        return Span(first.field, first.start, self.words[position + length - 1].end)

    def is_contiguous(self, position: int, length: int) -> bool:
        """Whether there are `length` words from `position`, with only spaces between them."""
        if self.get_neighbour(position, length - 1) is None:
            return False
        return not "".join(self._preceding_texts[position + 1 : position + length]).strip(" ")

    def get_window(self, position: int, radius: int, length: int = 1) -> Span:
        """`length` words, up to `radius` on each side, and the punctuation at the field's ends."""
        field = self.words[position].field
        first = self.get_neighbour(position, -radius)
        last = self.get_neighbour(position, length - 1 + radius)
        return Span(
            field, first.start if first else 0, last.end if last else len(self.fields[field])
        )

    def get_excerpt(self, span: Span) -> str:
        return self.fields[span.field][span.start : span.end]

    def get_field_span(self, position: int) -> Span:
        field = self.words[position].field
        return Span(field, 0, len(self.fields[field]))

    def find_positions_outside(self, spans: Sequence[Span]) -> list[int]:
        return [
            position
            for position, word in enumerate(self.words)
            if not any(span.contains(word) for span in spans)
        ]

    def starts_sentence(self, position: int) -> bool:
        return position == 0 or self.sentence_spans[position] != self.sentence_spans[position - 1]

    @cached_property
    def normalized_words(self) -> list[str]:
        return [word.normalized for word in self.words]

    @cached_property
    def _preceding_texts(self) -> list[str]:
        texts, field, end = [], 0, 0
        for word in self.words:
            texts.append(self.fields[word.field][end if word.field == field else 0 : word.start])
            field, end = word.field, word.end
        return texts

    @cached_property
    def typography(self) -> list[Typography]:
        """By field."""
        return [
            Typography(
                text.isupper(),
                not text.islower() and not LOWER_CASE_PRONOUN.search(text),
                "’" if "’" in text and "'" not in text else "'",
            )
            for text in self.fields
        ]

    @cached_property
    def sentence_spans(self) -> list[Span]:
        """For each position, the span of its sentence."""
        sentences: list[Span] = []
        first = start = 0
        for position, word in enumerate(self.words):
            text, following = self.fields[word.field], self.get_neighbour(position, 1)
            stop = following.start if following else len(text)
            boundary = _SENTENCE_BREAK.search(text, word.end, stop) if stop > word.end + 1 else None
            if (
                boundary
                and text[word.end] == "."
                and (len(word.text) == 1 or word.lower in _ABBREVIATIONS)
            ):
                boundary = None
            if position == first:
                start = word.start
            too_long = following is not None and following.end - start > _MAX_SENTENCE_LENGTH
            if boundary or too_long or not following or text[word.end] == "\n":
                end = min(boundary.end() if boundary else stop, word.end + _MAX_SENTENCE_SUFFIX)
                sentences += [Span(word.field, start, end)] * (position + 1 - first)
                first = position + 1
        return sentences
