import bz2
import gzip
import lzma
import subprocess
import sys
import zipfile

import faiss
import h5py
import numpy as np
import pytest

from synba_index import CandidateIndex, SynbaError
from synba_index.builder.neighbours import find_neighbours, quantize_vectors
from synba_index.builder.vectors import read_vectors
from synba_index.builder.word_lists import read_pairs, read_ratings
from synba_index.index.lookup import compute_scaled_cosines
from synba_index.index.storage import write_arrays

WORDS = "good bad dull boring movie film movies films table cloud gizmo doodah zorp".split()
PLAIN = b"good 1 0.5\nbad -1 2e-1\n"


@pytest.fixture
def vectors(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(len(WORDS), 40))
    matrix[1] = matrix[0] + 0.3 * matrix[1]
    path = tmp_path / "vectors.txt"
    path.write_text(
        "".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(WORDS, matrix, strict=True))
    )
    return path


def write_zip(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("vectors.txt", content)
        archive.writestr("__MACOSX/._vectors.txt", b"\0")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", PLAIN),
        ("word2vec.vec", b"2 2\n" + PLAIN.replace(b"\n", b" \r\n")),
        ("marked.txt", b"\xef\xbb\xbf" + PLAIN + b"\n"),
        ("cased.txt", b"Good 9 9\n. . . 1 1\n" + PLAIN),
        ("v.txt.gz", gzip.compress(PLAIN)),
        ("v.txt.bz2", bz2.compress(PLAIN)),
        ("v.txt.xz", lzma.compress(PLAIN)),
        ("v.zip", PLAIN),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_vector_formats(tmp_path, name, content):
    path = tmp_path / name
    write_zip(path, content) if name.endswith("zip") else path.write_bytes(content)
    words, matrix = read_vectors(path, 10, bool)
    assert words == ["good", "bad"]
    assert np.allclose(matrix, [[1, 0.5], [-1, 0.2]])


@pytest.mark.parametrize(
    "line", ["odd 1", "odd 1 x", "odd 1 nan", "odd 1 2 3", "odd " * 300_000], ids=len
)
def test_malformed_line_is_reported_and_old_index_is_kept(cli, tmp_path, line):
    (tmp_path / "v.txt").write_bytes(PLAIN + line.encode())
    write_arrays(tmp_path / "old.h5", {}, {})
    content = (tmp_path / "old.h5").read_bytes()
    assert "line 3" in cli("build-index", "--vectors=v.txt", "--out=old.h5", code=2)
    assert (tmp_path / "old.h5").read_bytes() == content


def test_truncated_vector_file_is_rejected(tmp_path):
    (tmp_path / "v.vec").write_bytes(b"3 2\n" + PLAIN)
    with pytest.raises(SynbaError, match="declares 3"):
        read_vectors(tmp_path / "v.vec", 10, bool)


def test_counter_fitting_applies_wordnet_and_user_pairs(cli, tmp_path, vectors):
    (tmp_path / "same.csv").write_text("word1,word2\nGizmo,Doodah\n")
    (tmp_path / "opposite.txt").write_text("table zorp\n")
    (tmp_path / "rated.tsv").write_text(
        "a\tb\tscore\ngood\tbad\t0\ndull\tboring\t9\nfilm\tcloud\t2\n"
    )
    output = cli(
        "build-index", f"--vectors={vectors}", "--out=fitted.h5", "--synonyms=same.csv",
        "--antonyms=opposite.txt", "--ratings=rated.tsv", "--faiss-index=flat.faiss",
    )  # fmt: skip
    cli("build-index", f"--vectors={vectors}", "--out=plain.h5", "--already-fitted")
    fitted, plain = CandidateIndex.load("fitted.h5"), CandidateIndex.load("plain.h5")
    for pair in (("dull", "boring"), ("movies", "films"), ("gizmo", "doodah")):
        assert fitted.similarity(*pair) > plain.similarity(*pair) + 0.2
    assert plain.similarity("good", "bad") > 0.9 and fitted.similarity("good", "bad") < 0.6
    assert fitted.vector("cloud") @ plain.vector("cloud") > 0.99
    assert "doodah" in fitted.relations("gizmo")["synonyms"]
    assert fitted.relations("zorp")["antonyms"] == ["table"]
    assert "over 3 known pairs" in output
    assert fitted.metadata["sources"][0]["name"] == "vectors.txt"
    _, found = faiss.read_index("flat.faiss").search(fitted.vector("dull")[None], 2)
    assert fitted.vocabulary[found[0, 1]] == fitted.neighbours("dull", 1)[0][0]


def test_input_file_is_rejected_as_output(cli, vectors):
    assert "overwritten" in cli("build-index", f"--vectors={vectors}", f"--out={vectors}", code=2)


@pytest.mark.parametrize(
    ("flag", "write"),
    [
        ("--out", lambda path: path.write_text("notes")),
        ("--out", lambda path: h5py.File(path, "w").close()),
        ("--faiss-index", lambda path: path.write_text("notes")),
        ("--faiss-index", lambda path: faiss.write_index(faiss.IndexFlatIP(2), str(path))),
    ],
)
def test_unrecognized_output_file_is_not_replaced(cli, tmp_path, vectors, flag, write):
    write(path := tmp_path / "existing")
    content = path.read_bytes()
    output = cli("build-index", f"--vectors={vectors}", "--out=new.h5", f"{flag}={path}", code=2)
    assert f"Choose another {flag}" in output and path.read_bytes() == content


def test_previous_outputs_are_replaced(cli, vectors):
    for word_count in (5, 4):
        cli(
            "build-index", f"--vectors={vectors}", "--out=a.h5", "--faiss-index=a.faiss",
            "--already-fitted", f"--max-words={word_count}",
        )  # fmt: skip
    assert len(CandidateIndex.load("a.h5")) == faiss.read_index("a.faiss").ntotal == 4


def test_write_failure_exits_with_error_and_leaves_no_file(tmp_path, vectors):
    """A file size limit makes writes fail as a full disk does."""
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000));"
        "from synba_index.cli.build_index import build_index_command; build_index_command()"
    )
    arguments = [f"--vectors={vectors}", "--out=a.h5", "--faiss-index=a.faiss", "--already-fitted"]
    process = subprocess.run(
        [sys.executable, "-B", "-c", program, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 3 and "Traceback" not in process.stderr
    assert list(tmp_path.iterdir()) == [vectors]


def test_neighbours_equal_brute_force_search():
    """Runs on the GPU where faiss-gpu has one."""
    vectors = quantize_vectors(np.random.default_rng(1).normal(size=(400, 16)))
    vectors[7] = vectors[3]
    table = compute_scaled_cosines(vectors[:, None], vectors[None]).astype(int)
    np.fill_diagonal(table, -99_999)
    ids, _ = find_neighbours(vectors, 20)
    assert np.array_equal(ids, np.argsort(-table, axis=1, kind="stable")[:, :20])


def test_word_lists_accept_common_separators(tmp_path):
    (path := tmp_path / "list.csv").write_text(
        '\ufeff"Big";"Large"\r\n;\r\n# note\r\nold\tnew\r\n', encoding="utf-8"
    )
    assert read_pairs(path) == [("big", "large"), ("old", "new")]
    path.write_text("Ratings\nw1;w2;score\nold;new;1,5\n")
    assert read_ratings(path) == [("old", "new", 1.5)]
