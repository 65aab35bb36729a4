"""CSV, TSV and plain text files."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from synba_index.data.header_detection import (
    OVERLONG_ROW,
    Cells,
    find_header,
    iter_grid_records,
    skip_blank_rows,
)
from synba_index.data.lines import MAX_RECORD_LENGTH, create_overlong_record, iter_lines
from synba_index.data.table import ReadOptions, Record, Table
from synba_index.errors import SynbaError

_HEAD_LINE_COUNT = 1000


@dataclass(frozen=True)
class _Dialect:
    separator: str
    strict: bool = False
    skip_initial_space: bool = False
    is_quoted: bool = True


def read_delimited(path: Path, options: ReadOptions) -> Table:
    suffix = path.suffix.lower()
    head = list(islice(iter_lines(path), _HEAD_LINE_COUNT))
    separators = ",;|\t" if suffix == ".csv" and not options.no_header else "\t,;|"
    if options.no_header and suffix in (".tsv", ".txt"):
        separators = "\t"
    headers = {
        delimiter: find_header(_parse(head, _Dialect(delimiter)), options)
        for delimiter in separators
    }
    # On a tie the earlier separator wins, so the names are not compared.
    separator = max(separators, key=lambda delimiter: headers[delimiter]._replace(names=[]))
    header = headers[separator]
    rows = skip_blank_rows(_parse(head, _Dialect(separator)))
    _, *cells = next(islice(rows, max(header.data_start - 1, 0), None), [""])
    # In "text, label", the space is part of the separator.
    has_spaces = bool(cells) and all(cell.startswith(" ") for cell in cells)
    dialect = _Dialect(separator, skip_initial_space=has_spaces)
    if separator == "\t":
        is_quoted = _is_quoted_tsv(path, replace(dialect, strict=True), len(header.names))
        dialect = replace(dialect, is_quoted=is_quoted)
    header = find_header(_parse(head, dialect), options)

    def read() -> Iterator[Record]:
        rows = _parse(iter_lines(path), replace(dialect, strict=True), path)
        return iter_grid_records(rows, header)

    return Table(
        str(path), header.names, read, separator=separator, has_header=not options.no_header
    )


def read_plain_text(path: Path, options: ReadOptions) -> Table:
    """One text a line, unless the file is a tab-separated table, as spreadsheets save them."""
    head = list(islice(iter_lines(path), _HEAD_LINE_COUNT))
    header = find_header(_parse(head, _Dialect("\t")), options)
    tab_counts = [line.strip().count("\t") for line in head if line.strip()]
    is_rectangular = len(tab_counts) > 1 and min(tab_counts) == max(tab_counts) > 0
    if is_rectangular or (len(header.names) > 1 and (header.known_name_count or options.no_header)):
        return read_delimited(path, options)
    column = "1" if options.no_header else "text"

    def read() -> Iterator[Record]:
        for line in iter_lines(path):
            if len(line) > MAX_RECORD_LENGTH:
                yield create_overlong_record()
            elif line.strip():
                yield {column: line.rstrip("\r\n")}

    return Table(str(path), [column], read)


def _parse(lines: Iterable[str], dialect: _Dialect, path: Path | None = None) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH + 2))
    record_length = record_start = 0

    def limit_record_length() -> Iterator[str]:
        nonlocal record_length, record_start
        for line_number, line in enumerate(lines, 1):
            if is_first_line := not record_length:
                record_start = line_number
            record_length += len(line)
            if record_length <= MAX_RECORD_LENGTH:
                yield line
            elif line.count('"') % 2:
                # Opens a quoted cell or closes the open one, as the omitted line does.
                yield f'{dialect.separator}"\n'
            elif is_first_line:
                yield "\n"

    reader = csv.reader(
        limit_record_length(),
        delimiter=dialect.separator,
        strict=dialect.strict,
        skipinitialspace=dialect.skip_initial_space,
        quoting=csv.QUOTE_MINIMAL if dialect.is_quoted else csv.QUOTE_NONE,
    )
    try:
        for row in reader:
            yield row if record_length <= MAX_RECORD_LENGTH else OVERLONG_ROW
            record_length = 0
    except csv.Error as error:
        raise SynbaError(
            f"{path}, line {record_start}: a quotation mark is unmatched. Put the cell in "
            "quotes, and double the quotes inside it."
        ) from error


def _is_quoted_tsv(path: Path, dialect: _Dialect, column_count: int) -> bool:
    """False if quotation marks are text: parsing them fails, or merges complete rows or cells."""
    tab_counts: list[int] = []
    quote_count = merged_count = quoted_count = 0

    def count_tabs_and_quotes() -> Iterator[str]:
        nonlocal quote_count
        for line in iter_lines(path):
            tab_counts.append(line.count("\t"))
            quote_count += line.count('"')
            yield line

    try:
        for row in _parse(count_tabs_and_quotes(), dialect):
            if row and (len(tab_counts) > 1 or tab_counts[0] >= len(row)) and quote_count:
                all_cells_quoted = quote_count == 2 * (len(row) + "".join(row).count('"'))
                lines_are_complete = tab_counts[0] == tab_counts[-1] == column_count - 1
                is_complete = len(row) == column_count
                if lines_are_complete and not (all_cells_quoted and is_complete):
                    merged_count += row is not OVERLONG_ROW
                else:
                    quoted_count += 1
            tab_counts.clear()
            quote_count = 0
    except SynbaError:
        return False
    return merged_count <= quoted_count
