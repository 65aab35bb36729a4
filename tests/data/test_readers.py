import hashlib
import json
import tracemalloc
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from synba_index.data.dataset import Dataset
from synba_index.data.formats import delimited, json_files
from synba_index.data.lines import MAX_RECORD_LENGTH
from synba_index.data.readers import open_table
from synba_index.data.writers import write_table
from synba_index.defaults import MAX_TEXT_LENGTH
from synba_index.errors import SynbaError

TEXTS = ["NA", "null", "007", 'She said "no", twice;\nthen left', "=1+1", "naïve 😍"]
FRAME = pd.DataFrame({"ID": range(6), "Text": TEXTS, "LABEL": [0, 1] * 3})
FRAME_ROWS = list(zip(TEXTS, [0, 1] * 3, strict=True))
CLASSES = ["NEGATIVE", "POSITIVE"]
NUMBERED = {"no_header": True, "text_columns": ["2"], "label_column": "1"}


def read_rows(data, **options):
    dataset = Dataset(data, **options)
    dataset.match_labels(CLASSES, {})
    return [(*row.fields, row.label) for row in dataset.iter_rows()]


@pytest.fixture
def write_file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda path: FRAME.to_csv(path, index=False)),
        (
            "b.CSV",
            lambda path: FRAME.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
        ),
        ("a.tsv", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("a.txt", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("no_extension", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("a.json", lambda path: FRAME.to_json(path, orient="records")),
        ("b.json", lambda path: FRAME.to_json(path)),
        ("c.json", lambda path: FRAME.to_json(path, orient="table")),
        ("d.json", lambda path: FRAME.to_json(path, orient="split")),
        ("a.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("a.parquet", FRAME.to_parquet),
        ("a.xlsx", lambda path: write_table(path, open_table(FRAME), FRAME.to_dict("records"))),
    ],
)
def test_file_formats_give_equal_rows(tmp_path, name, write):
    write(tmp_path / name)
    assert read_rows(tmp_path / name) == FRAME_ROWS


@pytest.mark.parametrize(
    "content",
    [
        "text,label\ngood,1\nbad,0",
        "Reviews of 2026\n\nText;Label\n\ngood;1,0\n;\nbad;0,0\n",
        "Review,,\nid, TEXT ,Sentiment\n1,good,Positive\n2,bad, neg \n",
        "sep=|\ntext|label\ngood|TRUE\ntext|label\nbad|false\n",
        'text, label\n"good", "1"\nbad, 0\n',
    ],
)
def test_csv_dialect_and_header_are_detected(write_file, content):
    assert read_rows(write_file("a.csv", content)) == [("good", 1), ("bad", 0)]


def test_xlsx_title_is_skipped_and_escapes_are_decoded(tmp_path):
    rows = [["Survey", None], [None, None], ["Text", "Label"], [12, 1.0], ["a_x000D_\nb", 0]]
    pd.DataFrame(rows).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert read_rows(tmp_path / "a.xlsx") == [("12", 1), ("a\r\nb", 0)]


def test_plain_text_has_one_row_per_line(write_file):
    path = write_file("a.txt", "text\r\n\none, two\n")
    assert read_rows(path) == [("text", None), ("one, two", None)]


@pytest.mark.parametrize(
    "texts", [['"Go" he said', '"open'], ['"starts', "middle", 'ends"'], ['"starts', 'ends"']]
)
def test_unquoted_tsv_keeps_quotation_marks(write_file, texts):
    expected = [(text, 1) for text in texts]
    for header, line in (("text\tlabel\n", "{}\t1\n"), ("label\ttext\n", "1\t{}\n")):
        assert read_rows(write_file("a.tsv", header + "".join(map(line.format, texts)))) == expected


def test_unquoted_tsv_cells_are_not_merged(write_file):
    path = write_file("a.tsv", 'premise\thypothesis\tlabel\n"one\ttwo"\t1\n')
    assert read_rows(path) == [('"one', 'two"', 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"foo,bar\n1,2\n", "--text-column one of: 'foo', 'bar'"),
        ("a.csv", b"text,label\ncaf\xe9,1\n", "not UTF-8"),
        ("a.csv", b'text,label\nok,1\n"open,1\nnext,0\n', "line 3"),
        ("a.csv", b"text,text,label\na,b,1\n", "Several columns"),
        ("a.csv", b"text,label\n", "no rows"),
        ("a.csv", b"", "no rows"),
        ("a.json", b"[{", "Cannot read"),
        ("a.json", b'{"text": ["a"], "label": [0, 1]}', "differ in length"),
        ("a.xlsx", b"junk", "Cannot read"),
        ("a.parquet", b"junk", "Cannot read"),
        ("a.doc", b"junk", "Save it as"),
    ],
)
def test_invalid_file_error_names_cause(write_file, name, content, message):
    with pytest.raises(SynbaError, match=message):
        read_rows(write_file(name, content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "one"}\n{"text": \n{"TEXT": "three"}\n'),
        ("a.csv", "text,id\none,1\ntwo, with a comma,2\nthree,3\n"),
    ],
)
def test_malformed_row_affects_no_other_row(write_file, name, content):
    rows = Dataset(write_file(name, content)).iter_rows()
    assert [bool(row.problem) for row in rows] == [False, True, False]


@pytest.mark.parametrize(
    ("name", "template", "unit"),
    [
        ("a.txt", "one\n%s\nthree\n", "dull "),
        ("a.tsv", "text\tid\none\t1\n%s\t2\nthree\t3\n", "dull "),
        ("a.csv", 'text,id\none,1\n"%s",2\nthree,3\n', 'a, ""b"" '),
        ("a.csv", 'text,id\none,1\n"%s\nend",2\nthree,3\n', "dull "),
        ("a.csv", 'text,id\none,1\n"%s",2\nthree,3\n', "dull " * 4000 + "\n"),
        ("a.jsonl", '{"text": "one"}\n{"text": "%s"}\n{"text": "three"}\n', "dull "),
        ("a.json", '[{"text": "one"}, {"text": "%s"}, {"text": "three"}]', r"a\"\\\u00e9"),
    ],
    ids=range(7),
)
def test_overlong_row_is_rejected_in_bounded_memory(write_file, monkeypatch, name, template, unit):
    limit, length = MAX_RECORD_LENGTH // 100, 4_000_000
    for module in ("lines", "formats.delimited", "formats.json_files"):
        monkeypatch.setattr(f"synba_index.data.{module}.MAX_RECORD_LENGTH", limit)
    monkeypatch.setattr(delimited, "_HEAD_LINE_COUNT", 10)
    path = write_file(name, template % (unit * (length // len(unit))))
    tracemalloc.start()
    try:
        rows = list(Dataset(path).iter_rows())
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [row.fields for row in rows] == [("one",), ("",), ("three",)]
    assert f"more than {limit:,} characters" in rows[1].problem
    assert peak_bytes < length / 2


def test_json_chunk_boundaries_do_not_change_texts(write_file):
    texts = ['\\"é😍' * count for count in range(1, 3)] * 20
    with patch.object(json_files, "MAX_RECORD_LENGTH", 31):
        assert read_rows(write_file("a.json", json.dumps(texts))) == [(t, None) for t in texts]


def test_overlong_text_is_truncated_in_row_but_not_in_digest():
    text = "a" * 60_000
    dataset = Dataset([text])
    (row,) = dataset.iter_rows()
    assert len(row.fields[0]) == MAX_TEXT_LENGTH + 1 and "60,000 characters" in row.problem
    assert dataset.digest() == hashlib.sha256(f"(0, ('{text}',), None)".encode()).hexdigest()


@pytest.mark.parametrize("name", ["messages", "a.tsv", "a.txt", "a.csv", "a.train"])
def test_file_without_header_needs_no_header_option(write_file, name):
    path = write_file(
        name, '1\tgood, really\n0\t"bad\n1\tgood, really\n'.replace('"', '"' * (name != "a.csv"))
    )
    assert [row[1] for row in read_rows(path, **NUMBERED)] == [1, 0, 1]
    assert read_rows(path, **NUMBERED)[0] == ("good, really", 1)
    with pytest.raises(SynbaError, match="--no-header"):
        Dataset(path)


def test_single_column_without_header_is_the_text(write_file):
    path = write_file("lines", "one, two\nthree\nfour\n")
    assert read_rows(path, no_header=True) == [("one, two", None), ("three", None), ("four", None)]


@pytest.mark.parametrize("encode", [list, lambda row: {"text": row[0], "label": row[1]}])
def test_json_object_of_splits(write_file, encode):
    splits = {"val": [("a", "positive")], "test": [("b", "negative"), ("c", "positive")]}
    path = write_file("a.json", json.dumps({k: list(map(encode, v)) for k, v in splits.items()}))
    assert read_rows(path, split="val") == [("a", 1)]
    assert read_rows(path) == [("b", 0), ("c", 1)]
    with pytest.raises(SynbaError, match="val, test"):
        Dataset(path, split="dev")


class PolarsLikeFrame:
    def to_dicts(self):
        return [{"text": "good film"}, {"text": None}]


@pytest.mark.parametrize(
    "create",
    [
        lambda frame: frame,
        lambda frame: frame[["text"]].values,
        lambda frame: frame["text"],
        lambda frame: frame["text"].array,
        lambda frame: {"text": frame["text"]},
        lambda frame: frame.to_records(index=False),
        lambda frame: frame.itertuples(index=False),
        lambda frame: (text for text in frame["text"]),
        lambda frame: pa.table(frame),
        lambda frame: pa.table(frame)["text"],
        lambda frame: list(pa.table(frame)["text"]),
        lambda _: [{"text": np.str_("good film"), "id": 1}, {"text": pd.NA, "id": 2}],
        lambda _: PolarsLikeFrame(),
    ],
)
def test_containers_give_their_texts(create):
    frame = pd.DataFrame({"text": pd.array(["good film", pd.NA], dtype="string")})
    rows = [(row.fields, row.problem) for row in Dataset(create(frame)).iter_rows()]
    assert rows == [(("good film",), None), (("",), "the text is empty")]


def test_sequence_rows_are_pairs_or_labelled_texts():
    pairs = np.array([["a", "b"], ["c", "d"]])
    assert read_rows(pairs) == read_rows(list(pairs)) == [("a", "b", None), ("c", "d", None)]
    assert read_rows([("a", 1), ("b", 0)]) == [("a", 1), ("b", 0)]


def test_objects_are_not_converted_to_text():
    rows = Dataset([object(), ["a", "b", "c"], {"a"}]).iter_rows()
    assert [row.problem for row in rows] == ["the text cell holds no text"] * 3


def test_hugging_face_objects(datasets, tmp_path):
    full = datasets.Dataset.from_pandas(FRAME)
    splits = datasets.DatasetDict(train=full, test=full.select([0]))
    splits.save_to_disk(tmp_path / "saved")
    for data in (splits, tmp_path / "saved", {"train": FRAME, "test": FRAME[:1]}):
        assert read_rows(data, split="train") == FRAME_ROWS
        assert read_rows(data) == FRAME_ROWS[:1]
    assert read_rows(full.to_iterable_dataset()) == FRAME_ROWS
    assert read_rows(full.with_format("pandas")) == FRAME_ROWS


def test_directory_of_csv_files_keeps_na_as_text(datasets, tmp_path):
    (directory := tmp_path / "reviews").mkdir()
    FRAME[:3].to_csv(directory / "test-0.csv", index=False)
    FRAME[3:].to_csv(directory / "test-1.csv", index=False)
    FRAME[:1].to_csv(directory / "train.csv", index=False)
    assert read_rows(directory) == FRAME_ROWS
    assert read_rows(directory, split="train") == FRAME_ROWS[:1]


def test_parquet_class_names_are_read_and_written(datasets, tmp_path):
    data = datasets.Dataset.from_dict({"text": ["good", "bad"], "label": [0, 1]})
    data = data.cast_column("label", datasets.ClassLabel(names=["positive", "negative"]))
    data.to_parquet(tmp_path / "a.parquet")
    table = open_table(tmp_path / "a.parquet")
    write_table(tmp_path / "b.parquet", table, table.iter_records())
    for source in (data, table, data.data.table, tmp_path / "b.parquet"):
        assert read_rows(source) == [("good", 1), ("bad", 0)]
