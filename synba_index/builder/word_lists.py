"""Readers for the small text files that the builder takes: pairs, ratings and a thesaurus."""

import re
from collections.abc import Iterator
from pathlib import Path

from synba_index.builder.wordnet import LinkKey, Links
from synba_index.errors import SynbaError
from synba_index.index.schema import LOOSE_RANK, PARTS_OF_SPEECH, RANKS_PER_SENSE, Link

_MAX_SENSE_COUNT = 8
_SEPARATOR = re.compile(r"""[\s,;|"]+""")
_RATING_FIELD = re.compile(r"-?\d+,\d+(?=[\t;]|$)|[^\s,;|\"]+")
_RATING = re.compile(r"-?\d+(?:[.,]\d+)?")
_HEADER = re.compile(r"word[ _]?[12ab]?|synonyms?|antonyms?")
_THESAURUS_LINE = re.compile(rf"(\w+) ({'|'.join(PARTS_OF_SPEECH)}) ?([:=])(.*)")
_RATED_WORD = re.compile(r"([a-z]+)(\d)")


def iter_content_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines in lower case, without blank ones and comments."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise SynbaError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    for line_number, line in enumerate(text.lower().splitlines(), 1):
        if _SEPARATOR.sub("", line) and not line.startswith("#"):
            yield line_number, line.strip()


def read_pairs(path: Path) -> list[tuple[str, str]]:
    pairs = []
    for line_number, line in iter_content_lines(path):
        words = _SEPARATOR.sub(" ", line).split()
        if len(words) != 2:
            raise SynbaError(
                f"{path}, line {line_number}: expected two single words, found {line[:80]!r}."
            )
        if not all(map(_HEADER.fullmatch, words)):
            pairs.append((words[0], words[1]))
    return pairs


def read_ratings(path: Path) -> list[tuple[str, str, float]]:
    """Two words and the first number after them, as in SimLex-999 and WordSim-353."""
    ratings = []
    for line_number, line in iter_content_lines(path):
        fields = _RATING_FIELD.findall(line)
        rating = next(filter(_RATING.fullmatch, fields[2:]), None)
        if rating is not None:
            ratings.append((fields[0], fields[1], float(rating.replace(",", "."))))
        elif ratings:
            raise SynbaError(f"{path}, line {line_number}: expected two words and a rating.")
    if not ratings:
        raise SynbaError(f"{path} holds no ratings. Each line needs two words and a number.")
    return ratings


def read_thesaurus(path: Path) -> Links:
    """Lines of senses, `plot noun: story ; tale | scheme`, or ratings, `plot noun = story8`."""
    links: Links = {}
    for line_number, line in iter_content_lines(path):
        if not (entry := _THESAURUS_LINE.fullmatch(line)):
            raise SynbaError(
                f"{path}, line {line_number}: expected 'word noun: synonym synonym | ...'."
            )
        word, pos, body = entry[1], PARTS_OF_SPEECH.index(entry[2]), entry[4]
        if entry[3] == "=":
            for other, rating in [(word, "9"), *_RATED_WORD.findall(body)]:
                links[LinkKey(word, Link.RATED, pos, other)] = int(rating)
            continue
        for sense, group in enumerate(body.split("|")[:_MAX_SENSE_COUNT]):
            for tier, members in enumerate(group.split(";", 1)):
                for index, other in enumerate(members.split()):
                    if other.isalpha() and other != word:
                        rank = tier * LOOSE_RANK + min(index, LOOSE_RANK - 1)
                        links.setdefault(
                            LinkKey(word, Link.LISTED, pos, other), sense * RANKS_PER_SENSE + rank
                        )
    return links
