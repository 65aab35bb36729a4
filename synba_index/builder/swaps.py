"""The swap table: the default recipe's candidates, after all context-independent filters."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations, starmap
from typing import NamedTuple

import numpy as np

from synba_index.index import schema
from synba_index.index.lexicon import Lexicon, compute_polarity
from synba_index.index.lookup import COSINE_SCALE, compute_scaled_cosines
from synba_index.index.schema import ANY_POS, POS_OF_TAG, RANKS_PER_SENSE, TAGS, Link, Trait

# Zipf frequency and valence are in tenths, and cosines in hundredths, as in the schema.
_MIN_ZIPF = 17
_MAX_VALENCE_GAP = 15
# Stricter thresholds for a pair that the thesaurus does not list.
_MIN_UNLISTED_COSINE = 60
_MAX_UNLISTED_VALENCE_GAP = 8
_USER_WORD_TAGS = [TAGS.index(tag) for tag in ("NN", "VB", "JJ", "RB")]

type Evidence = dict[tuple[int, int], dict[int, Counter[str]]]


class _Form(NamedTuple):
    word: int
    lemma: int
    tag: int
    fraction: int


def build_swaps(
    lexicon: Lexicon, words: list[str], fitted: np.ndarray, unfitted: np.ndarray
) -> np.ndarray:
    """Swaps between words that both have a vector."""
    rows = lexicon.find_vector_rows(words)
    rows[[lexicon.ids[word] for word in lexicon.closed_class_words if word in lexicon.ids]] = -1
    swaps = np.array(list(_iter_inflected_swaps(lexicon, rows >= 0)), dtype=schema.SWAP)
    word_rows: np.ndarray = rows.take(swaps["word"])
    target_rows: np.ndarray = rows.take(swaps["target"])
    for column, vectors in (("cosine", fitted), ("plain_cosine", unfitted)):
        cosines = compute_scaled_cosines(vectors[word_rows], vectors[target_rows])
        swaps[column] = np.rint(cosines / (COSINE_SCALE / 100))
    return schema.sort_records(swaps.compress(_compute_keep_mask(lexicon, swaps)), schema.SWAP)


def _get_linked_pairs(lexicon: Lexicon, *kinds: Link) -> set[tuple[int, int]]:
    links = lexicon.links.select("kind", kinds)
    return set(zip(links["word"].tolist(), links["target"].tolist(), strict=True))


def _collect_evidence(lexicon: Lexicon) -> Evidence:
    """The swap table's evidence fields, by (lemma, part of speech) and then by target lemma."""
    evidence: Evidence = defaultdict(lambda: defaultdict(Counter))
    senses = defaultdict(list)
    links = lexicon.links.select("kind", (Link.SYNONYM, Link.LISTED, Link.RATED))
    for word, kind, pos, target, strength in links.tolist():
        if kind != Link.LISTED:
            evidence[word, pos][target]["wordnet" if kind == Link.SYNONYM else "rating"] = strength
            continue
        sense, rank = divmod(strength, RANKS_PER_SENSE)
        evidence[word, pos][target].update(sense=sense + 1, rank=rank)
        evidence[target, pos][word]["returned"] = sense + 1
        if pos != ANY_POS:
            senses[word, pos, sense].append(target)
    for (_, pos, _), members in senses.items():
        for first, second in permutations(members, 2):
            evidence[first, pos][second]["siblings"] += 1
    return evidence


def _iter_inflected_swaps(lexicon: Lexicon, is_eligible: np.ndarray) -> Iterator[tuple[int, ...]]:
    evidence = _collect_evidence(lexicon)
    antonyms = _get_linked_pairs(lexicon, Link.ANTONYM, Link.OPPOSITE)
    paraphrases = _get_linked_pairs(lexicon, Link.PARAPHRASE)
    eligible_ids: list[int] = np.flatnonzero(is_eligible).tolist()
    forms: list[_Form] = list(starmap(_Form, lexicon.forms.select("word", eligible_ids).tolist()))
    # Words from the user's pairs have no recorded inflections, so each is its own base form.
    inflectable = set(lexicon.forms.records["word"].tolist())
    user_words = {
        word for word, pos in evidence if pos == ANY_POS and is_eligible[word]
    } - inflectable
    forms += [_Form(word, word, tag, 255) for word in user_words for tag in _USER_WORD_TAGS]
    words_by_form = {(lemma, tag): word for word, lemma, tag, _ in forms}
    lemmas: dict[int, set[int]] = defaultdict(set)
    for word, lemma, _, _ in forms:
        lemmas[word].add(lemma)
    seen = set()
    for word, lemma, tag, fraction in sorted(forms, key=lambda form: -form.fraction):
        # Use only the most frequent lemma of each (word, tag).
        if (word, tag) in seen:
            continue
        seen.add((word, tag))
        targets = evidence.get((lemma, POS_OF_TAG[tag]), {}) | evidence.get((lemma, ANY_POS), {})
        has_ratings = lemma in targets and targets[lemma]["rating"] > 0
        for other, fields in targets.items():
            target = words_by_form.get((other, tag))
            if target is None or lemmas[word] & lemmas[target]:
                continue
            if not antonyms.isdisjoint([(lemma, other), (other, lemma), (word, target)]):
                continue
            paraphrase = (min(lemma, other), max(lemma, other)) in paraphrases
            yield (
                word, tag, target, fields["sense"], fields["rank"],
                fields["rating"] or has_ratings, fields["returned"], min(fields["siblings"], 255),
                fields["wordnet"], paraphrase, 0, 0, fraction,
            )  # fmt: skip


def _compute_keep_mask(lexicon: Lexicon, swaps: np.ndarray) -> np.ndarray:
    """A mask of the swaps that keep the polarity and have enough evidence."""
    source: np.ndarray = lexicon.word_attributes.take(swaps["word"])
    target: np.ndarray = lexicon.word_attributes.take(swaps["target"])
    source_sign, target_sign = compute_polarity(source), compute_polarity(target)
    source_valence: np.ndarray = source["valence"].astype(int)
    target_valence: np.ndarray = target["valence"].astype(int)
    gap: np.ndarray = np.abs(source_valence - target_valence)
    gap *= source_valence * target_valence != 0
    # The polarity lists are incomplete, so a thesaurus synonym may have unknown polarity.
    is_listed: np.ndarray = swaps["sense"] > 0
    is_listed &= source_sign * target_sign >= 0
    is_listed &= gap <= _MAX_VALENCE_GAP
    evidence_count: np.ndarray = np.minimum(swaps["siblings"], 2)
    for field in ("returned", "wordnet", "paraphrase"):
        evidence_count += swaps[field] > 0
    is_corroborated: np.ndarray = evidence_count >= 2
    is_corroborated &= swaps["cosine"] >= _MIN_UNLISTED_COSINE
    is_corroborated &= source_sign == target_sign
    is_corroborated &= gap <= _MAX_UNLISTED_VALENCE_GAP
    mask: np.ndarray = is_listed | is_corroborated
    mask &= target["zipf"] >= _MIN_ZIPF
    mask &= target["traits"] & (Trait.NAME | Trait.OFFENSIVE) == 0
    return mask
