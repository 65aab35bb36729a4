"""The return value of `attack`."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from synba_index.engine.result import Result
from synba_index.reporting.exports import flatten_result, write_csv
from synba_index.reporting.formatting import (
    format_comparison_headline,
    format_finding_heading,
    format_headline,
)
from synba_index.reporting.html import write_report
from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.next_steps import plan_next_steps
from synba_index.reporting.records import RunMetadata
from synba_index.reporting.summary import compute_summary
from synba_index.runs.marks import read_marks
from synba_index.runs.run_directory import RunDirectory

if TYPE_CHECKING:
    import pandas as pd

_MAX_NOTEBOOK_FINDINGS = 20


class Results(list[Result]):
    """A list of results in input order, with the run's `summary`."""

    def __init__(
        self,
        results: Iterable[Result],
        metadata: RunMetadata,
        directory: RunDirectory | None = None,
    ) -> None:
        super().__init__(sorted(results, key=lambda result: result.id))
        self.summary = compute_summary(RunStatistics(self), metadata)
        self._directory, self._arguments = directory, metadata.arguments

    @classmethod
    def load(cls, path: str | Path) -> Results:
        directory = RunDirectory(path)
        return cls(directory.read_results(), directory.read_record(), directory)

    @property
    def findings(self) -> list[Result]:
        return [result for result in self if result.status == "succeeded"]

    def to_dataframe(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(map(flatten_result, self))

    def to_csv(self, path: str | Path, *, textattack: bool = False) -> None:
        write_csv(Path(path), self, textattack)

    def to_html(self, path: str | Path) -> None:
        run_path = self._directory.path if self._directory else None
        marks = read_marks(self._directory, skip_invalid=True) if self._directory else None
        steps = plan_next_steps(self.summary, run_path, self._arguments)
        write_report(Path(path), self.summary, RunStatistics(self), self, steps, run_path, marks)

    def __repr__(self) -> str:
        return f"<Results of {len(self):,} rows. {format_headline(self.summary)}>"

    def _repr_html_(self) -> str:
        classes, findings = self.summary["classes"], sorted(self.findings, key=Result.get_sort_key)
        headlines = [format_headline(self.summary)]
        if comparison := self.summary.get("baseline"):
            headlines.append(format_comparison_headline(comparison))
        paragraphs = [f"<b>{escape(headline)}</b>" for headline in headlines] + [
            f"<small>{escape(format_finding_heading(finding, classes))}</small><br>"
            f"{finding.diff_html()}"
            for finding in findings[:_MAX_NOTEBOOK_FINDINGS]
        ]
        if (omitted_count := len(findings) - _MAX_NOTEBOOK_FINDINGS) > 0:
            paragraphs.append(f"… and {omitted_count:,} more")
        return "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
