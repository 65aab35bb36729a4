"""Runs a recipe over rows, many at a time."""

import math
import time
from collections.abc import Collection, Generator, Iterable
from dataclasses import dataclass, field

from synba_index.engine.attempt import Attempt, Outcome, QueryBudgetExceededError
from synba_index.engine.goal import Goal, LabelSetGoal, create_goal
from synba_index.engine.interfaces import Recipe
from synba_index.engine.language import is_foreign
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.engine.result import Result, Row, to_text, validate_text
from synba_index.engine.scheduler import Scheduler, Step, ask, resolve_step
from synba_index.errors import SynbaError, get_first_line
from synba_index.text.document import Document
from synba_index.victims.interface import UNMAPPED, Victim
from synba_index.victims.labels import NO_LABEL

# The characters of text in progress at once. A CPU fills its batches with few rows, and fewer
# rows in progress means less work lost to an interruption.
_CPU_CAPACITY = 8_000
_GPU_CAPACITY = 250_000
# A row's weight is its length in characters, within these bounds.
_ROW_OVERHEAD = 50
_MAX_ROW_LENGTH = 1000


@dataclass
class Engine:
    victim: Victim
    recipe: Recipe
    tools: Resources
    seed: int = 0
    target: int | None = None
    query_budget: int | None = None
    protect: Collection[str] = ()
    frozen_fields: Collection[int] | None = None
    # Bounds the rows in progress, and so the queries that an early stop leaves without a result.
    max_active_rows: int | None = None
    _scheduler: Scheduler[Result] = field(init=False)
    _capacity: int = field(init=False)
    _busy_seconds: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        is_gpu = self.tools.device.type == "cuda"
        self._capacity = _GPU_CAPACITY if is_gpu else _CPU_CAPACITY
        self._scheduler = Scheduler(self._capacity)

    def run(self, rows: Iterable[Row]) -> Generator[Result]:
        """Results in order of completion, which is not the order of the rows."""
        jobs = ((self._get_weight(row), self._run_row(row)) for row in rows)
        clock = self._read_clock()
        for result in self._scheduler.run(jobs):
            previous_clock, clock = clock, self._read_clock()
            self._busy_seconds += clock - previous_clock
            yield result

    @property
    def seconds(self) -> dict[str, float]:
        """Time so far by stage, without the loading of models."""
        stages = dict(self._scheduler.seconds)
        return stages | {"search": max(self._busy_seconds - sum(stages.values()), 0.0)}

    @property
    def labels(self) -> list[str]:
        """The names of the class indices in the results so far."""
        return self.victim.labels

    def _get_weight(self, row: Row) -> float:
        weight = _ROW_OVERHEAD + min(sum(map(len, row.fields)), _MAX_ROW_LENGTH)
        return max(weight, math.ceil(self._capacity / (self.max_active_rows or math.inf)))

    def _read_clock(self) -> float:
        return time.perf_counter() - self.tools.loading_seconds

    def _run_row(self, row: Row) -> Step[Result]:
        def create_error(reason: str, retryable: bool = False) -> Result:
            text = to_text(row.fields)
            return Result(
                row.id, "error", text, label=row.label, reason=reason, retryable=retryable,
                label_set=_to_list(row.label_set),
            )  # fmt: skip

        if problem := row.problem or validate_text(row.fields):
            return create_error(problem)
        document = Document(row.fields)
        if is_foreign(document, self.tools.index.lexicon):
            return create_error("the text is not English")
        try:
            return (yield from self._attack(row, document))
        except SynbaError:
            raise
        except Exception as error:
            return create_error(f"{type(error).__name__}: {get_first_line(error)}", retryable=True)

    def _attack(self, row: Row, document: Document) -> Step[Result]:
        (prediction,) = yield from ask("queries", self.victim.predict, [row.fields])
        if prediction.class_index == UNMAPPED:
            return Result(
                row.id, "error", to_text(row.fields), label=row.label, queries=1, unmapped=1,
                label_set=_to_list(row.label_set), reason="the model's answer names no class",
            )  # fmt: skip
        (spans,) = self.victim.get_untruncated_spans([row.fields])
        context = RecipeContext(
            document,
            self.recipe,
            self.tools,
            seed=self.seed,
            frozen_fields=self.frozen_fields,
            protect=self.protect,
            truncated_positions=() if spans is None else document.find_positions_outside(spans),
        )
        goal = create_goal(row, prediction, self.target)
        attempt = Attempt(context, self.victim, goal, prediction, self.query_budget)
        start = attempt.start
        result = Result(
            row.id,
            "skipped",
            to_text(row.fields),
            label=goal.label,
            label_set=_to_list(goal.label_set) if isinstance(goal, LabelSetGoal) else None,
            original_prediction=self._get_representative(goal, start),
            original_label_set=_to_list(start.label_set),
            original_confidence=start.get_probability(start.prediction),
            label_probabilities=_get_label_probabilities(goal, start),
            words=len(document.words),
            queries=1,
        )
        if result.original_prediction != goal.label:
            return result
        if start.fooled:
            result.reason = "already predicted as the target"
            return result

        finding, result.reason = yield from self._search(attempt)
        result.status = "succeeded" if finding else "failed"
        result.truncated = spans is not None
        result.queries, result.gradients = attempt.queries, attempt.gradients
        result.output_varied, result.unconfirmed = attempt.output_varied, attempt.unconfirmed_count
        result.unmapped = attempt.unmapped_count
        if finding:
            result.adversarial = to_text(finding.variant.fields)
            result.adversarial_prediction = self._get_representative(goal, finding)
            result.adversarial_label_set = _to_list(finding.label_set)
            result.adversarial_confidence = finding.get_probability(finding.prediction)
            result.label_probabilities = _get_label_probabilities(goal, start, finding)
            result.edits = finding.variant.edits
            result.trust = round(trust, 4) if (trust := finding.variant.trust) < 1 else None
            result.ranks = [swap.rank for swap in sorted(finding.variant.swaps)]
        return result

    def _get_representative(self, goal: Goal, outcome: Outcome) -> int:
        """The one class index that stands for the outcome, as `Result` describes."""
        if not isinstance(goal, LabelSetGoal) or outcome.label_set is None:
            return outcome.prediction
        if outcome.label_set == goal.label_set:
            return goal.label
        others = (index for index in outcome.label_set if index != goal.label)
        return min(
            others,
            key=lambda index: (index != goal.target, index in goal.label_set),
            default=self.victim.labels.index(NO_LABEL),
        )

    def _search(self, attempt: Attempt) -> Step[tuple[Outcome | None, str | None]]:
        """A verified finding, or None with the reason if there is one."""
        if not attempt.context.positions:
            return None, "nothing to change"
        unverified: Outcome | None
        try:
            unverified = yield from resolve_step(self.recipe.search.run(attempt))
        except QueryBudgetExceededError:
            unverified = None
        if unverified is not None:
            return (yield from attempt.confirm(unverified)), None
        if attempt.queries_left >= 1:
            return None, attempt.stop_reason or (
                "nothing to change" if attempt.queries == 1 else None
            )
        flips = sorted(attempt.flips.values(), key=lambda flip: flip.variant.edit_cost)
        finding = yield from attempt.confirm_first(flips)
        return finding, None if finding else attempt.stop_reason or "query budget spent"


def _to_list(label_set: tuple[int, ...] | None) -> list[int] | None:
    return None if label_set is None else list(label_set)


def _get_label_probabilities(goal: Goal, *outcomes: Outcome) -> list[float]:
    """Empty unless every outcome has one."""
    probabilities = [outcome.get_probability(goal.label) for outcome in outcomes]
    return [] if None in probabilities else [p for p in probabilities if p is not None]
