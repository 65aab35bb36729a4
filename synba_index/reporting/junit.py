"""JUnit XML, as CI servers read it."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from synba_index.errors import SynbaError
from synba_index.utils.files import write_atomically

# The complement of the Char production of XML 1.0.
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKER_SEARCH_LENGTH = 1024


class JUnitCase(NamedTuple):
    name: str
    # The child element's tag; None for a case that passed.
    outcome: Literal["failure", "error", "skipped"] | None
    message: str
    details: str


def check_junit_path(path: Path) -> None:
    """Raises if writing to `path` would destroy anything but an earlier JUnit report."""
    if path.exists():
        with path.open("rb") as file:
            start = file.read(_MARKER_SEARCH_LENGTH)
        if start and b"<testsuite" not in start:
            raise SynbaError(f"{path} exists and is not a JUnit report. Give another --junit.")


def write_junit(path: Path, suite_name: str, cases: Sequence[JUnitCase]) -> None:
    counts, name = Counter(case.outcome for case in cases), _escape_forbidden(suite_name)
    totals = {"tests": len(cases), "failures": counts["failure"], "errors": counts["error"]}
    attributes = {"name": name} | {key: str(count) for key, count in totals.items()}
    root = Element("testsuites", attributes)
    suite = SubElement(root, "testsuite", attributes, skipped=str(counts["skipped"]))
    for case in cases:
        element = SubElement(suite, "testcase", name=_escape_forbidden(case.name), classname=name)
        if case.outcome:
            outcome = SubElement(element, case.outcome, message=_escape_forbidden(case.message))
            outcome.text = _escape_forbidden(case.details)
    indent(root)
    with write_atomically(path) as temporary_path:
        ElementTree(root).write(temporary_path, encoding="utf-8", xml_declaration=True)


def _escape_forbidden(text: str) -> str:
    return _FORBIDDEN_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
