"""A run's marks, from `synba review` and from the files that its report saves."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from synba_index.engine.result import Result
from synba_index.errors import SynbaError, check_format_version
from synba_index.reporting.marks import Marks, PageMark, compute_run_id
from synba_index.runs.reviews import read_review_marks
from synba_index.runs.run_directory import RunDirectory

_FORMAT_VERSION = 1
# Browsers rename downloads, so a marks file is recognised by its first key and not by its name.
_MARKER = b'{"synba_marks_version":'
_MARKER_SEARCH_LENGTH = 64


class _MarksFile(msgspec.Struct):
    synba_marks_version: int
    run: str
    marks: dict[str, PageMark]


def read_unrejected_findings(directory: RunDirectory) -> Iterator[Result]:
    """The findings in row order, without those rejected in `synba review` or in the report."""
    marks = read_marks(directory)
    return (
        finding for finding in directory.read_findings() if marks.get_mark(finding) != "rejected"
    )


def read_marks(directory: RunDirectory, *, skip_invalid: bool = False) -> Marks:
    """Raises for a marks file that is invalid or another run's, unless `skip_invalid`."""
    run_id, page_marks = compute_run_id(directory.read_record().settings), dict[str, PageMark]()
    for path in filter(_is_marks_file, sorted(directory.path.glob("*.json"))):
        try:
            marks = _read_marks_file(path, run_id)
        except SynbaError:
            if skip_invalid:
                continue
            raise
        for key, mark in marks.items():
            if key not in page_marks or mark.time > page_marks[key].time:
                page_marks[key] = mark
    review_marks = read_review_marks(directory).items()
    return Marks(page_marks, {row_id for (_, row_id), m in review_marks if m == "inconsistent"})


def _is_marks_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"".join(file.read(_MARKER_SEARCH_LENGTH).split()).startswith(_MARKER)


def _read_marks_file(path: Path, run_id: str) -> dict[str, PageMark]:
    try:
        content = msgspec.json.decode(path.read_bytes(), type=_MarksFile)
    except msgspec.DecodeError as error:
        raise SynbaError(
            f"{path} is not a valid marks file ({error}). Save it again from the report."
        ) from error
    check_format_version(path, content.synba_marks_version, _FORMAT_VERSION)
    if content.run != run_id:
        raise SynbaError(f"{path} holds the marks of another run. Move it to that run's directory.")
    return content.marks
