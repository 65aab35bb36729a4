"""The inflected forms of lemmas."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from synba_index.builder.wordnet import Lemma
from synba_index.errors import import_optional
from synba_index.index.schema import BASE_TAGS, POS_OF_TAG, TAGS

_UNIVERSAL_TAGS = ("NOUN", "VERB", "ADJ", "ADV")

type Forms = dict[tuple[str, str, int], int]


def build_forms(usage: Mapping[Lemma, float], get_zipf: Callable[[str], float]) -> Forms:
    """Each attested (word, lemma, tag), with its fraction of the word's usage, 0 to 255."""
    lemminflect = import_optional("lemminflect", "sources")
    analyses: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for lemma, pos in usage:
        if not lemma.isalpha() or not get_zipf(lemma):
            continue
        inflections = lemminflect.getAllInflections(lemma, _UNIVERSAL_TAGS[pos])
        if not inflections and _UNIVERSAL_TAGS[pos] in ("NOUN", "VERB") and not lemma.endswith("s"):
            inflections = lemminflect.getAllInflectionsOOV(lemma, _UNIVERSAL_TAGS[pos])
        inflections = {"VBN": inflections.get("VBD", ()), **inflections}
        for tag, name in enumerate(TAGS):
            if POS_OF_TAG[tag] != pos:
                continue
            forms = [lemma] if name in BASE_TAGS else inflections.get(name, ())
            # A mass noun is listed as its own plural, which would allow a swap to change number.
            forms = [form for form in forms if get_zipf(form) and (name, form) != ("NNS", lemma)]
            if forms and forms[0].isalpha():
                analyses[forms[0]].append((lemma, tag))
    fractions = {}
    for word, word_analyses in analyses.items():
        lemmas = {Lemma(lemma, POS_OF_TAG[tag]) for lemma, tag in word_analyses}
        total = sum(usage[key] for key in lemmas)
        for lemma, tag in word_analyses:
            fractions[word, lemma, tag] = round(255 * usage[Lemma(lemma, POS_OF_TAG[tag])] / total)
    return fractions
