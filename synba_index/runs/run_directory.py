"""A run's directory: written one row at a time, by one process, and readable after any crash."""

import json
import os
import re
from array import array
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import msgspec
import numpy as np

from synba_index.engine.result import Result
from synba_index.errors import SynbaError
from synba_index.reporting.records import Quality, Replay, RunMetadata
from synba_index.utils.files import read_complete_lines, read_json, write_atomically
from synba_index.utils.output_directory import OutputDirectory

RESULTS_FILE = "results.jsonl"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
REVIEWS_FILE = "reviews.jsonl"

# Format 1 has no list of files, so they are recognised by their content.
_FORMAT_1_MARKERS = {
    RESULTS_FILE: b"",
    SUMMARY_FILE: b'"format_version": 1,',
    REPORT_FILE: b"<title>SynBA report: ",
    "results.csv": b'\xef\xbb\xbf"id","status","original","adversarial","label","original_pred',
    "textattack.csv": b'"original_text","perturbed_text","original_score","perturbed_score",',
}
_FORMAT_1_MARK = re.compile(rb'\{"reviewer": ".*", "id": \d+, "mark": "\w+"\}')
# Format 1 has no `retryable` key. It starts the reason of such a row with the exception's type.
_FORMAT_1_EXCEPTION = re.compile(r"\w+: ")


class _Format1Evaluation(msgspec.Struct):
    quality: Quality = {}
    transfer: dict[str, Replay] = {}


class RunDirectory(OutputDirectory[RunMetadata]):
    record_name = "run.json"
    record_type = RunMetadata
    format_version = 2

    def migrate_record(self, record: RunMetadata) -> RunMetadata:
        record.verified = False
        record.settings.setdefault("synonyms_digest", "")
        self.claim_matching(record, _FORMAT_1_MARKERS)
        with suppress(OSError):
            if _FORMAT_1_MARK.match((self.path / REVIEWS_FILE).read_bytes()):
                record.files[REVIEWS_FILE] = []
        with suppress(OSError, ValueError):
            stored = msgspec.convert(read_json(self.path / "evaluation.json"), _Format1Evaluation)
            record.quality = stored.quality if "reciprocal_rank" in stored.quality else None
            record.transfer = stored.transfer
        return record

    def read_results(self) -> Iterator[Result]:
        for line_number, line in enumerate(self._read_lines(), 1):
            try:
                content = json.loads(line)
                result = Result.from_dict(content)
            except (ValueError, KeyError, TypeError) as error:
                raise SynbaError(
                    f"{self.path / RESULTS_FILE}, line {line_number} is not a valid result. Delete "
                    "that line and rerun the attack to redo its row."
                ) from error
            if "retryable" not in content and result.status == "error":
                result.retryable = bool(_FORMAT_1_EXCEPTION.match(result.reason or ""))
            yield result

    def read_findings(self) -> Iterator[Result]:
        return (result for result in self.read_results() if result.status == "succeeded")

    @contextmanager
    def append_results(self) -> Iterator[Callable[[Result], None]]:
        """Yield a function that appends one result."""
        complete_size = sum(map(len, self._read_lines()))
        with self.claim(RESULTS_FILE).open("ab") as file:
            file.truncate(complete_size)  # Drops a line that a crash left incomplete.

            def append_result(result: Result) -> None:
                file.write(json.dumps(result.to_dict(), allow_nan=False).encode() + b"\n")
                file.flush()

            yield append_result
            os.fsync(file.fileno())

    def sort_results(self, dropped_ids: Collection[int] = ()) -> None:
        """Rewrite the lines in input order, holding only their offsets in memory."""
        row_ids, offsets = array("q"), array("q", [0])
        for line in self._read_lines():
            row_ids.append(json.loads(line)["id"])
            offsets.append(offsets[-1] + len(line))
        path = self.path / RESULTS_FILE
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("wb") as target,
            path.open("rb") as source,
        ):
            for line_index in np.argsort(row_ids):
                if row_ids[line_index] not in dropped_ids:
                    source.seek(offsets[line_index])
                    target.write(source.readline())

    def _read_lines(self) -> Iterator[bytes]:
        if self.owns(RESULTS_FILE):
            yield from read_complete_lines(self.path / RESULTS_FILE)
