"""Writing files so that a crash leaves either the old content or the new."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` unless the block raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as written:
            os.fsync(written.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    """`value` may contain msgspec structs and dataclasses."""
    write_text(
        path,
        json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False, allow_nan=False)
        + "\n",
    )


def read_complete_lines(path: Path) -> Iterator[bytes]:
    """Without a last line that a crash left incomplete."""
    with path.open("rb") as file:
        yield from (line for line in file if line.endswith(b"\n"))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
