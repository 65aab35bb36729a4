"""Finding the header among rows of cells, and converting the rows below it to records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from synba_index.data.columns import create_numbered_names, get_known_names, normalize_name
from synba_index.data.lines import create_overlong_record
from synba_index.data.table import PROBLEM_KEY, ReadOptions, Record, is_blank

type Cells = Sequence[Any]

# Replaces a row that exceeds MAX_RECORD_LENGTH.
OVERLONG_ROW = (PROBLEM_KEY,)
_HEAD_ROW_COUNT = 30


class Header(NamedTuple):
    """Ordered by plausibility: known names first, then table width, then the earliest row."""

    known_name_count: int
    spans_table: bool
    negated_data_start: int
    names: list[str]

    @property
    def data_start(self) -> int:
        """The index of the first data row among the non-blank rows."""
        return -self.negated_data_start


def skip_blank_rows(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if not all(map(is_blank, row)))


def find_header(rows: Iterable[Cells], options: ReadOptions) -> Header:
    """The row with the most known column names, else the first of the table's modal width."""
    head = list(islice(skip_blank_rows(rows), _HEAD_ROW_COUNT))
    if options.no_header:
        widths = [len(row) for row in head if row is not OVERLONG_ROW]
        width = _get_mode(widths)
        # Most rows of a table have one width; separators inside texts give varying widths.
        spans_table = width > 1 and 2 * widths.count(width) > len(widths)
        return Header(0, spans_table, 0, create_numbered_names(width))
    known_names = get_known_names(options.requested_columns)
    widths = [sum(not is_blank(cell) for cell in row) for row in head]
    modal_width = _get_mode(widths)
    headers = [Header(-1, False, 0, [])]
    for index, (row, width) in enumerate(zip(head, widths, strict=True)):
        names = ["" if cell is None else str(cell).strip() for cell in row]
        known_count = len(known_names.intersection(map(normalize_name, names)))
        # A single known name may be a title, or a short text in a data row.
        if known_count == 1 and (width < modal_width or modal_width in widths[:index]):
            known_count = 0
        headers.append(Header(known_count, width >= modal_width > 1, -index - 1, names))
    return max(headers)


def iter_grid_records(rows: Iterable[Cells], header: Header) -> Iterator[Record]:
    for row in islice(skip_blank_rows(rows), header.data_start, None):
        if row is OVERLONG_ROW:
            yield create_overlong_record()
        # Concatenated files repeat their header.
        elif not header.data_start or list(row) != header.names:
            record = dict(zip(header.names, row, strict=False))
            if not all(map(is_blank, row[len(header.names) :])):
                record[PROBLEM_KEY] = (
                    "the row has more cells than the header; put its text in quotes"
                )
            yield record


def _get_mode(widths: list[int]) -> int:
    """The most frequent width; the largest on a tie."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)
