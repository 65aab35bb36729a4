"""Selecting the reader for a data source."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from synba_index.data.formats.arrow import read_parquet
from synba_index.data.formats.delimited import read_delimited, read_plain_text
from synba_index.data.formats.hub import read_hub_dataset
from synba_index.data.formats.json_files import read_json, read_json_lines
from synba_index.data.formats.objects import read_object
from synba_index.data.formats.spreadsheet import read_spreadsheet
from synba_index.data.table import ReadOptions, Table, translate_read_errors
from synba_index.errors import SynbaError

_READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
    ".xlsx": read_spreadsheet,
    ".txt": read_plain_text,
}


def open_table(
    data: Any,
    requested_columns: Sequence[str] = (),
    split: str | None = None,
    *,
    no_header: bool = False,
) -> Table:
    """Open a path, a data set name or in-memory data. `requested_columns` identify the header."""
    if isinstance(data, Table):
        return data
    options = ReadOptions(requested_columns, split, no_header)
    if isinstance(data, str | Path):
        with translate_read_errors(str(data)):
            table = _read_location(str(data), options)
    else:
        table = read_object(data, options)
    if not table.columns:
        raise SynbaError(f"There are no rows in {table.name}.")
    return table


def _read_location(location: str, options: ReadOptions) -> Table:
    path = Path(location)
    reader = _READERS.get(path.suffix.lower())
    if reader and not path.exists():
        raise SynbaError(f"There is no file {path}. Check the path.")
    if not path.is_file():
        return read_hub_dataset(location, options)
    if reader is None and path.suffix and not options.no_header:
        raise SynbaError(
            f"Cannot read {path}. Save it as one of: {', '.join(_READERS)}. For delimited text "
            "without a header, add --no-header."
        )
    return (reader or read_delimited)(path, options)
