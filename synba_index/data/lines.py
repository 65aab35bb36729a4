"""Reading the lines of a text file in bounded memory."""

from collections.abc import Iterator
from pathlib import Path

from synba_index.data.table import PROBLEM_KEY, Record

# 80 times MAX_TEXT_LENGTH, to allow for escape sequences and for large cells in other columns.
MAX_RECORD_LENGTH = 4_000_000


def create_overlong_record() -> Record:
    return {PROBLEM_KEY: f"the row has more than {MAX_RECORD_LENGTH:,} characters"}


def iter_lines(path: Path) -> Iterator[str]:
    """Lines with their endings. An overlong line is truncated but exceeds MAX_RECORD_LENGTH.

    Truncation preserves the parity of the quotation marks, which delimit CSV cells.
    """
    with path.open(encoding="utf-8-sig", newline="") as file:
        while line := file.readline(MAX_RECORD_LENGTH + 1):
            chunk, skipped_quote_count = line, 0
            while len(chunk) > MAX_RECORD_LENGTH and not chunk.endswith(("\n", "\r")):
                chunk = file.readline(MAX_RECORD_LENGTH + 1)
                skipped_quote_count += chunk.count('"')
            yield line + '"' * (skipped_quote_count % 2)
