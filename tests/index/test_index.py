import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from synba_index import CandidateIndex, SynbaError
from synba_index.index import storage
from synba_index.index.lookup import get_shipped_index_path


def test_shipped_index_size_and_vocabulary(index):
    assert get_shipped_index_path().stat().st_size <= 25_000_000
    assert len(index) >= 50_000
    assert not any(word in index for word in ("nunca", "teatro", "seg", "guillaume"))


def test_stored_neighbours_equal_exhaustive_search(index):
    for word in ("dull", "movies", "quickly", "zebra"):
        assert index.neighbours(word, 50) == index.neighbours(word, 80)[:50]
        other, cosine = index.neighbours(word, 1)[0]
        assert index.similarity(word.upper(), other) == cosine
        assert index.vector(word) @ index.vector(other) == pytest.approx(cosine, abs=1e-4)


def test_synonym_similarity_exceeds_antonym_similarity(index):
    assert index.similarity("dull", "boring") > 0.7 > 0.3 > index.similarity("good", "bad")


def test_unknown_words(index):
    assert index.neighbours("qzx") == []
    assert index.similarity("qzx", "dull") is None
    assert not any(index.relations("qzx").values())


def test_batch_lookups_equal_single_lookups(index):
    ids, cosines = index.neighbours_batch(["Dull", "qzx"], k=3)
    assert [index.vocabulary[n] for n in ids[0]] == [w for w, _ in index.neighbours("dull", 3)]
    assert cosines[0] == pytest.approx([c for _, c in index.neighbours("dull", 3)])
    assert (ids[1] == -1).all() and np.isnan(cosines[1]).all()
    pairs = index.similarity_batch(["dull", "qzx"], ["boring", "dull"])
    assert pairs[0] == index.similarity("dull", "boring") and np.isnan(pairs[1])


def test_relations_filter_by_pos_and_lemmatize(index):
    assert "film" in index.relations("movies")["synonyms"]
    assert "rodent" in index.relations("mice")["hypernyms"]
    assert "poodle" in index.relations("dogs")["hyponyms"]
    assert "lively" in index.relations("dull", "adjective")["antonyms"]
    assert "lively" not in index.relations("dull", "verb")["antonyms"]


def test_index_pickles_by_path(index):
    assert len(pickled := pickle.dumps(index)) < 500
    assert pickle.loads(pickled).neighbours("dull") == index.neighbours("dull")


@pytest.mark.parametrize("arguments", ["'lookup', 'dull'", "'--help'", "'run', '--help'"])
def test_lookup_and_help_do_not_import_torch(arguments):
    program = (
        "import sys; from synba_index.cli.main import synba;"
        f"synba([{arguments}], standalone_mode=False);"
        "assert not {'torch', 'faiss', 'nltk', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@given(
    array=arrays(st.sampled_from(["i1", "<u2", "<i4"]), array_shapes(max_dims=2, min_side=0)),
    words=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n"), min_size=1)),
)
def test_arrays_round_trip(tmp_path_factory, array, words):
    path = tmp_path_factory.getbasetemp() / "round-trip.h5"
    storage.write_arrays(path, {"array": array, "words": storage.pack_lines(words)}, {"n": 1})
    read, metadata = storage.read_arrays(path)
    assert np.array_equal(read["array"], array) and metadata["n"] == 1
    assert storage.unpack_lines(read["words"]) == words


def create_editor(change):
    def corrupt_file(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return corrupt_file


def add_virtual_dataset(file):
    layout = h5py.VirtualLayout((4,), "u1")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
    file.create_virtual_dataset("leak", layout)


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "truncated or corrupt"),
        (lambda path: path.write_text("hello"), "not a SynBA index"),
        (lambda path: h5py.File(path, "w").close(), "not a SynBA index"),
        (lambda path: path.unlink(), "No index"),
        (create_editor(lambda f: f["grid"].write_direct(np.zeros((30, 30)))), "checksum"),
        (create_editor(lambda f: f.attrs.modify("version", 99)), "Upgrade"),
        (create_editor(lambda f: f.update(leak=h5py.ExternalLink("other.h5", "/"))), "links"),
        (
            create_editor(
                lambda f: f.create_dataset("leak", (4,), "u1", external=[("secret", 0, 4)])
            ),
            "links",
        ),
        (create_editor(add_virtual_dataset), "links"),
        (
            create_editor(lambda f: f.create_dataset("huge", (10**12,), "u1", chunks=(10,))),
            "corrupt",
        ),
        (lambda path: None, "lacks"),
    ],
)
def test_invalid_index_file_is_rejected(tmp_path, corrupt_file, message):
    path = tmp_path / "index.h5"
    storage.write_arrays(path, {"grid": np.ones((30, 30))}, {})
    corrupt_file(path)
    with pytest.raises(SynbaError, match=message):
        CandidateIndex.load(path)
