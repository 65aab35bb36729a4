"""Metrics and summaries as text."""

from collections.abc import Iterable, Mapping, Sequence

from synba_index.engine.result import Result
from synba_index.reporting.metrics import compute_ratio, compute_wilson_interval
from synba_index.reporting.records import ChangeKind, Comparison, Summary

_MAX_LISTED_CLASSES = 5
# With fewer rows, chance-level accuracy says nothing about the label map.
_MIN_ROWS_FOR_CHANCE_WARNING = 5
_MIN_OMITTED_LENGTH = 20
_USAGE_NAMES = {
    "queries": "Texts sent to the model",
    "requests": "Requests",
    "retries": "Retried requests",
    "cache_hits": "Answers from the cache",
}
# By test: its title, and what a significant result means.
_TEST_NAMES = {
    "robustness": ("Resists the attack", "more fragile"),
    "accuracy": ("Correct", "less accurate"),
    "accuracy_under_attack": ("Correct under attack", "less accurate under attack"),
}
COMPARISON_HEADER = ("Rows", "Baseline", "Now", "Worse", "Better", "p")
CHANGE_TITLES: dict[ChangeKind, str] = {
    "newly_broken": "Newly broken",
    "newly_fixed": "Newly fixed",
    "newly_wrong": "Newly wrong without an attack",
    "newly_correct": "Newly correct without an attack",
}


def format_percent(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{fraction:.1%}"


def format_number(value: float | None, digits: int = 1) -> str:
    return "n/a" if value is None else f"{value:,.{digits}f}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abbreviate_text(text: str, context_length: int | None) -> str:
    """Omits all but `context_length` characters at each end. None omits nothing."""
    if context_length is None or len(text) <= 2 * context_length + _MIN_OMITTED_LENGTH:
        return text
    return f"{text[:context_length]} [...] {text[-context_length:]}"


def format_finding_heading(finding: Result, classes: Sequence[str]) -> str:
    before, after = (
        name if confidence is None else f"{name} {confidence:.0%}"
        for name, confidence in (
            (finding.format_label(classes), finding.original_confidence),
            (finding.format_adversarial_prediction(classes), finding.adversarial_confidence),
        )
    )
    trust = "" if finding.trust is None else f" (trust {finding.trust:.0%})"
    return f"Row {finding.id}: {before} -> {after}{trust}"


def format_usage_rows(usage: Mapping[str, int]) -> dict[str, str]:
    return {title: f"{usage[key]:,}" for key, title in _USAGE_NAMES.items() if key in usage}


def format_comparison_headline(comparison: Comparison) -> str:
    if comparison["problems"]:
        return f"The comparison with the baseline is inconclusive. {comparison['problems'][0]}"
    tests = comparison["tests"]
    if regressions := [name for name in tests if tests[name]["significant"]]:
        # The third test is named only if neither of the others is significant.
        names = [name for name in regressions if name != "accuracy_under_attack"] or regressions
        causes = (_TEST_NAMES[name][1] for name in names)
        return f"The model is significantly {' and '.join(causes)} than the baseline."
    subject = "more fragile or less accurate" if "accuracy" in tests else "more fragile"
    return f"The model is not significantly {subject} than the baseline."


def format_comparison_rows(comparison: Comparison) -> list[list[str]]:
    """One row per test, under `COMPARISON_HEADER`."""
    return [
        [
            f"{_TEST_NAMES[name][0]}, of {test['rows']:,}",
            format_percent(compute_ratio(test["before"], test["rows"])),
            format_percent(compute_ratio(test["after"], test["rows"])),
            f"{test['worse']:,}",
            f"{test['better']:,}",
            "<0.001" if test["p_value"] < 0.001 else f"{test['p_value']:.3f}",
        ]
        for name, test in comparison["tests"].items()
    ]


def format_interval(fraction: float | None, interval: Iterable[float] | None) -> str:
    if interval is None:
        return format_percent(fraction)
    return "{} ({:.1%} to {:.1%})".format(format_percent(fraction), *interval)


def format_proportion(count: int, total: int) -> str:
    return format_interval(compute_ratio(count, total), compute_wilson_interval(count, total))


def format_headline(summary: Summary) -> str:
    attacked_count = summary["succeeded"] + summary["failed"]
    if not attacked_count:
        return "No row could be attacked."
    if summary["problems"]:
        return f"Inconclusive. {summary['problems'][0]}"
    if not summary["succeeded"]:
        return (
            "No change of wording was found that fools the model on any of "
            f"{attacked_count:,} texts."
        )
    prefix = (
        f"Small changes of wording fool the model on {summary['succeeded']:,} of "
        f"{attacked_count:,} texts"
    )
    if not summary["labelled"]:
        return f"{prefix} ({format_percent(summary['attack_success_rate'])})."
    return (
        f"{prefix} that it got right: accuracy falls from "
        f"{format_percent(summary['original_accuracy'])} to "
        f"{format_percent(summary['accuracy_under_attack'])}."
    )


def format_summary_rows(summary: Summary) -> list[tuple[str, str]]:
    """The summary as (name, value) rows."""
    original_accuracy = format_percent(summary["original_accuracy"])
    rows = {
        "Succeeded / failed / skipped": "{succeeded:,} / {failed:,} / {skipped:,}".format(
            **summary
        ),
        "Original accuracy": original_accuracy if summary["labelled"] else "no labels",
        "Accuracy under attack": format_percent(summary["accuracy_under_attack"]),
        "Attack success rate": format_interval(
            summary["attack_success_rate"], summary["attack_success_interval"]
        ),
        "Words changed": format_percent(summary["avg_words_changed"]),
        "Queries per attacked row": format_number(summary["avg_queries"]),
        "Seconds": format_number(summary["attack_seconds"]),
        **format_usage_rows(summary["usage"]),
    }
    if summary["unmapped"]:
        rows["Answers that name no class"] = f"{summary['unmapped']:,}"
    if quality := summary.get("quality"):
        rows |= {
            "Sentence similarity": format_number(quality["sentence_similarity"], 3),
            "Perplexity before / after": " / ".join(
                format_number(quality[f"{side}_perplexity"]) for side in ("original", "adversarial")
            ),
            "Contradictions, whole text": format_percent(quality["contradiction_rate"]),
            "Contradictions, by sentence": format_percent(quality["sentence_contradiction_rate"]),
            "BLEU-4 against the original": format_number(quality["bleu"]),
            "Rank min / mean / max / std": " / ".join(
                format_number(quality[f"{name}_rank"]) for name in ("min", "mean", "max", "std")
            ),
            "Mean reciprocal rank": format_number(quality["reciprocal_rank"], 2),
        }
    for model, replay in summary.get("transfer", {}).items():
        rows[f"Findings that fool {model}"] = format_interval(
            replay["transfer_rate"], replay["transfer_interval"]
        )
    if review := summary.get("review"):
        rows["Marked consistent / inconsistent / unclear"] = (
            "{consistent} / {inconsistent} / {unclear}".format(**review)
        )
        rows["Reviewers' agreement (kappa)"] = (
            f"{format_percent(review['agreement'])} ({format_number(review['kappa'], 2)})"
        )
    return list(rows.items())


def collect_warnings(summary: Summary) -> list[str]:
    """The run's problems, and the other facts that limit what its metrics mean."""
    warnings = summary["problems"] + [
        f"{count:,} of the rows could not be attacked: {reason}."
        for reason, count in summary["error_reasons"].items()
    ]
    for model, replay in summary.get("transfer", {}).items():
        warnings += [f"Replay on {model}: {problem}" for problem in replay.get("problems", ())]
    if missing := summary["missing_classes"]:
        names = ", ".join(missing[:_MAX_LISTED_CLASSES])
        ellipsis = ", ..." if len(missing) > _MAX_LISTED_CLASSES else ""
        warnings.append(
            f"The selected rows lack {len(missing):,} of the data's classes ({names}{ellipsis}). "
            "Select more rows with --sample, which unlike --limit draws from the whole file."
        )
    if not summary["labelled"]:
        warnings.append("The data has no labels, so the model's own predictions were attacked.")
    elif (
        summary["rows"] >= _MIN_ROWS_FOR_CHANCE_WARNING
        and (accuracy := summary["original_accuracy"]) is not None
        and accuracy <= 1 / len(summary["classes"])
    ):
        warnings.append("Accuracy before the attack is no better than chance. Check --label-map.")
    if summary["unmapped"]:
        warnings.append(
            f"{summary['unmapped']:,} of the model's answers name no class. None counts as a flip."
        )
    if summary["truncated"]:
        warnings.append(
            f"The model reads only part of {summary['truncated']:,} of the texts. "
            "Words past its limit were not edited."
        )
    return warnings
