"""Regression suites: JSON Lines of `text`, `label` and, optionally, `original`."""

import codecs
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from synba_index.engine.result import Result, Text, to_fields, to_text, validate_text
from synba_index.errors import SynbaError
from synba_index.reporting.labels import get_label
from synba_index.runs.marks import read_marks
from synba_index.runs.reviews import read_review_marks
from synba_index.runs.run_directory import RunDirectory
from synba_index.text.document import Fields

_EXAMPLE_LINE = '{"text": "Where is my reimbursement?", "label": "refund"}'


class Case(NamedTuple):
    # The line number in a suite, from 1, or the row id in a run.
    number: int
    text: Fields
    # A class name, or a list of names for a multi-label model.
    label: str | list[str]
    # The text that `text` paraphrases.
    original: Fields | None

    def get_class_names(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label


class SuiteUpdate(NamedTuple):
    added_count: int
    duplicate_count: int
    rejected_count: int
    # Lines that the suite already had, whose text is now a rejected finding.
    rejected_line_numbers: list[int]
    has_marks: bool


class _Line(msgspec.Struct):
    text: Text
    label: str | int | bool | list[str | int]
    original: Text | None = None


def read_suite(path: Path) -> list[Case]:
    """The cases in file order. Blank lines and unknown keys are ignored."""
    with path.open("rb") as file:
        lines = (line.removeprefix(codecs.BOM_UTF8) for line in file)
        cases = [
            _parse_case(path, number, line) for number, line in enumerate(lines, 1) if line.strip()
        ]
    for case in cases:
        if len(case.text) != len(cases[0].text):
            raise SynbaError(
                f"{path} has a pair in only one of lines {cases[0].number} and {case.number}. "
                "Keep single texts and pairs in separate suites."
            )
    return cases


def create_case(finding: Result, classes: list[str]) -> Case:
    names = [classes[index] for index in get_label(finding)]
    label = names[0] if finding.label_set is None else names
    return Case(
        finding.id, to_fields(finding.adversarial or ""), label, to_fields(finding.original)
    )


def export_suite(directory: RunDirectory, path: Path) -> SuiteUpdate:
    """Append the unrejected findings whose text the suite lacks, best first."""
    classes, marks = directory.read_record().classes, read_marks(directory)
    existing = read_suite(path) if path.exists() else []
    findings = sorted(directory.read_findings(), key=Result.get_sort_key)
    cases, rejected = list[Case](), list[Case]()
    for finding in findings:
        is_rejected = marks.get_mark(finding) == "rejected"
        (rejected if is_rejected else cases).append(create_case(finding, classes))
    if existing and cases and len(existing[0].text) != len(cases[0].text):
        raise SynbaError(f"Only one of {path} and the run holds text pairs. Use another --suite.")
    # Duplicate rows have the same finding, so a rejection of one applies to the others.
    rejected_texts = {case.text for case in rejected}
    cases = [case for case in cases if case.text not in rejected_texts]
    known_texts, new_cases = {case.text for case in existing}, []
    for case in cases:
        if case.text not in known_texts:
            known_texts.add(case.text)
            new_cases.append(case)
    _append_cases(path, new_cases)
    return SuiteUpdate(
        added_count=len(new_cases),
        duplicate_count=len(cases) - len(new_cases),
        rejected_count=len(findings) - len(cases),
        rejected_line_numbers=[case.number for case in existing if case.text in rejected_texts],
        has_marks=bool(marks.from_page or read_review_marks(directory)),
    )


def _parse_case(path: Path, number: int, content: bytes) -> Case:
    try:
        # Unlike msgspec's parser, `json` accepts the escape of a lone surrogate.
        line = msgspec.convert(json.loads(content.decode()), _Line)
        text = to_fields(line.text)
        original = to_fields(line.original) if line.original else None
        if len(text) not in (1, 2) or len(text if original is None else original) != len(text):
            raise ValueError("text and original must both be one string, or both a list of two")
        if problem := validate_text(text) or (original and validate_text(original)):
            raise ValueError(problem)
    except ValueError as error:
        raise SynbaError(
            f"{path}, line {number} is not a valid case ({error}). Write it like {_EXAMPLE_LINE}."
        ) from error
    label = list(map(str, line.label)) if isinstance(line.label, list) else str(line.label)
    return Case(number, text, label, original)


def _append_cases(path: Path, cases: Iterable[Case]) -> None:
    """Appends in place, which preserves the file's existing bytes, permissions and links."""
    records = (
        {"text": to_text(text), "label": label, "original": original and to_text(original)}
        for _, text, label, original in cases
    )
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    content = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
    path.parent.mkdir(parents=True, exist_ok=True)
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab+") as file:
            file.seek(max(size - 1, 0))
            if content and file.read(1) not in (b"", b"\n"):
                content = b"\n" + content
            file.write(content)
    except BaseException:
        if path.exists() and path.stat().st_size > size:
            os.truncate(path, size)
        raise
