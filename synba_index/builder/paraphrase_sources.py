"""Reads the sources of the paraphrase table. build/paraphrases/README.md gives their format."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from synba_index.errors import SynbaError
from synba_index.index.paraphrases import WordClass
from synba_index.index.schema import PARTS_OF_SPEECH

FIXED = "fixed"
_WORD = r"[a-z0-9]+(?:['-][a-z0-9]+)*"
_PHRASE = re.compile(rf"(?:<(\w+)> )?({_WORD}(?:,? {_WORD})*,?)(?: <(\w+)>)?")
_RATED_REPLACEMENT = re.compile(r"(.+) (\d)")
# Each occurrence of a word in CoInCo was shown to this many annotators.
_ANNOTATOR_COUNT = 6


class Phrase(NamedTuple):
    text: str
    before: WordClass = WordClass.ANY
    after: WordClass = WordClass.ANY


class EntryKey(NamedTuple):
    domain: str
    phrase: Phrase
    part_of_speech: str


@dataclass
class ParaphraseSources:
    # Each entry's replacements with their ratings; none for a protected expression.
    entries: dict[EntryKey, dict[str, int]] = field(default_factory=dict)
    cues: dict[str, list[str]] = field(default_factory=lambda: {"general": []})


def read_paraphrase_sources(paths: Iterable[Path]) -> ParaphraseSources:
    """Repeated entries are merged, and a repeated replacement keeps its first rating."""
    sources = ParaphraseSources()
    for path in paths:
        domain = "general"
        for line_number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            try:
                if line.startswith("@domain "):
                    sources.cues.setdefault(domain := line.split()[1], [])
                elif line.startswith("@cues "):
                    name, words = line.removeprefix("@cues ").split(":")
                    sources.cues[name] = words.split()
                elif line.strip() and not line.startswith("#"):
                    key, ratings = parse_entry(line, domain)
                    sources.entries[key] = ratings | sources.entries.get(key, {})
            except (ValueError, KeyError) as error:
                raise SynbaError(
                    f"{path}, line {line_number}: expected 'phrase | verb | replacement 7; ...'."
                ) from error
    return sources


def parse_entry(line: str, domain: str) -> tuple[EntryKey, dict[str, int]]:
    text, part_of_speech, replacements = (column.strip() for column in line.split("|"))
    phrase = _parse_phrase(text)
    if part_of_speech not in (*PARTS_OF_SPEECH, FIXED) or "," in phrase.text:
        raise ValueError(line)
    return EntryKey(domain, phrase, part_of_speech), dict(_parse_ratings(replacements))


def _parse_ratings(replacements: str) -> Iterator[tuple[str, int]]:
    for item in filter(None, map(str.strip, replacements.split(";"))):
        if not (match := _RATED_REPLACEMENT.fullmatch(item)):
            raise ValueError(item)
        yield _parse_phrase(match[1]).text, int(match[2])


def _parse_phrase(text: str) -> Phrase:
    if not (match := _PHRASE.fullmatch(text)):
        raise ValueError(text)
    before, words, after = match.groups(default="any")
    return Phrase(words, WordClass[before.upper()], WordClass[after.upper()])


def read_coinco(path: Path) -> dict[str, dict[str, float]]:
    """For each lemma, the smoothed fraction of annotators who proposed each substitute."""
    occurrences: Counter[str] = Counter()
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for line in path.read_text(encoding="utf-8").splitlines():
        for target in json.loads(line)["targets"]:
            occurrences[target["lemma"]] += 1
            votes[target["lemma"]].update(target["votes"])
    return {
        lemma: {
            substitute: count / (_ANNOTATOR_COUNT * (occurrences[lemma] + 1))
            for substitute, count in counts.most_common()
            if re.fullmatch(rf"{_WORD}( {_WORD})?", substitute)
        }
        for lemma, counts in votes.items()
        if re.fullmatch(_WORD, lemma)
    }
