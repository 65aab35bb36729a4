"""The errors that SynBA raises for bad input, and functions for their messages."""

import re
from importlib import import_module
from typing import Any

# C0 and C1 controls (which include ESC), line separators, bidirectional overrides and surrogates.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class SynbaError(ValueError):
    """Bad input or settings. The message is one line that names the cause and the fix."""

    def __str__(self) -> str:
        return replace_control_characters(super().__str__())


class IndexFileError(SynbaError):
    """An index file that cannot be used."""


def replace_control_characters(text: str) -> str:
    """One line of text that a terminal displays without interpreting any of it."""
    return _CONTROL_CHARACTER.sub(" ", text)


def get_first_line(error: BaseException) -> str:
    """The first line of another library's error message, or the error's type if it has none."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def check_format_version(source: object, version: int, max_version: int) -> None:
    if version > max_version:
        raise SynbaError(f"{source} was written by a newer SynBA. Upgrade to open it.")


def import_optional(module: str, extra: str) -> Any:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SynbaError(
            f"This needs {module}. In the SynBA directory, run: pip install '.[{extra}]'"
        ) from error
