"""The paraphrase table: inflected phrases, their replacements by domain, and fixed expressions."""

from collections import defaultdict
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synba_index.index.lookup import get_shipped_index_path
from synba_index.index.storage import read_arrays, unpack_lines

GENERAL_DOMAIN = 0
# The tag of a pattern that is not inflected and matches under any tag.
ANY_TAG = 255


class WordClass(IntEnum):
    """What a pattern requires of the word before or after its phrase."""

    ANY = 0
    START = 1
    END = 2
    OBJECT = 3
    SUBJECT = 4
    VERB = 5
    PARTICIPLE = 6
    GERUND = 7
    ADJECTIVE = 8
    NOUN = 9
    NUMBER = 10


# One inflected form of an entry. A pattern without rows only protects its phrase.
PATTERN = np.dtype(
    [
        ("phrase", "<i4"),  # an index into the strings
        ("tag", "u1"),  # of the head word: an index into TAGS, or ANY_TAG
        ("head", "u1"),  # the head word's index in the phrase
        ("domain", "u1"),
        ("before", "u1"),  # a WordClass
        ("after", "u1"),
        ("is_atomic", "?"),  # its words are replaced together or not at all
        ("first_row", "<i4"),
        ("row_count", "u1"),
    ]
)
# Replaces `length` words of the phrase, from `offset`. The other words are context.
ROW = np.dtype(
    [
        ("offset", "u1"),
        ("length", "u1"),
        ("replacement", "<i4"),  # an index into the strings
        ("rating", "u1"),  # tenths of contexts that it fits; 0 if not rated
        ("votes", "u1"),  # the percentage of CoInCo's annotators who proposed it
    ]
)


class PatternRecord(NamedTuple):
    """A record of `PATTERN` as Python values, which are much faster to read."""

    phrase: int
    tag: int
    head: int
    domain: int
    before: int
    after: int
    is_atomic: bool
    first_row: int
    row_count: int


class ParaphraseTable:
    def __init__(self, path: Path) -> None:
        arrays, metadata = read_arrays(path)
        self.checksum: str = metadata["checksum"]
        self.domains: list[str] = metadata["domains"]
        self.strings = unpack_lines(arrays["strings"])
        self.patterns = arrays["patterns"]
        self.rows = arrays["rows"]
        # One line of words per domain.
        self.cues = [frozenset(line.split()) for line in unpack_lines(arrays["cues"])]

    @cached_property
    def pattern_ids(self) -> dict[str, list[int]]:
        """The patterns of each phrase."""
        pattern_ids = defaultdict(list)
        for pattern_id, string_id in enumerate(self.patterns["phrase"].tolist()):
            pattern_ids[self.strings[string_id]].append(pattern_id)
        return dict(pattern_ids)

    @cached_property
    def prefixes(self) -> set[str]:
        """The proper prefixes of the phrases, cut between words."""
        prefixes = set()
        for phrase in self.pattern_ids:
            while phrase := phrase.rpartition(" ")[0]:
                prefixes.add(phrase)
        return prefixes

    def get_pattern(self, pattern_id: int) -> PatternRecord:
        return PatternRecord._make(self.patterns.item(pattern_id))

    def get_rows(self, pattern: PatternRecord) -> list[tuple[int, int, int, int, int]]:
        """The fields of `ROW`, as plain tuples."""
        return list(self.rows[pattern.first_row : pattern.first_row + pattern.row_count].tolist())


@cache
def load_paraphrases() -> ParaphraseTable:
    return ParaphraseTable(get_shipped_index_path().with_name("paraphrases.h5"))
