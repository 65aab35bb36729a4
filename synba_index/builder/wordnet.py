"""WordNet's relations, flattened from senses to single-word lemmas."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from synba_index.index.schema import Link

WORDNET_POS = "nvar"
_SINGLE_WORD = re.compile(r"[a-z]+(?:['-][a-z]+)*")
_OFFENSIVE_USAGES = {"ethnic_slur", "obscenity", "disparagement"}
# A word is offensive only if an offensive sense is a common one.
_MIN_OFFENSIVE_SENSE_PROBABILITY = 0.2


class Lemma(NamedTuple):
    word: str
    pos: int


class LinkKey(NamedTuple):
    word: str
    kind: Link
    pos: int
    target: str


# The strength of each link.
type Links = dict[LinkKey, int]


@dataclass
class WordNetTables:
    links: Links = field(default_factory=dict)
    # Frequencies in the sense-tagged corpus: of each lower-case lemma, and of each word as a name.
    usage: dict[Lemma, float] = field(default_factory=lambda: defaultdict(float))
    name_usage: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    offensive: set[str] = field(default_factory=set)
    phrases: set[str] = field(default_factory=set)


def read_wordnet(wordnet: Any) -> WordNetTables:
    """Flatten an NLTK WordNet reader."""
    tables = WordNetTables()
    with wordnet.open("cntlist.rev") as lines:
        counts = {key: int(count) for key, _, count in map(str.split, lines.read().splitlines())}
    senses: dict[Lemma, dict[Any, float]] = defaultdict(dict)
    for synset in wordnet.all_synsets():
        pos = WORDNET_POS.index(synset.pos().replace("s", "a"))
        for lemma in synset.lemmas():
            name, weight = lemma.name(), counts.get(lemma.key(), 0) + 0.5
            word = name.lower()
            if not _SINGLE_WORD.fullmatch(word):
                if 1 <= word.count("_") <= 3 and word.replace("_", "").isalpha():
                    tables.phrases.add(word.replace("_", " "))
                continue
            senses[Lemma(word, pos)][synset] = weight
            if name == word:
                tables.usage[Lemma(word, pos)] += weight
            else:
                tables.name_usage[word] += weight
    totals = {lemma: sum(weights.values()) for lemma, weights in senses.items()}
    for (word, pos), weights in senses.items():
        overlaps: dict[str, float] = defaultdict(float)
        for synset, weight in weights.items():
            probability = weight / totals[Lemma(word, pos)]
            for other in _get_single_words(synset):
                synonym = Lemma(other, pos)
                overlaps[other] += (probability * senses[synonym][synset] / totals[synonym]) ** 0.5
            for kind, other in _iter_related_words(synset):
                tables.links[LinkKey(word, kind, pos, other)] = 0
            usages = {usage.lemma_names()[0] for usage in synset.usage_domains()}
            if usages & _OFFENSIVE_USAGES and probability >= _MIN_OFFENSIVE_SENSE_PROBABILITY:
                tables.offensive.add(word)
        for other, overlap in overlaps.items():
            tables.links[LinkKey(word, Link.SYNONYM, pos, other)] = max(1, round(255 * overlap))
    return tables


def _get_single_words(synset: Any) -> list[str]:
    names = dict.fromkeys(map(str.lower, synset.lemma_names()))
    return [word for word in names if _SINGLE_WORD.fullmatch(word)]


def _iter_related_words(synset: Any) -> Iterator[tuple[Link, str]]:
    # Satellite adjectives have no antonyms in WordNet, so they inherit those of their head.
    heads = synset.similar_tos() if synset.pos() == "s" else [synset]
    antonym_synsets = [
        antonym.synset()
        for head in heads
        for lemma in head.lemmas()
        for antonym in lemma.antonyms()
    ]
    for kind, others in (
        (Link.HYPERNYM, synset.hypernyms()),
        (Link.HYPONYM, synset.hyponyms()),
        (Link.SIMILAR, synset.similar_tos()),
        (
            Link.OPPOSITE,
            antonym_synsets
            + [similar for other in antonym_synsets for similar in other.similar_tos()],
        ),
    ):
        yield from ((kind, word) for other in others for word in _get_single_words(other))
    for lemma in synset.lemmas():
        for antonym in lemma.antonyms():
            if _SINGLE_WORD.fullmatch(word := antonym.name().lower()):
                yield Link.ANTONYM, word
