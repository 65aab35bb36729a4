"""Looks up the forms of lemmas, and the lemmas and tags of forms."""

from collections import defaultdict
from functools import lru_cache

from synba_index.index.lexicon import Lexicon
from synba_index.index.schema import BASE_TAGS, TAGS


@lru_cache(maxsize=100_000)
def get_possible_tags(word: str, lexicon: Lexicon) -> dict[str, int]:
    """The lower-case word's tags, each with its relative frequency from 0 to 255."""
    fractions: dict[str, int] = defaultdict(int)
    if (word_id := lexicon.ids.get(word)) is not None:
        forms = lexicon.forms.records[lexicon.forms.span(word_id)]
        for tag, fraction in zip(forms["tag"].tolist(), forms["share"].tolist(), strict=True):
            fractions[TAGS[tag]] = max(fraction, fractions[TAGS[tag]])
    return dict(fractions)


@lru_cache(maxsize=100_000)
def get_lemmas(word: str, lexicon: Lexicon) -> frozenset[str]:
    """The word itself, and each lemma of which it is a form."""
    if (word_id := lexicon.ids.get(word)) is None:
        return frozenset([word])
    lemma_ids = lexicon.forms.records["lemma"][lexicon.forms.span(word_id)]
    return frozenset([word, *(lexicon.words[lemma_id] for lemma_id in lemma_ids)])


def get_head_index(phrase: str, tag: str) -> int:
    """The inflected word of a phrase: the first of a verb's, and otherwise the last."""
    return 0 if tag.startswith("V") else phrase.count(" ")


def inflect_phrase(phrase: str, tag: str, lexicon: Lexicon) -> str | None:
    """The phrase with its head in the form for `tag`, or None if there is no such form."""
    if tag in BASE_TAGS:
        return phrase
    words, head = phrase.split(" "), get_head_index(phrase, tag)
    prefix, hyphen, lemma = words[head].rpartition("-")
    if not lemma:
        return None
    form = _get_forms(lexicon).get((lemma, tag))
    is_regular_compound = hyphen and lemma in lexicon.stop_words
    if tag == "NNS" and (is_regular_compound or (lemma not in lexicon.ids and lemma[-1] != "s")):
        form = f"{lemma}s"  # top-ups, chatbots
    if form is None:
        return None
    words[head] = prefix + hyphen + form
    return " ".join(words)


@lru_cache(maxsize=2)
def _get_forms(lexicon: Lexicon) -> dict[tuple[str, str], str]:
    forms, words = lexicon.forms.records, lexicon.words
    columns = (forms[name].tolist() for name in ("word", "lemma", "tag"))
    return {
        (words[lemma], TAGS[tag]): words[word] for word, lemma, tag in zip(*columns, strict=True)
    }
