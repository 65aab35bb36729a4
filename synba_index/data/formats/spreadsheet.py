"""xlsx files."""

from collections.abc import Iterator
from pathlib import Path

from synba_index.data.header_detection import Cells, find_header, iter_grid_records
from synba_index.data.table import ReadOptions, Table


def read_spreadsheet(path: Path, options: ReadOptions) -> Table:
    header = find_header(_iter_rows(path), options)
    return Table(
        str(path),
        header.names,
        lambda: iter_grid_records(_iter_rows(path), header),
        has_header=not options.no_header,
    )


def _iter_rows(path: Path) -> Iterator[Cells]:
    """The rows of the first sheet with a known column name, else of the first non-empty sheet."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    with path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some writers record incorrect dimensions
        best_sheet = max(
            sheets,
            key=lambda sheet: min(find_header(sheet.values, ReadOptions()).known_name_count, 1),
        )
        for row in best_sheet.values:
            # The format stores control characters as in _x000D_, which openpyxl does not decode.
            yield [unescape(cell) if isinstance(cell, str) else cell for cell in row]
