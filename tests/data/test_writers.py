from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synba_index.data.readers import open_table
from synba_index.data.writers import write_table
from synba_index.errors import SynbaError


def round_trip(path, records):
    write_table(path, open_table(records), records)
    return list(open_table(path).iter_records())


@given(
    texts=st.lists(
        st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
        | st.text('a\t\n\r",', min_size=1),
        min_size=1,
        max_size=5,
    ),
    suffix=st.sampled_from([".csv", ".tsv", ".json", ".jsonl", ".parquet"]),
)
def test_texts_round_trip(tmp_path_factory, texts, suffix):
    records = [{"text": text, "label": "x"} for text in texts]
    assert round_trip(tmp_path_factory.getbasetemp() / f"table{suffix}", records) == records


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_column_absent_from_first_rows_is_written(tmp_path, suffix):
    records = [{"text": "a"}] * 1001 + [{"text": "b", "note": "kept"}]
    assert round_trip(tmp_path / f"a{suffix}", records)[-1] == records[-1]


def test_parquet_stores_mixed_types_as_text(tmp_path):
    records = [{"text": "a", "id": 1}, {"text": "b", "id": "x"}]
    assert [record["id"] for record in round_trip(tmp_path / "a.parquet", records)] == ["1", "x"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("bell\x07\r\n_x0041_", "bell\x07\r\n_x0041_"),
        (datetime(2026, 1, 2, tzinfo=UTC), "2026-01-02 00:00:00+00:00"),
        (datetime(2026, 1, 2), datetime(2026, 1, 2)),
        (["a", 1], '["a", 1]'),
        (1234567890123456789, "1234567890123456789"),
    ],
)
def test_xlsx_preserves_values_without_native_type(tmp_path, value, expected):
    (record,) = round_trip(tmp_path / "a.xlsx", [{"text": "a", "value": value}])
    assert record["value"] == expected


@pytest.mark.parametrize(
    ("name", "text"), [("a.xlsx", "a" * 40_000), ("a.txt", "a\nb")], ids=["xlsx", "txt"]
)
def test_lossy_write_is_refused(tmp_path, name, text):
    with pytest.raises(SynbaError, match=r"\.jsonl"):
        round_trip(tmp_path / name, [{"text": text}])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "no_header", "expected"),
    [
        ("text\tlabel\na\t1\n", False, "text,label\na,1\n"),
        ("text;label\na;1\n", False, "text;label\na;1\n"),
        ("a\t1\n", True, "a,1\n"),
    ],
)
def test_csv_separator_and_header(tmp_path, content, no_header, expected):
    (tmp_path / "input").write_text(content)
    table = open_table(tmp_path / "input", no_header=no_header)
    write_table(tmp_path / "output.csv", table, table.iter_records())
    assert (tmp_path / "output.csv").read_text() == expected
