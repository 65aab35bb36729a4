"""JSON and JSON Lines files."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from synba_index.data.formats.objects import read_items, read_object
from synba_index.data.lines import MAX_RECORD_LENGTH, create_overlong_record, iter_lines
from synba_index.data.table import PROBLEM_KEY, ReadOptions, Record, Table
from synba_index.errors import SynbaError

_PARTIAL_ESCAPE = re.compile(r"\\(u.{0,3})?\Z")
_ARRAY_START = re.compile(r"\s*\[\s*(\{|$)")


def read_json_lines(path: Path, options: ReadOptions) -> Table:
    first_line = next(filter(str.strip, iter_lines(path)), "")
    return (read_json if _ARRAY_START.match(first_line) else _read_lines)(path, options)


def read_json(path: Path, options: ReadOptions) -> Table:
    try:
        content = json.loads("".join(_iter_document_chunks(path)))
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return _read_lines(path, options)
    if not isinstance(content, list | dict):
        raise SynbaError(f"{path} holds no list of rows.")
    table = read_object(content, options, str(path))
    return replace(table, read=lambda: map(_reject_truncated, table.read()))


def _read_lines(path: Path, options: ReadOptions) -> Table:
    def parse_lines() -> Iterator[Any]:
        for line in filter(str.strip, iter_lines(path)):
            try:
                yield (
                    json.loads(line) if len(line) <= MAX_RECORD_LENGTH else create_overlong_record()
                )
            except json.JSONDecodeError as error:
                yield {PROBLEM_KEY: f"the line is not JSON ({error.msg})"}

    return read_items(str(path), parse_lines, options)


def _iter_document_chunks(path: Path) -> Iterator[str]:
    """The document without the middle of each overlong string."""
    in_string, string_chunk_count = False, 0
    with path.open(encoding="utf-8-sig") as file:
        while chunk := file.read(MAX_RECORD_LENGTH):
            unpaired = chunk.replace("\\\\", "")
            while _PARTIAL_ESCAPE.search(unpaired[-5:]) and (character := file.read(1)):
                chunk += character
                unpaired = (unpaired + character).replace("\\\\", "")
            quote_count = unpaired.count('"') - unpaired.count('\\"')
            string_chunk_count = string_chunk_count + 1 if in_string and not quote_count else 0
            in_string ^= bool(quote_count % 2)
            if string_chunk_count <= 1:
                yield chunk
            elif string_chunk_count == 2:
                yield json.dumps(PROBLEM_KEY)[1:-1]


def _reject_truncated(record: Record) -> Record:
    """`_iter_document_chunks` marks the omitted part of a string with PROBLEM_KEY."""
    is_truncated = any(isinstance(cell, str) and PROBLEM_KEY in cell for cell in record.values())
    return create_overlong_record() if is_truncated else record
