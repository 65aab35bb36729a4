"""A suite's cases or a run's findings, scored by a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from synba_index.data.labels import find_class_index, normalize_label
from synba_index.data.messages import format_value, format_values
from synba_index.errors import SynbaError, get_first_line
from synba_index.reporting.formatting import abbreviate_text
from synba_index.reporting.junit import JUnitCase
from synba_index.reporting.labels import format_classes, to_class_indices
from synba_index.reporting.metrics import compute_ratio, compute_wilson_interval
from synba_index.reporting.records import Replay
from synba_index.runs.probes import has_different_rows, probe_victim
from synba_index.runs.suite import Case
from synba_index.text.document import Fields
from synba_index.utils.progress import ProgressCallback
from synba_index.victims.errors import OutageError
from synba_index.victims.interface import UNMAPPED, Prediction, Victim
from synba_index.victims.labels import join_class_names

# Characters at each end of a long text in a JUnit test's name.
_NAME_CONTEXT_LENGTH = 60

# "original_wrong": the model is wrong on the text and also on its original.
# "unmapped": its answer names no class. "error": it raised.
type CaseStatus = Literal["passed", "failed", "original_wrong", "unmapped", "error"]


class CaseResult(NamedTuple):
    case: Case
    status: CaseStatus
    # What the model did instead of returning the label; empty if the case passed.
    message: str
    # None if the case has no original, or the model raised.
    is_original_correct: bool | None


class ReplayResult(NamedTuple):
    cases: list[CaseResult]
    # Why the results do not measure the model.
    problems: list[str]

    def count_statuses(self) -> Counter[CaseStatus]:
        return Counter(result.status for result in self.cases)

    def compute_pass_rate(self) -> float | None:
        """Over the cases that test robustness, which excludes those with a wrong original."""
        counts = self.count_statuses()
        return compute_ratio(counts["passed"], counts.total() - counts["original_wrong"])

    def find_suite_problems(self) -> list[str]:
        """`problems`, and the one by which an inaccurate model would otherwise pass a suite."""
        wrong_count = self.count_statuses()["original_wrong"]
        if wrong_count <= len(self.cases) / 2:
            return self.problems
        return [
            *self.problems,
            f"The model is already wrong on the originals of {wrong_count:,} of "
            f"{len(self.cases):,} cases.",
        ]

    def summarize(self) -> Replay:
        """A finding transfers if the model is right on its original and wrong on it."""
        case_count, counts = len(self.cases), self.count_statuses()
        correct_original_count = sum(bool(result.is_original_correct) for result in self.cases)
        return Replay(
            findings=case_count,
            accuracy_on_originals=compute_ratio(correct_original_count, case_count),
            accuracy_on_findings=compute_ratio(counts["passed"], case_count),
            transfer_rate=compute_ratio(counts["failed"], correct_original_count),
            transfer_interval=compute_wilson_interval(counts["failed"], correct_original_count),
            problems=self.problems,
        )


def get_class_names(cases: Sequence[Case]) -> list[str]:
    """The distinct class names of the cases' labels, sorted."""
    return sorted({name for case in cases for name in case.get_class_names()})


def match_suite_classes(
    names: Sequence[str], classes: Sequence[str], label_map: Mapping[str, str]
) -> dict[str, int]:
    """The model's index of each name. A suite's default name, such as LABEL_1, is an index."""
    renamed, indices = {normalize_label(old): new for old, new in label_map.items()}, {}
    for name in names:
        key = normalize_label(renamed.get(normalize_label(name), name))
        index = find_class_index(key, classes)
        if index is None and (number := key.removeprefix("label_")).isdecimal():
            index = find_class_index(number, classes)
        if index is None:
            raise SynbaError(
                f"The suite's label '{format_value(name)}' is not one of this model's classes "
                f"({format_values(classes)}). Correct it, or pair them with --label-map."
            )
        indices[name] = index
    return indices


def replay_cases(
    cases: Sequence[Case],
    class_indices: Mapping[str, int],
    victim: Victim,
    sample_texts: Sequence[Fields],
    on_progress: ProgressCallback = lambda _: None,
) -> ReplayResult:
    """Each text is scored twice, to detect a model that is not deterministic."""
    if not victim.is_multi_label and any(len(case.get_class_names()) != 1 for case in cases):
        raise SynbaError("The cases have sets of labels, but the model is not --multi-label.")
    predictions, results, is_repeatable = list[Prediction](), [], True

    @cache
    def predict_once(text: Fields) -> Prediction:
        predictions.extend(victim.verify([text]))
        return predictions[-1]

    for case in cases:
        try:
            original = case.original and predict_once(case.original)
            prediction = predict_once(case.text)
            is_repeatable &= victim.verify([case.text])[0].decision == prediction.decision
        except OutageError as error:
            raise ConnectionError(str(error)) from None
        except SynbaError:
            raise
        except Exception as error:
            message = f"the model raised {type(error).__name__}: {get_first_line(error)}"
            results.append(CaseResult(case, "error", message, None))
        else:
            expected = {class_indices[name] for name in case.get_class_names()}
            results.append(_grade_case(case, expected, prediction, original or None, victim.labels))
        on_progress(len(results))

    problems = []
    if not cases:
        problems.append("Nothing was replayed: there are no cases, or no unrejected findings.")
    elif error_count := sum(result.status == "error" for result in results):
        problems.append(f"The model raised on {error_count:,} of {len(cases):,} cases.")
    elif not (_has_varied_output(predictions) or probe_victim(victim, sample_texts).varied):
        problems.append("The model's output never changes: every text got the same answer.")
    if not is_repeatable:
        problems.append("The model is not deterministic: its predictions did not repeat.")
    return ReplayResult(results, problems)


def _has_varied_output(predictions: Sequence[Prediction]) -> bool:
    scores = [prediction.log_probs for prediction in predictions if len(prediction.log_probs)]
    return len({p.decision for p in predictions}) > 1 or has_different_rows(scores)


def _grade_case(
    case: Case,
    expected: set[int],
    prediction: Prediction,
    original: Prediction | None,
    classes: Sequence[str],
) -> CaseResult:
    def is_correct(answer: Prediction) -> bool:
        indices = to_class_indices(answer.class_index, answer.label_set)
        return answer.class_index != UNMAPPED and set(indices) == expected

    is_original_correct = None if original is None else is_correct(original)
    if is_correct(prediction):
        return CaseResult(case, "passed", "", is_original_correct)
    status: CaseStatus = "failed"
    actual = format_classes(to_class_indices(prediction.class_index, prediction.label_set), classes)
    if prediction.class_index == UNMAPPED:
        status, actual = "unmapped", "an answer that names no class"
    elif is_original_correct is False:
        status = "original_wrong"
    message = f"expected {join_class_names(case.label)}, got {actual}"
    return CaseResult(case, status, message, is_original_correct)


def to_junit_cases(
    results: Sequence[CaseResult], problems: Sequence[str], unit: str
) -> list[JUnitCase]:
    """`unit` is what `Case.number` counts. Each problem is one more case, with an error."""
    junit_cases = []
    for case, status, message, _ in results:
        text = " | ".join(case.text)
        name = f"{unit} {case.number}: {abbreviate_text(text, _NAME_CONTEXT_LENGTH)}"
        details = f"Text: {text}"
        if case.original:
            details += f"\nOriginal: {' | '.join(case.original)}"
        match status:
            case "passed":
                junit_cases.append(JUnitCase(name, None, "", ""))
            case "original_wrong":
                message = f"the original is already wrong; {message}"
                junit_cases.append(JUnitCase(name, "skipped", message, details))
            case "failed":
                junit_cases.append(JUnitCase(name, "failure", message, details))
            case _:
                junit_cases.append(JUnitCase(name, "error", message, details))
    return junit_cases + [JUnitCase(f"Inconclusive: {p}", "error", p, "") for p in problems]
