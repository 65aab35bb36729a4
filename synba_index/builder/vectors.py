"""Reading word vectors in the GloVe and word2vec text formats."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from lzma import LZMAError
from pathlib import Path
from typing import IO, NamedTuple
from zlib import error as ZlibError

import fsspec
import numpy as np

from synba_index.errors import SynbaError, get_first_line

# Enough for about 50,000 dimensions.
_MAX_LINE_BYTES = 1_000_000
_WORD = re.compile(r"[^\W\d_]+(?:['-][^\W\d_]+)*")


class WordVectors(NamedTuple):
    words: list[str]
    matrix: np.ndarray


def read_vectors(path: Path, max_words: int, is_accepted: Callable[[str], bool]) -> WordVectors:
    """The first `max_words` single words that `is_accepted` accepts, in lower case."""
    rows: dict[str, np.ndarray] = {}
    case_folded_words = set()
    try:
        with _open_decompressed(path) as file:
            for token, vector in _iter_entries(path, file):
                word = token.lower()
                if not (_WORD.fullmatch(word) and is_accepted(word) and vector.any()):
                    continue
                if word not in rows:
                    if len(rows) == max_words:
                        break
                    rows[word] = vector
                    if token != word:
                        case_folded_words.add(word)
                elif token == word and word in case_folded_words:
                    # The vector of "Apple" is used for "apple" only if the file lacks the latter.
                    rows[word] = vector
                    case_folded_words.remove(word)
    except (OSError, EOFError, LZMAError, ZlibError, zipfile.BadZipFile) as error:
        raise SynbaError(
            f"Cannot read {path} ({get_first_line(error)}). Download it again."
        ) from error
    if len(rows) < 2:
        raise SynbaError(f"{path} holds fewer than two valid words. Give GloVe or word2vec text.")
    return WordVectors(list(rows), np.stack(list(rows.values())))


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not re.match("__MACOSX|.*/$", name)]
            if len(names) != 1:
                raise SynbaError(f"{path} holds {len(names)} files. Extract the vector file.")
            with archive.open(names[0]) as member:
                yield member
    else:
        with (
            path.open("rb") as raw,
            fsspec.compression.compr[fsspec.utils.infer_compression(path.name)](
                raw, mode="rb"
            ) as file,
        ):
            yield file


def _iter_entries(path: Path, file: IO[bytes]) -> Iterator[tuple[str, np.ndarray]]:
    width, declared_count, entry_count = 0, None, 0
    for line_number, line in enumerate(iter(partial(file.readline, _MAX_LINE_BYTES), b""), 1):
        if len(line) == _MAX_LINE_BYTES:
            raise SynbaError(
                f"{path}, line {line_number}: longer than {_MAX_LINE_BYTES:,} bytes. "
                "Give GloVe or word2vec text, with one word a line."
            )
        fields = line.split()
        if not fields:
            continue
        if not width:
            fields[0] = fields[0].removeprefix(b"\xef\xbb\xbf")
            if len(fields) == 2 and fields[0].isdigit() and fields[1].isdigit():
                declared_count, width = int(fields[0]), int(fields[1])
                continue
            width = max(len(fields) - 1, 1)
        try:
            entry = _parse_entry(fields, width)
        except ValueError as error:
            raise SynbaError(
                f"{path}, line {line_number}: expected a word in UTF-8 and {width} finite numbers. "
                "Fix that line; save binary vectors as text."
            ) from error
        entry_count += 1
        yield entry
    if declared_count is not None and entry_count < declared_count:
        raise SynbaError(
            f"{path} declares {declared_count} words but has {entry_count}. Download it again."
        )


def _parse_entry(fields: list[bytes], width: int) -> tuple[str, np.ndarray]:
    token, vector = fields[:-width], np.array(fields[-width:], dtype=np.float32)
    # Some GloVe tokens contain spaces, but a token that ends in a number means a wrong width.
    has_extra_number = len(token) > 1 and re.fullmatch(rb"-?\d*\.?\d+(e.\d+)?", token[-1])
    if not token or has_extra_number or not np.isfinite(vector).all():
        raise ValueError("not a vector")
    return b" ".join(token).decode(), vector
