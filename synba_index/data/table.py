"""`Table`: the interface between the readers and their consumers."""

import math
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from synba_index.errors import SynbaError, get_first_line

type Record = dict[str, Any]

# The key under which a record holds the reason why it could not be parsed.
PROBLEM_KEY = "\0problem"
# openpyxl raises KeyError and SyntaxError for missing and malformed archive members.
_READ_ERRORS = (
    ValueError, KeyError, SyntaxError, RecursionError, zipfile.BadZipFile, FileNotFoundError,
    ConnectionError,
)  # fmt: skip


@dataclass(frozen=True)
class ReadOptions:
    # Column names that the user gave, which identify the header row.
    requested_columns: Sequence[str] = ()
    split: str | None = None
    no_header: bool = False


@dataclass
class Table:
    """A data source whose records can be iterated more than once."""

    name: str
    columns: list[str]
    read: Callable[[], Iterable[Record]]
    # The class names of each column of class indices, where the source declares them.
    class_names: dict[str, list[str]] = field(default_factory=dict)
    separator: str = ","
    has_header: bool = True

    def iter_records(self) -> Iterator[Record]:
        with translate_read_errors(self.name):
            yield from self.read()


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except SynbaError:
        raise
    except UnicodeError as error:
        raise SynbaError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    except _READ_ERRORS as error:
        raise SynbaError(
            f"Cannot read {name} ({get_first_line(error):.200}). Check its name and format."
        ) from error


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def convert_to_builtin(value: Any) -> Any:
    """Convert NumPy, torch, pandas and Arrow values to built-in types, and missing ones to None."""
    if type(value) is str:
        return value
    for method in ("tolist", "to_list", "to_pylist", "as_py"):
        if hasattr(value, method):
            value = getattr(value, method)()
            break
    is_nan = isinstance(value, float) and math.isnan(value)
    # Compared by name, so that reading a file does not import pandas.
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value
