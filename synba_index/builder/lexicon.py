"""Building the lexicon from NLTK's data, and adding the user's own pairs to one."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from synba_index.builder.inflections import Forms, build_forms
from synba_index.builder.word_lists import iter_content_lines, read_thesaurus
from synba_index.builder.wordnet import WORDNET_POS, Lemma, LinkKey, WordNetTables, read_wordnet
from synba_index.errors import SynbaError, import_optional
from synba_index.index import schema
from synba_index.index.lexicon import Lexicon
from synba_index.index.schema import ANY_POS, Link, Trait, sort_records
from synba_index.index.storage import Arrays, pack_lines

NLTK_PACKAGES = (
    "wordnet", "stopwords", "names", "opinion_lexicon", "vader_lexicon", "mwa_ppdb",
    "averaged_perceptron_tagger_eng", "universal_tagset",
)  # fmt: skip
# The pseudo-count that a thesaurus link adds to each of its lemmas.
_THESAURUS_USAGE = 0.25
# In tenths; above the swap table's minimum, so that no user word is filtered as rare.
_MIN_USER_WORD_ZIPF = 30
_PPDB = "misc/mwa_ppdb/ppdb-1.0-xxxl-lexical.extended.synonyms.uniquepairs"
_TAGGER = "taggers/averaged_perceptron_tagger_eng/averaged_perceptron_tagger_eng"


def build_lexicon(nltk_data: Path, thesaurus: Path | None, phrases: Path | None) -> Lexicon:
    import nltk
    from nltk.corpus import wordnet

    frequencies = import_optional("wordfreq", "sources").get_frequency_dict("en")

    def get_zipf(word: str) -> float:
        return float(np.log10(frequencies[word])) + 9 if word in frequencies else 0.0

    # NLTK refuses to read outside its search path.
    nltk.data.path.insert(0, str(nltk_data.absolute()))
    try:
        stop_words = _read_resource("corpora/stopwords/english").split()
        tagger = _build_tagger_arrays()
        paraphrases = [line.split() for line in _read_resource(_PPDB).splitlines()]
        tables = read_wordnet(wordnet)
        if thesaurus:
            tables.links |= read_thesaurus(thesaurus)
        for word, kind, pos, other in tables.links:
            if kind == Link.LISTED:
                tables.usage[Lemma(word, pos)] += _THESAURUS_USAGE
                tables.usage[Lemma(other, pos)] += _THESAURUS_USAGE
        forms = build_forms(tables.usage, get_zipf)
        bases = _find_base_forms(wordnet, tables, {*frequencies, *(word for word, _, _ in forms)})
        linked = {word for link in tables.links for word in (link.word, link.target)}
        words = sorted({*linked, *stop_words, *(word for word, _, _ in [*forms, *bases])})
        attributes = _compute_word_attributes(words, tables, forms, stop_words, get_zipf)
    except LookupError as error:
        raise SynbaError(
            f"NLTK data is missing from {nltk_data}, or is writable by other users. Run: "
            f"python -m nltk.downloader -d {nltk_data} {' '.join(NLTK_PACKAGES)}"
        ) from error
    ids = {word: word_id for word_id, word in enumerate(words)}
    for pair in paraphrases:
        if len(pair) == 2 and pair[0] in ids and pair[1] in ids:
            tables.links[LinkKey(min(pair), Link.PARAPHRASE, ANY_POS, max(pair))] = 0
    links = [
        (ids[word], kind, pos, ids[target], strength)
        for (word, kind, pos, target), strength in tables.links.items()
    ]
    listed_phrases = [line for _, line in iter_content_lines(phrases)] if phrases else []
    return Lexicon(
        {
            "words": pack_lines(words),
            "word_facts": attributes,
            "links": sort_records(list(links), schema.LINK),
            "bases": sort_records(
                [(ids[word], ids[lemma], pos) for word, lemma, pos in bases], schema.BASE
            ),
            "forms": sort_records(
                [
                    (ids[word], ids[lemma], tag, fraction)
                    for (word, lemma, tag), fraction in forms.items()
                ],
                schema.FORM,
            ),
            "stop_words": pack_lines(stop_words),
            "phrases": pack_lines(sorted({*tables.phrases, *listed_phrases})),
            **tagger,
        }
    )


def add_user_pairs(
    lexicon: Lexicon, synonyms: Sequence[tuple[str, str]], antonyms: Sequence[tuple[str, str]]
) -> Lexicon:
    """A copy with the user's pairs as symmetric links, which replace other links between them."""
    if not synonyms and not antonyms:
        return lexicon
    user_words = sorted({word for pair in (*synonyms, *antonyms) for word in pair})
    words = lexicon.words + [word for word in user_words if word not in lexicon.ids]
    ids = {word: word_id for word_id, word in enumerate(words)}
    added: list[tuple[int, ...]] = [
        (ids[first], kind, ANY_POS, ids[second], strength)
        for kind, strength, pairs in (
            (Link.SYNONYM, 255, synonyms), (Link.LISTED, 0, synonyms), (Link.RATED, 9, synonyms),
            (Link.ANTONYM, 0, antonyms),
        )
        for pair in pairs
        for first, second in (pair, pair[::-1])
    ]  # fmt: skip
    old, new = lexicon.links.records, np.array(added, dtype=schema.LINK)
    old_keys, new_keys = (
        links["word"].astype(np.int64) << 32 | links["target"] for links in (old, new)
    )
    is_replaced = np.isin(old_keys, new_keys)
    bases = np.array([(ids[word], ids[word], ANY_POS) for word in user_words], dtype=schema.BASE)
    attributes = np.concatenate(
        [lexicon.word_attributes, np.zeros(len(words) - len(lexicon.words), schema.WORD)]
    )
    for word in user_words:
        attributes["traits"][ids[word]] |= int(Trait.ENGLISH)
        attributes["zipf"][ids[word]] = max(attributes["zipf"][ids[word]], _MIN_USER_WORD_ZIPF)
    changed = {
        "words": pack_lines(words),
        "word_facts": attributes,
        "links": sort_records(np.concatenate([old[~is_replaced], new]), schema.LINK),
        "bases": np.unique(np.concatenate([lexicon.bases.records, bases])),
    }
    return Lexicon(lexicon.arrays | changed)


def _read_resource(resource: str) -> str:
    import nltk

    return str(nltk.data.load(resource, format="text", cache=False))


def _find_base_forms(
    wordnet: Any, tables: WordNetTables, attested: set[str]
) -> list[tuple[str, str, int]]:
    lemmas = {(word, pos) for word, kind, pos, _ in tables.links if kind == Link.SYNONYM}
    # The public morphy gives the first lemma only; synsets() uses them all.
    return [
        (word, lemma, pos)
        for word in attested | {word for word, _ in lemmas}
        for pos, code in enumerate(WORDNET_POS)
        for lemma in set(wordnet._morphy(word, code))
        if (lemma, pos) in lemmas
    ]


def _compute_word_attributes(
    words: list[str],
    tables: WordNetTables,
    forms: Forms,
    stop_words: list[str],
    get_zipf: Callable[[str], float],
) -> np.ndarray:
    positive, negative = (
        set(_read_resource(f"corpora/opinion_lexicon/{polarity}-words.txt").splitlines())
        for polarity in ("positive", "negative")
    )
    vader_lines = _read_resource(
        "sentiment/vader_lexicon.zip/vader_lexicon/vader_lexicon.txt"
    ).splitlines()
    valence = {
        word: float(mean) for word, mean, *_ in (line.split("\t") for line in vader_lines if line)
    }
    given_names = set(
        (_read_resource("corpora/names/male.txt") + _read_resource("corpora/names/female.txt"))
        .lower()
        .split()
    )
    usage: dict[str, float] = defaultdict(float)
    main_lemma: dict[str, str] = {}
    for word, lemma, tag in sorted(forms, key=forms.__getitem__):
        usage[word] = max(usage[word], tables.usage[Lemma(lemma, schema.POS_OF_TAG[tag])])
        main_lemma[word] = lemma
    attributes = []
    for word in words:
        lemma = main_lemma.get(word, word)
        name_usage = tables.name_usage.get(word, 0) + 2 * (word in given_names)
        polarity_word = word if word in positive or word in negative else lemma
        traits = (
            Trait.ENGLISH * (word in main_lemma or word in stop_words)
            | Trait.NAME * (name_usage > usage[word])
            | Trait.OFFENSIVE * (lemma in tables.offensive)
            | Trait.POSITIVE * (polarity_word in positive)
            | Trait.NEGATIVE * (polarity_word in negative)
        )
        strength = valence.get(word, valence.get(lemma, 0))
        attributes.append((round(10 * get_zipf(word)), round(10 * strength), traits))
    return np.array(attributes, dtype=schema.WORD)


def _build_tagger_arrays() -> Arrays:
    weights, known_words = (
        json.loads(_read_resource(f"{_TAGGER}.{part}.json")) for part in ("weights", "tagdict")
    )
    mapping = _read_resource("taggers/universal_tagset/en-ptb.map").splitlines()
    universal = dict(line.split("\t") for line in mapping if line)
    # Descending, so that argmax breaks ties as NLTK does.
    tags = sorted({tag for scores in weights.values() for tag in scores}, reverse=True)
    features = sorted(feature for feature, scores in weights.items() if scores)
    records = [
        (row, tags.index(tag), round(1000 * weight))
        for row, feature in enumerate(features)
        for tag, weight in weights[feature].items()
    ]
    return {
        "tagger_features": pack_lines(features),
        "tagger_weights": sort_records(list(records), schema.TAGGER_WEIGHT),
        "tagger_tags": pack_lines(f"{tag} {universal.get(tag, 'X')}" for tag in tags),
        "tagger_known_words": pack_lines(
            f"{word} {tag}" for word, tag in sorted(known_words.items())
        ),
    }
