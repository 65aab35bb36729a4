"""Compiles the paraphrase table: inflects each entry and reduces it to its minimal edit."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synba_index.builder.paraphrase_sources import (
    FIXED,
    EntryKey,
    Phrase,
    read_coinco,
    read_paraphrase_sources,
)
from synba_index.index.inflection import get_head_index, get_possible_tags, inflect_phrase
from synba_index.index.lexicon import Lexicon, compute_polarity
from synba_index.index.paraphrases import ANY_TAG, PATTERN, ROW
from synba_index.index.schema import TAGS, Trait
from synba_index.index.storage import pack_lines, write_arrays
from synba_index.text.closed_classes import PARTICLES

_TAGS_BY_PART_OF_SPEECH = {
    "noun": ("NN", "NNS"),
    "verb": ("VB", "VBP", "VBZ", "VBD", "VBG", "VBN"),
    "adjective": ("JJ",),
    "adverb": ("RB",),
    FIXED: ("",),
}
# A CoInCo substitute has no part of speech, so it is listed under each one that makes up this
# fraction, out of 255, of the uses of both words.
_MIN_TAG_FREQUENCY = 25
_MAX_COINCO_SUBSTITUTES = 16

type _Votes = dict[EntryKey, dict[str, int]]


class _MinimalEdit(NamedTuple):
    offset: int
    length: int
    replacement: str


def build_paraphrases(
    source_paths: Sequence[Path], coinco_path: Path | None, lexicon: Lexicon, output_path: Path
) -> tuple[int, int]:
    """Returns the number of patterns and of rows."""
    sources = read_paraphrase_sources(source_paths)
    votes = _select_votes(read_coinco(coinco_path), lexicon) if coinco_path else {}
    domains = list(sources.cues)
    string_ids: dict[str, int] = {}
    patterns: list[tuple[int, ...]] = []
    rows: list[tuple[int, ...]] = []
    for key in sources.entries | votes:
        ratings, entry_votes = sources.entries.get(key), votes.get(key, {})
        # A protected word stays protected, whatever CoInCo lists for it.
        replacements = [] if ratings == {} else list((ratings or {}) | entry_votes)
        is_atomic = _is_atomic(key, replacements, lexicon)
        for tag, phrase, forms in _inflect_entry(key, replacements, lexicon):
            patterns.append((
                string_ids.setdefault(phrase, len(string_ids)),
                TAGS.index(tag) if tag else ANY_TAG, get_head_index(phrase, tag),
                domains.index(key.domain), key.phrase.before, key.phrase.after, is_atomic,
                len(rows), len(forms),
            ))  # fmt: skip
            for lemma, form in forms.items():
                edit = _find_minimal_edit(phrase.split(" "), form.split(" "), is_atomic)
                string_id = string_ids.setdefault(edit.replacement, len(string_ids))
                rating, vote = (ratings or {}).get(lemma, 0), entry_votes.get(lemma, 0)
                rows.append((edit.offset, edit.length, string_id, rating, vote))
    arrays = {
        "strings": pack_lines(string_ids),
        "patterns": np.array(patterns, dtype=PATTERN),
        "rows": np.array(rows, dtype=ROW),
        "cues": pack_lines(map(" ".join, sources.cues.values())),
    }
    write_arrays(output_path, arrays, {"domains": domains})
    return len(patterns), len(rows)


def _inflect_entry(
    key: EntryKey, replacements: list[str], lexicon: Lexicon
) -> Iterator[tuple[str, str, dict[str, str]]]:
    """(tag, inflected phrase, each replacement's form), for the tags that have both."""
    for tag in _TAGS_BY_PART_OF_SPEECH[key.part_of_speech]:
        phrase, *forms = (
            inflect_phrase(text, tag, lexicon) if tag else text
            for text in (key.phrase.text, *replacements)
        )
        usable = {
            lemma: form
            for lemma, form in zip(replacements, forms, strict=True)
            if form and form != phrase
        }
        if phrase and (usable or not replacements):
            yield tag, phrase, usable


def _is_atomic(key: EntryKey, replacements: list[str], lexicon: Lexicon) -> bool:
    """False for a collocation, in which some replacement keeps a content word."""
    words = key.phrase.text.split(" ")
    if key.part_of_speech == "verb" and len(words) > 1 and words[1] in PARTICLES:
        return True
    content_words = set(words) - lexicon.stop_words
    if not content_words:
        # "how do i" -> "how can i": function words that are only context.
        content_words = set(words) if len(words) > 2 else set()
    return all(
        content_words.isdisjoint(replacement.split(" ")) for replacement in replacements
    ) and (len(words) == 1 or not _starts_with_context_word(words, replacements))


def _starts_with_context_word(words: list[str], replacements: list[str]) -> bool:
    """Whether the phrase starts with a function word that is context, as in "was declined"."""
    starts = [replacement.split(" ")[0] for replacement in replacements]
    return words[0] in ("was", "is", "are", "were", "been", "my", "i", "it", "to") and (
        words[0] in starts
    )


def _find_minimal_edit(old: list[str], new: list[str], is_atomic: bool) -> _MinimalEdit:
    """Strips the shared context, but keeps an atomic phrase whole, and a word on each side."""
    start = end = 0
    max_shared = 0 if is_atomic else min(len(old), len(new)) - 1
    while start < max_shared and old[start] == new[start]:
        start += 1
    while start + end < max_shared and old[-1 - end] == new[-1 - end]:
        end += 1
    return _MinimalEdit(start, len(old) - start - end, " ".join(new[start : len(new) - end]))


def _select_votes(fractions: dict[str, dict[str, float]], lexicon: Lexicon) -> _Votes:
    """The most frequent substitutes that keep the part of speech and the polarity, in percent."""
    polarity = compute_polarity(lexicon.word_attributes)

    def is_usable(phrase: str, tag: str) -> bool:
        head = phrase.split(" ")[get_head_index(phrase, tag)]
        return (
            head not in lexicon.closed_class_words
            and get_possible_tags(head, lexicon).get(tag, 0) >= _MIN_TAG_FREQUENCY
            and not lexicon.word_attributes["traits"][lexicon.ids[head]]
            & (Trait.NAME | Trait.OFFENSIVE)
        )

    def get_polarity(phrase: str) -> int:
        return sum(polarity[lexicon.ids[word]] for word in phrase.split() if word in lexicon.ids)

    votes: _Votes = {}
    for lemma, substitutes in fractions.items():
        for part_of_speech, (tag, *_) in _TAGS_BY_PART_OF_SPEECH.items():
            if not tag or not is_usable(lemma, tag):
                continue
            selected = (
                (substitute, max(1, round(100 * fraction)))
                for substitute, fraction in substitutes.items()
                if is_usable(substitute, tag)
                and get_polarity(substitute) * get_polarity(lemma) >= 0
            )
            if entry := dict(islice(selected, _MAX_COINCO_SUBSTITUTES)):
                votes[EntryKey("general", Phrase(lemma), part_of_speech)] = entry
    return votes
