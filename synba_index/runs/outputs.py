"""A run directory's summary and report."""

from synba_index.reporting.html import write_report
from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.next_steps import plan_next_steps
from synba_index.reporting.records import Summary
from synba_index.reporting.summary import compute_summary
from synba_index.runs.marks import read_marks
from synba_index.runs.reviews import summarize_reviews
from synba_index.runs.run_directory import REPORT_FILE, SUMMARY_FILE, RunDirectory
from synba_index.utils.files import write_json


def write_run_outputs(directory: RunDirectory) -> Summary:
    """Rewrite the summary and the report from the directory's results, record and reviews."""
    statistics = RunStatistics(directory.read_results())
    record = directory.update_record()
    summary = compute_summary(statistics, record)
    if review := summarize_reviews(directory):
        summary["review"] = review
    with directory.write_file(SUMMARY_FILE) as path:
        write_json(path, summary)
    with directory.write_file(REPORT_FILE) as path:
        write_report(
            path,
            summary,
            statistics,
            directory.read_results(),
            plan_next_steps(summary, directory.path, record.arguments),
            directory.path,
            read_marks(directory, skip_invalid=True),
        )
    return summary
