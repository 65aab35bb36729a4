"""The replacements of one span as arrays: the thesaurus merged with the paraphrase table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from synba_index.candidates import features
from synba_index.candidates.domains import DomainWeights
from synba_index.candidates.fusion import compute_component_score
from synba_index.candidates.swap_table import find_swap_rows
from synba_index.index.inflection import get_lemmas
from synba_index.index.lookup import CandidateIndex
from synba_index.index.paraphrases import GENERAL_DOMAIN, WordClass, load_paraphrases

# Bounds the width of the fusion's arrays.
_MAX_GROUP_SIZE = 32
_MAX_CACHE_SIZE = 30_000


class GroupKey(NamedTuple):
    """All that a span's replacements depend on, so that texts share them."""

    phrase: str
    # The tagger's tag of the first word.
    tag: str
    # (pattern id, the span's offset in the pattern's phrase)
    patterns: tuple[tuple[int, int], ...]
    domain_weights: DomainWeights
    is_in_collocation: bool
    # If given, the group holds this replacement alone, even if no source lists it.
    only_replacement: str | None = None


@dataclass(frozen=True, eq=False)
class SwapGroup:
    """Compared by identity. Each list has a value per replacement."""

    phrase: str
    replacements: list[str]
    thesaurus: list[float]
    embedding: list[float]
    # Whether the table lists the replacement for this domain or this context.
    is_listed_for_context: list[bool]
    # What the fusion reads. A row for the phrase, then one per replacement, each with the Zipf
    # frequency, the thesaurus sense that lists it (from 1, or 0), and the two scores above.
    columns: np.ndarray


class GroupFeatures(NamedTuple):
    """Of several groups. Each column has a row per swap, group after group."""

    replacements: list[list[str]]
    old_zipfs: np.ndarray
    zipfs: np.ndarray
    senses: np.ndarray
    thesaurus: features.Columns
    embedding: features.Columns


class GroupCache:
    """Computing many groups at once is much faster than computing each on its first use."""

    def __init__(self, index: CandidateIndex) -> None:
        self._index = index
        self._groups: dict[GroupKey, SwapGroup | None] = {}

    def __contains__(self, key: GroupKey) -> bool:
        return key in self._groups

    def get_group(self, key: GroupKey) -> SwapGroup | None:
        """The best replacements by their offline scores, or None if there are none."""
        return self._groups[key] if key in self._groups else self.get_groups([key])[0]

    def get_groups(self, keys: Sequence[GroupKey]) -> list[SwapGroup | None]:
        if len(self._groups) > _MAX_CACHE_SIZE:
            self._groups.clear()
        if missing := [key for key in dict.fromkeys(keys) if key not in self._groups]:
            self._groups.update(zip(missing, _create_groups(self._index, missing), strict=True))
        return [self._groups[key] for key in keys]


@lru_cache(maxsize=2)
def get_group_cache(index: CandidateIndex) -> GroupCache:
    return GroupCache(index)


def _create_groups(index: CandidateIndex, keys: list[GroupKey]) -> list[SwapGroup | None]:
    if (batch := compute_group_features(index, keys)) is None:
        return [None] * len(keys)
    thesaurus = compute_component_score("thesaurus", batch.thesaurus)
    embedding = compute_component_score("embedding", batch.embedding)
    sizes = list(map(len, batch.replacements))
    order = np.lexsort((-thesaurus, np.repeat(range(len(keys)), sizes)))
    columns = np.column_stack([batch.zipfs, batch.senses, thesaurus, embedding])[order]
    is_listed = batch.thesaurus["has_context"] + batch.thesaurus["domain_rating"] > 0
    texts = np.array(list(chain.from_iterable(batch.replacements)), dtype=object)
    lists = [values[order].tolist() for values in (texts, thesaurus, embedding, is_listed)]
    groups: list[SwapGroup | None] = []
    for key, (start, stop) in zip(keys, pairwise(accumulate(sizes, initial=0)), strict=True):
        if start == stop:
            groups.append(None)
            continue
        kept = slice(start, min(stop, start + _MAX_GROUP_SIZE))
        group_columns = np.zeros((kept.stop - start + 1, columns.shape[1]), np.float32)
        group_columns[0, 0], group_columns[1:] = batch.old_zipfs[start], columns[kept]
        replacements, thesaurus, embedding, is_listed = [values[kept] for values in lists]
        groups.append(
            SwapGroup(key.phrase, replacements, thesaurus, embedding, is_listed, group_columns)
        )
    return groups


def compute_group_features(index: CandidateIndex, keys: Sequence[GroupKey]) -> GroupFeatures | None:
    """None if no key has a replacement."""
    replacements, swap_rows, table_rows = [], list[int](), []
    for key in keys:
        entries = _collect_entries(key)
        rows = _find_replacements(index, key, entries)
        replacements.append(list(rows))
        swap_rows += rows.values()
        table_rows += _merge_domains(entries, key.domain_weights, replacements[-1])
    if not swap_rows:
        return None
    swaps = index.swaps.records[np.maximum(swap_rows, 0)]
    swaps[np.array(swap_rows) < 0] = 0
    table = np.array(table_rows, features.TABLE_FEATURES)
    swap_keys = [key for key, texts in zip(keys, replacements, strict=True) for _ in texts]
    old = features.describe_phrases(index.lexicon, [key.phrase for key in swap_keys])
    new = features.describe_phrases(index.lexicon, list(chain.from_iterable(replacements)))
    tags = np.array([key.tag for key in swap_keys])
    columns = features.get_thesaurus_features(old, new, tags, swaps, table)
    is_in_collocation = np.array([key.is_in_collocation for key in swap_keys])
    columns["in_collocation"] = is_in_collocation * (1 - table["has_context"])
    embedding = features.get_embedding_features(index, old, new, swaps)
    return GroupFeatures(replacements, old.zipf, new.zipf, swaps["sense"], columns, embedding)


# (rating, votes, has_context)
type _TableRow = tuple[float, float, float]
# By domain, then by replacement.
type _Entries = dict[int, dict[str, _TableRow]]
_UNLISTED: _TableRow = (0.0, 0.0, 0.0)


def _collect_entries(key: GroupKey) -> _Entries | None:
    """The best values among the span's patterns, or None if a general pattern protects it."""
    table, length = load_paraphrases(), key.phrase.count(" ") + 1
    entries: _Entries = defaultdict(dict)
    for pattern_id, span_offset in key.patterns:
        pattern = table.get_pattern(pattern_id)
        has_context = table.strings[pattern.phrase] != key.phrase or (
            max(pattern.before, pattern.after) != WordClass.ANY
        )
        rows = {
            table.strings[replacement]: (rating / 9, (votes / 100) ** 0.5, float(has_context))
            for offset, row_length, replacement, rating, votes in table.get_rows(pattern)
            if offset == span_offset and row_length == length
        }
        if not rows and pattern.domain == GENERAL_DOMAIN:
            return None
        entry = entries[pattern.domain]
        for text in rows.keys() & entry.keys():
            rating, votes, context = map(max, rows[text], entry[text], strict=True)
            rows[text] = rating, votes, context
        entry.update(rows)
    return entries


def _find_replacements(
    index: CandidateIndex, key: GroupKey, entries: _Entries | None
) -> dict[str, int]:
    """Each replacement's row in the index's swap table, or -1."""
    if entries is None:
        return {}
    lexicon, rows = index.lexicon, find_swap_rows(index, key.phrase, key.tag)
    listed = list(chain.from_iterable(entries.values()))
    if (text := key.only_replacement) is not None:
        rows, listed = {text: rows[text]} if text in rows else {}, [text]
    # Antonyms that the user built into the index overrule the table.
    if listed and (antonyms := {*lexicon.relations(key.phrase)["antonyms"]}):
        listed = [text for text in listed if antonyms.isdisjoint(get_lemmas(text, lexicon))]
    return rows | {text: -1 for text in listed if text not in rows}


def _merge_domains(
    entries: _Entries | None, weights: DomainWeights, replacements: list[str]
) -> list[tuple[float, ...]]:
    """Rows of `TABLE_FEATURES`. Each domain, likeliest first, takes its weight of what is left."""
    entries = dict(entries or {})
    general = entries.pop(GENERAL_DOMAIN, {})
    weighted_entries, total_weight = [], 0.0
    # Of equally likely domains, the broad "support" comes last.
    names = load_paraphrases().domains
    for domain in sorted(entries, key=lambda d: (-weights[d], names[d] == "support")):
        weighted_entries.append((weight := weights[domain] * (1 - total_weight), entries[domain]))
        total_weight += weight
    rows: list[tuple[float, ...]] = []
    for text in replacements:
        rating, votes, has_context = general.get(text, _UNLISTED)
        domain_rating = veto = best_rating = 0.0
        for weight, entry in weighted_entries:
            entry_rating, _, entry_has_context = entry.get(text, _UNLISTED)
            domain_rating += weight * entry_rating
            veto += weight * (entry_rating == 0)
            best_rating = max(best_rating, entry_rating)
            has_context = max(has_context, entry_has_context)
        rows.append((rating, votes, domain_rating, total_weight, veto, best_rating, has_context))
    return rows
