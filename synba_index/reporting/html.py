"""Self-contained HTML pages."""

import json
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from synba_index.engine.result import Result, Text, to_fields
from synba_index.reporting import formatting
from synba_index.reporting.groups import Swap, find_causing_swap
from synba_index.reporting.labels import (
    ClassIndices,
    format_classes,
    get_final_prediction,
    get_label,
)
from synba_index.reporting.marks import Marks, compute_finding_key, compute_run_id
from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.next_steps import NextStep, quote_path
from synba_index.reporting.records import Summary
from synba_index.text.diff import split_at_edits
from synba_index.text.variant import Edit
from synba_index.utils.files import write_atomically

_JSON_SEPARATORS = (",", ":")
_LISTED_CLASS_COUNT = 6
# Above this many characters in all findings, the page omits text far from the edits, to bound its
# loading time. benchmarks/report.py measures that time.
_MAX_TEXT_LENGTH = 12_000_000
_MIN_CONTEXT_LENGTH = 30

# Per field, its unchanged strings and its (old, new) edits.
type Diff = list[list[str | tuple[str, str]]]


class _PageFinding(NamedTuple):
    """The page holds one array per field, which it parses much faster than one object per row."""

    key: str
    id: int
    # Indices into the page's `swaps` and `decisions`.
    swap: int
    label: int
    prediction: int
    swap_count: int
    trust: float | None
    # JSON of the two confidences and the diff, which the page parses only on demand.
    details: str


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(loader=PackageLoader(__package__, "templates"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": _JSON_SEPARATORS}
    environment.filters |= {
        "percent": formatting.format_percent,
        "counted": formatting.format_count,
        "thousands": "{:,}".format,
        "diff": _split_diff,
        "classes": format_classes,
        "wrappable": _insert_break_opportunities,
    }
    with write_atomically(path) as temporary_path:
        page = environment.get_template(template).stream(**values)
        page.dump(str(temporary_path), encoding="utf-8", errors="backslashreplace")


def write_report(
    path: Path,
    summary: Summary,
    statistics: RunStatistics,
    results: Iterable[Result],
    next_steps: Sequence[NextStep],
    run_path: Path | None = None,
    marks: Marks | None = None,
) -> None:
    context_length = None
    if statistics.finding_text_length > _MAX_TEXT_LENGTH:
        # A finding with one swap has two unchanged spans, each with two ends.
        context_length = max(_MAX_TEXT_LENGTH // summary["succeeded"] // 4, _MIN_CONTEXT_LENGTH)
    comparison, marks = summary.get("baseline"), marks or Marks({}, set())
    write_page(
        path,
        "report.html",
        summary=summary,
        formatting=formatting,
        curve=statistics.compute_accuracy_curve(),
        fragile_classes=statistics.find_fragile_classes(_LISTED_CLASS_COUNT),
        confusions=statistics.confusions.most_common(_LISTED_CLASS_COUNT),
        has_trust=statistics.has_trust,
        is_abbreviated=context_length is not None,
        next_steps=next_steps,
        quoted_run_path=run_path and quote_path(run_path),
        page_data={
            "run": compute_run_id(summary["settings"]),
            "classes": summary["classes"],
            "marks": msgspec.to_builtins(marks.from_page),
            "inconsistentIds": sorted(marks.inconsistent_ids),
            "newlyBrokenIds": comparison["changes"]["newly_broken"]["ids"] if comparison else [],
        },
        finding_data=_serialize_findings(results, statistics, context_length),
    )


def _serialize_findings(
    results: Iterable[Result], statistics: RunStatistics, context_length: int | None
) -> dict[str, Any]:
    """The findings as findings.js reads them, best first."""
    swaps, decisions, sortable = dict[Swap, int](), dict[ClassIndices, int](), []
    for result in (result for result in results if result.status == "succeeded"):
        diff = _split_diff(result.original, result.edits, context_length)
        details = (result.original_confidence, result.adversarial_confidence, diff)
        finding = _PageFinding(
            key=compute_finding_key(result),
            id=result.id,
            swap=swaps.setdefault(find_causing_swap(result, statistics.swaps), len(swaps)),
            label=decisions.setdefault(get_label(result), len(decisions)),
            prediction=decisions.setdefault(get_final_prediction(result), len(decisions)),
            swap_count=len(result.ranks),
            trust=result.trust,
            details=json.dumps(details, separators=_JSON_SEPARATORS),
        )
        sortable.append((result.get_sort_key(), finding))
    sortable.sort(key=itemgetter(0))
    columns = {
        name: [finding[index] for _, finding in sortable]
        for index, name in enumerate(_PageFinding._fields)
    }
    return {"swaps": list(swaps), "decisions": list(decisions), "columns": columns}


def _insert_break_opportunities(text: str) -> Markup:
    """Lets a long class name wrap after an underscore."""
    return Markup("_<wbr>").join(text.split("_"))


def _split_diff(original: Text, edits: Sequence[Edit], context_length: int | None = None) -> Diff:
    return [
        [
            formatting.abbreviate_text(old, context_length) if new is None else (old, new)
            for old, new in split_at_edits(text, edits, field)
        ]
        for field, text in enumerate(to_fields(original))
    ]
