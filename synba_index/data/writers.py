"""Writing records in the formats that `readers` reads."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

from synba_index.data.formats.arrow import encode_class_names
from synba_index.data.table import PROBLEM_KEY, Record, Table
from synba_index.errors import SynbaError
from synba_index.utils.files import write_atomically

# Excel's limits.
_MAX_CELL_LENGTH = 32_767
_MAX_SHEET_ROW_COUNT = 1_048_576
_MAX_EXACT_INTEGER = 10**15
# Characters that XML forbids or normalizes, and an underscore that would start an escape.
_XLSX_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_table(path: Path, source: Table, records: Iterable[Record]) -> None:
    """Write `records` with the columns of `source`, in the format of the extension of `path`."""
    suffix = path.suffix.lower() or ".tsv"
    if suffix not in _WRITERS:
        raise SynbaError(f"Cannot write {path}. End its name in one of: {', '.join(_WRITERS)}.")
    # `source.columns` covers only the first records of a source that has no schema.
    keys = dict.fromkeys(chain(source.columns, chain.from_iterable(source.iter_records())))
    columns = [key for key in keys if key != PROBLEM_KEY]
    separator = source.separator.replace("\t", ",") if suffix == ".csv" else "\t"
    writer = _write_delimited if suffix == ".txt" and len(columns) > 1 else _WRITERS[suffix]
    with write_atomically(path) as temporary_path:
        writer(temporary_path, replace(source, columns=columns, separator=separator), records)


def _encode_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=str)


def _format_cell(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return _encode_json(value)
    return "" if value is None else str(value)


def _iter_rows(source: Table, records: Iterable[Record]) -> Iterable[list[Any]]:
    rows = ([record.get(column) for column in source.columns] for record in records)
    return chain([source.columns] if source.has_header else [], rows)


def _write_delimited(path: Path, source: Table, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=source.separator)
        quoting_writer = csv.writer(file, delimiter=source.separator, quoting=csv.QUOTE_ALL)
        for row in _iter_rows(source, records):
            cells = list(map(_format_cell, row))
            # Quoting every cell distinguishes a tab in a text from two rows of an unquoted TSV.
            (quoting_writer if "\t" in "".join(cells) else writer).writerow(cells)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(line + "\n" for line in lines)


def _write_json_lines(path: Path, _: Table, records: Iterable[Record]) -> None:
    _write_lines(path, map(_encode_json, records))


def _write_json(path: Path, _: Table, records: Iterable[Record]) -> None:
    _write_lines(path, [_encode_json(list(records), indent=1)])


def _write_plain_text(path: Path, source: Table, records: Iterable[Record]) -> None:
    def format_line(record: Record) -> str:
        text = _format_cell(record.get(source.columns[0]))
        if "\n" in text or "\r" in text:
            raise SynbaError("A text has a line break, which .txt cannot store. Write .jsonl.")
        return text

    _write_lines(path, map(format_line, records))


def _write_parquet(path: Path, source: Table, records: Iterable[Record]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    is_parquet = source.name.lower().endswith(".parquet") and Path(source.name).is_file()
    types = {f.name: f.type for f in parquet.read_schema(source.name)} if is_parquet else {}
    records = list(records)

    def create_array(column: str) -> Any:
        values = [record.get(column) for record in records]
        try:
            return pa.array(values, types.get(column))
        except pa.ArrowException, OverflowError, UnicodeError:
            # A Parquet column has one type, so a column of mixed types is stored as text.
            encoded = [
                None if value is None else _format_cell(value).encode(errors="backslashreplace")
                for value in values
            ]
            return pa.array(encoded, pa.string())

    arrays = {column: create_array(column) for column in source.columns}
    parquet.write_table(pa.table(arrays, metadata=encode_class_names(source.class_names)), path)


def _write_spreadsheet(path: Path, source: Table, records: Iterable[Record]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    # Converted first, since an unsaved write-only workbook leaves a temporary file open.
    rows = [list(map(_convert_xlsx_value, row)) for row in _iter_rows(source, records)]
    if len(rows) > _MAX_SHEET_ROW_COUNT:
        raise SynbaError(f"An xlsx sheet holds {_MAX_SHEET_ROW_COUNT:,} rows. Write .csv instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        cells = [WriteOnlyCell(sheet, value) for value in row]
        for cell in cells:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # never a formula
        sheet.append(cells)
    book.save(path)


def _convert_xlsx_value(value: Any) -> Any:
    """`value` if xlsx has an exact type for it, else its escaped text."""
    if isinstance(value, int | float | Decimal):
        limit = math.inf if isinstance(value, float) else _MAX_EXACT_INTEGER
        if -limit < value < limit:
            return value
    elif value is None or (
        isinstance(value, date | time | timedelta) and getattr(value, "tzinfo", None) is None
    ):
        return value
    text = _XLSX_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", _format_cell(value))
    if len(text) > _MAX_CELL_LENGTH:
        raise SynbaError(
            f"A cell has {len(text):,} characters; xlsx holds {_MAX_CELL_LENGTH:,}. "
            "Write .csv or .jsonl instead."
        )
    return text


_WRITERS: dict[str, Callable[[Path, Table, Iterable[Record]], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_spreadsheet,
    ".txt": _write_plain_text,
}
