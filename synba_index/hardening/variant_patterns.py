"""Matches rewrite rules against a text's tagged words, and fills in their templates.

A pattern is a regular expression over the tokens of one sentence, with these atoms:

    word    that word, in any letter case
    TAG     a word whose Penn tag starts with TAG
    _       any word
    ,       punctuation within the sentence
    END     the sentence's end; QUESTION is an end with a question mark

A template is a format string over the named groups. A group that is named after a tag must be a
word in that form, and `{VB:VBG}` inflects it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import regex

from synba_index.engine.context import Context
from synba_index.index.inflection import get_lemmas, get_possible_tags, inflect_phrase
from synba_index.index.lexicon import Lexicon

# A token is written as "word/TAG ".
_SPECIAL_ATOMS = {"_": r"[^/ ]+/\w\S* ", ",": ",/, ", "END": r"[.?]/\. ", "QUESTION": r"\?/\. "}
_ATOM = regex.compile(r"\(\?P<\w+>|\{\d,\d\}|(?P<word>[a-z']+)|(?P<tag>[A-Z]+|[_,])|(?P<space>\s+)")


@dataclass(frozen=True)
class Rule:
    pattern: str
    templates: tuple[str, ...]

    @cached_property
    def _expression(self) -> regex.Pattern[str]:
        return regex.compile(f"(?<![^ ])(?:{_ATOM.sub(_translate_atom, self.pattern)})")

    def iter_rewrites(self, sentence: str, lexicon: Lexicon) -> Iterator[tuple[range, str]]:
        """Each match's character range in the encoded `sentence`, with each replacement."""
        for match in self._expression.finditer(sentence):
            groups = {
                name: _Group(name, _decode_words(tokens or ""), lexicon)
                for name, tokens in match.groupdict().items()
            }
            for template in self.templates:
                try:
                    yield range(*match.span()), " ".join(template.format_map(groups).split())
                except _MissingFormError:
                    continue


class _MissingFormError(Exception):
    """A matched word lacks a form that the template requires."""


@dataclass(frozen=True)
class _Group:
    name: str
    text: str
    lexicon: Lexicon

    def __format__(self, tag: str) -> str:
        if not self.name.isupper():
            return self.text
        if self.name not in get_possible_tags(self.text, self.lexicon):
            raise _MissingFormError
        forms = {
            inflect_phrase(lemma, tag or self.name, self.lexicon)
            for lemma in get_lemmas(self.text, self.lexicon)
            if inflect_phrase(lemma, self.name, self.lexicon) == self.text
        }
        if len(forms) != 1 or (form := forms.pop()) is None:
            raise _MissingFormError
        return form


def find_rewrites(context: Context, rules: Iterable[Rule]) -> Iterator[tuple[range, str]]:
    """The positions of each match, with each lower-case replacement."""
    document, lexicon = context.document, context.tools.index.lexicon
    for _, group in groupby(range(len(document.words)), document.sentence_spans.__getitem__):
        sentence, offsets = _encode_sentence(context, list(group))
        for rule in rules:
            for characters, replacement in rule.iter_rewrites(sentence, lexicon):
                positions = [p for p, offset in offsets.items() if offset in characters]
                yield range(positions[0], positions[-1] + 1), replacement


def _encode_sentence(context: Context, positions: list[int]) -> tuple[str, dict[int, int]]:
    """The sentence's tokens, and the offset of each position's token."""
    document, sentence, offsets = context.document, "", {}
    for position in positions:
        if position != positions[0] and document.get_preceding_text(position).strip():
            sentence += ",/, "
        offsets[position] = len(sentence)
        sentence += f"{document.words[position].normalized}/{context.tags[position]} "
    ending = document.sentence_spans[positions[0]]._replace(start=document.words[positions[-1]].end)
    return sentence + ("?/. " if "?" in document.get_excerpt(ending) else "./. "), offsets


def _translate_atom(match: regex.Match[str]) -> str:
    if word := match["word"]:
        return rf"(?:{word}/\S+ )"
    if tag := match["tag"]:
        return "(?:{})".format(_SPECIAL_ATOMS.get(tag, rf"[^/ ]+/{tag}\S* "))
    return "" if match["space"] else match[0]


def _decode_words(tokens: str) -> str:
    return " ".join(token.partition("/")[0] for token in tokens.split())
