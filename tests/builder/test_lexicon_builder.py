"""Builds a lexicon from a miniature copy of NLTK's data."""

import json
import subprocess
import sys
import zipfile

import pytest

from synba_index import CandidateIndex
from synba_index.index.schema import TAGS

# part of speech: [(kind, lemmas, [(pointer, target index, lemma numbers)])]
SYNSETS = {
    "noun": [
        ("n", ["show"], [("~", 1, "0000")]),
        ("n", ["movie", "film", "moving_picture"], [("@", 0, "0000")]),
    ],
    "verb": [("v", ["buy", "purchase"], [])],
    "adj": [
        ("a", ["good"], [("!", 1, "0101"), ("&", 2, "0000")]),
        ("a", ["bad"], [("!", 0, "0101"), ("&", 3, "0000")]),
        ("s", ["superb"], [("&", 0, "0000")]),
        ("s", ["awful", "terrible"], [("&", 1, "0000")]),
    ],
    "adv": [("r", ["quickly"], [])],
}
LINE_LENGTH = 200


def create_wordnet_files():
    files = {"lexnames": "00\tall\t1\n", "index.sense": "", "cntlist.rev": ""}
    for name, synsets in SYNSETS.items():
        pos, data, entries = synsets[0][0], [], []
        for index, (kind, lemmas, pointers) in enumerate(synsets):
            words = " ".join(f"{lemma} 0" for lemma in lemmas)
            links = " ".join(
                f"{symbol} {LINE_LENGTH * target:08} {pos} {numbers}"
                for symbol, target, numbers in pointers
            )
            line = f"{LINE_LENGTH * index:08} 00 {kind} {len(lemmas):02} {words} "
            line += f"{len(pointers):03} {links} | gloss"
            data.append(line.ljust(LINE_LENGTH - 1) + "\n")
            entries += [f"{lemma} {pos} 1 0 1 0 {LINE_LENGTH * index:08}\n" for lemma in lemmas]
        files |= {
            f"data.{name}": "".join(data),
            f"index.{name}": "".join(entries),
            f"{name}.exc": "",
        }
    files["verb.exc"] = "bought buy\n"
    return {f"corpora/wordnet/{name}": text for name, text in files.items()}


@pytest.fixture(scope="module")
def built_index(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lexicon")
    tagger = "taggers/averaged_perceptron_tagger_eng/averaged_perceptron_tagger_eng"
    words = "movie film movies films bought purchased awful terrible superb good bad".split()
    files = create_wordnet_files() | {
        "corpora/stopwords/english": "the\n",
        "corpora/names/male.txt": "Bob\n",
        "corpora/names/female.txt": "Ann\n",
        "corpora/opinion_lexicon/positive-words.txt": "good\n",
        "corpora/opinion_lexicon/negative-words.txt": "awful\nterrible\nbad\n",
        "misc/mwa_ppdb/ppdb-1.0-xxxl-lexical.extended.synonyms.uniquepairs": "film\tmovie\n",
        "taggers/universal_tagset/en-ptb.map": "NN\tNOUN\n",
        f"{tagger}.weights.json": json.dumps({"bias": {"NN": 1.0}}),
        f"{tagger}.tagdict.json": json.dumps({"cat": "NN"}),
        "sentiment/README": "",
        "thesaurus.txt": "movie noun: film\nbuy verb: purchase\n"
        "awful adjective: terrible superb ; good\n",
        "vectors.txt": "".join(f"{word} 1 {n} 2\n" for n, word in enumerate(words)),
    }
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    with zipfile.ZipFile(directory / "sentiment/vader_lexicon.zip", "w") as archive:
        archive.writestr("vader_lexicon/vader_lexicon.txt", "awful\t-2.0\t0\n")
    for path in directory.rglob("*"):
        path.chmod(0o755)
    arguments = (
        "build-index --vectors vectors.txt --nltk-data . --thesaurus thesaurus.txt --out i.h5"
    )
    # NLTK keeps its reader for the life of a process.
    subprocess.run(
        [sys.executable, "-m", "synba_index", *arguments.split()], cwd=directory, check=True
    )
    return CandidateIndex.load(directory / "i.h5")


def get_swaps(index, word):
    lexicon = index.lexicon
    return {
        (lexicon.words[target], TAGS[tag])
        for _, tag, target, *_ in index.swaps.get_records(lexicon.ids[word])
    }


def test_relations_and_phrases(built_index):
    assert built_index.relations("films") == {
        "synonyms": ["film", "movie"],
        "hypernyms": ["show"],
        "hyponyms": [],
        "antonyms": [],
    }
    assert built_index.relations("good")["antonyms"] == ["bad"]
    assert "purchase" in built_index.relations("bought", "verb")["synonyms"]
    assert built_index.lexicon.phrases == {"moving picture"}


def test_swaps_preserve_inflection(built_index):
    assert get_swaps(built_index, "movies") == {("films", "NNS")}
    assert get_swaps(built_index, "bought") == {("purchased", "VBD"), ("purchased", "VBN")}


def test_indirect_antonyms_in_thesaurus_are_excluded(built_index):
    assert get_swaps(built_index, "awful") == {("terrible", "JJ")}
