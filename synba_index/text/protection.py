"""Words that no recipe may edit: placeholders, addresses, paths, code and the user's phrases."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import lru_cache

import regex

from synba_index.text.document import Document

_DELIMITED = regex.compile(
    r"""
      %\([^()\n]{1,80}\)[-+\d.]*[a-z]           # %(refund)s
    | \{[^{}\n]{1,200}\}                        # {customer}, ${total}, {{ name }}, {% if x %}
    | \[[^\[\]\n]{1,80}\]                       # [large item]
    | ```[\s\S]{1,5000}?``` | (?<!\w)`[^`\n]{1,200}`
    | <(code|pre|kbd|samp|script|style)\b[\s\S]{1,5000}?</\1>
    | (?<=\w)\([^()\n]{0,80}\)                  # the arguments of a call
    """,
    regex.VERBOSE,
)
_CHUNK = regex.compile(r"[^\s<>]+")
# Marks a whole run of non-space characters as an address, a path or code.
_CODE_MARKER = regex.compile(
    r"""
      \w\.[a-z] | \w\.\w+[./]\w | [A-Z]\.[A-Z]{2}     # bit.ly, report.pdf, Shop.Co.UK
    | ^["'(]?(?:~|\.\.?)?/\w | \w/\w+/ | \w/$ | \\\w  # paths
    | ^["'(]?(?:--|\*?\.|[$%])[A-Za-z]                # --quiet, .env, $HOME, %TEMP%
    | \w(?:\(|=\S|::\w|://) | [^\W_]_[^\W_]           # begin(), mode=fast, a::b, snake_case
    | ^:\w+:$                                         # emoji codes
    """,
    regex.VERBOSE,
)
_SYMBOL = regex.compile(r"[%{\[`</\\$=:_(]|\.\w|--\w")


def find_verbatim_positions(document: Document) -> Iterator[int]:
    for field, text in enumerate(document.fields):
        if not _SYMBOL.search(text):
            continue
        chunks = (chunk for chunk in _CHUNK.finditer(text) if _CODE_MARKER.search(chunk[0]))
        for match in (*_DELIMITED.finditer(text), *chunks):
            first, stop = (
                bisect_left(document.words, (field, offset), key=lambda w: (w.field, w.start))
                for offset in match.span()
            )
            yield from range(first, stop)


def find_phrase_positions(document: Document, phrases: Collection[str]) -> Iterator[int]:
    """The positions of each occurrence of the phrases, in any letter case."""
    words = tuple(word.normalized for word in document.words) if phrases else ()
    for phrase in map(_split_phrase, phrases):
        for start in range(len(words)):
            if words[start : start + len(phrase)] == phrase:
                yield from range(start, start + len(phrase))


@lru_cache(maxsize=10_000)
def _split_phrase(phrase: str) -> tuple[str, ...]:
    return tuple(word.normalized for word in Document(phrase).words)
