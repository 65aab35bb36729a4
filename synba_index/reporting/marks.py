"""Readers' marks on findings, and the identifiers that tie a mark to its run and its texts."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from synba_index.engine.result import Result
from synba_index.utils.hashing import hash_text

# Every format stores these settings, and resuming never changes them.
_IDENTIFYING_SETTINGS = ("model_digest", "data_digest", "recipe", "search", "seed")


class PageMark(msgspec.Struct):
    """A mark made in the report. findings.js writes it."""

    mark: Literal["accepted", "rejected", "unmarked"]
    # Milliseconds since the Unix epoch. The latest mark of a finding applies.
    time: int


class Marks(NamedTuple):
    # By `compute_finding_key`.
    from_page: dict[str, PageMark]
    # Row ids that a reviewer marked inconsistent in `synba review`.
    inconsistent_ids: set[int]

    def get_mark(self, finding: Result) -> str:
        """A value of `PageMark.mark`. A rejection from either source applies."""
        if finding.id in self.inconsistent_ids:
            return "rejected"
        page_mark = self.from_page.get(compute_finding_key(finding)) if self.from_page else None
        return page_mark.mark if page_mark else "unmarked"


def compute_run_id(settings: Mapping[str, object]) -> str:
    return _compute_digest([settings.get(key) for key in _IDENTIFYING_SETTINGS])


def compute_finding_key(finding: Result) -> str:
    """The row id and a digest of the texts, so that a row that is attacked again loses its mark."""
    return f"{finding.id}-{_compute_digest((finding.original, finding.adversarial))}"


def _compute_digest(value: object) -> str:
    return hash_text(ascii(value))[:8]
