"""One row's attack: the requests that a search may make of the victim, and their count."""

import math
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np

from synba_index.engine.context import Context
from synba_index.engine.goal import Goal, Progress
from synba_index.engine.scheduler import Step, ask, ask_cached
from synba_index.text.document import Fields
from synba_index.text.variant import Candidate, Variant, VariantKey
from synba_index.victims.interface import UNMAPPED, GradientRequest, Prediction, Saliency, Victim

# Log-probabilities that differ by less are equal up to rounding.
_SCORE_TOLERANCE = 1e-5
# What a search sees of a prediction without scores. Neither value reaches a result.
_UNSCORED_FLIP = Progress(1.0, 1.0)
_UNSCORED_ORIGINAL = Progress(-1.0, -1.0)


class QueryBudgetExceededError(Exception):
    """Ends a search that has used its query budget."""


class Outcome(NamedTuple):
    variant: Variant
    score: float
    fooled: bool
    prediction: int
    # Empty if the victim gave no scores.
    log_probs: Sequence[float]
    # As the score, but against the best other class, so that 0 is the decision boundary.
    margin: float
    # For a multi-label victim.
    label_set: tuple[int, ...] | None = None

    def get_probability(self, class_index: int) -> float | None:
        """None without scores, and for a set of labels, which has no single probability."""
        if not self.log_probs or self.label_set is not None:
            return None
        return round(math.exp(self.log_probs[class_index]), 4)


class Attempt:
    """`start` is the outcome of the original text."""

    def __init__(
        self,
        context: Context,
        victim: Victim,
        goal: Goal,
        prediction: Prediction,
        query_budget: int | None = None,
    ) -> None:
        self.context = context
        self.victim = victim
        self.goal = goal
        self.queries = 1
        self.gradients = 0
        # Flips that the victim's own interface did not repeat.
        self.unconfirmed_count = 0
        # Every queried variant that fooled the victim.
        self.flips: dict[VariantKey, Outcome] = {}
        self._budget = math.inf if query_budget is None else query_budget
        self._predictions = {context.document.fields: prediction}
        self._verified: dict[Fields, Prediction] = {}
        # A search may say here what it has shown, for the `reason` of a row without a finding.
        self.stop_reason: str | None = None
        self._original = prediction
        self.start = self._create_outcome(context.original, prediction)

    @property
    def queries_left(self) -> float:
        """For the search. One more is reserved to verify a finding."""
        return self._budget - self.queries - 1

    @property
    def output_varied(self) -> bool:
        """Whether any queried text got other scores than the original."""
        return any(
            prediction.decision != self._original.decision
            or len(prediction.log_probs) != len(self.start.log_probs)
            or math.dist(prediction.log_probs, self.start.log_probs) > _SCORE_TOLERANCE
            for prediction in self._predictions.values()
            if prediction.class_index != UNMAPPED
        )

    @property
    def unmapped_count(self) -> int:
        """The number of queried texts whose answer named no class."""
        return sum(prediction.class_index == UNMAPPED for prediction in self._predictions.values())

    def query(self, variants: Sequence[Variant], stage: str = "queries") -> Step[list[Outcome]]:
        """The variants' outcomes: only the first ones if the budget ends part-way."""
        predictions = yield from self._predict([variant.fields for variant in variants], stage)
        outcomes = list(map(self._create_outcome, variants, predictions, strict=False))
        self.flips |= {outcome.variant.key: outcome for outcome in outcomes if outcome.fooled}
        return outcomes

    def query_texts(self, texts: Sequence[Fields], stage: str = "queries") -> Step[list[float]]:
        """The goal's score for any texts, such as excerpts of this one."""
        if texts and len(texts) > self.queries_left:
            raise QueryBudgetExceededError
        predictions = yield from self._predict(texts, stage)
        return [self._compute_progress(prediction).score for prediction in predictions]

    def saliency(
        self,
        variant: Variant,
        positions: Sequence[int],
        candidates: Sequence[Candidate] = (),
        scale: float = 1.0,
    ) -> Step[Saliency]:
        """One gradient: each position's importance, and each candidate's estimated gain."""
        document = self.context.document
        swap_words = [(swap.position, swap.length) for swap in candidates]
        words = dict.fromkeys([*((position, 1) for position in positions), *swap_words])
        span_indices = {key: index for index, key in enumerate(words)}
        spans = tuple(starmap(document.get_span, span_indices))
        if variant.swaps:
            spans = tuple(map(variant.map_span, map(variant.widen_span, spans)))
        replacements = [swap.word for swap in candidates]
        swaps = tuple(zip(map(span_indices.__getitem__, swap_words), replacements, strict=True))
        request = GradientRequest(variant.fields, self.goal.class_index, spans, swaps, scale)
        self.gradients += 1
        (saliency,) = yield from ask("importance", self.victim.compute_saliency, [request])
        gains = saliency.gains if self.goal.target is None else -saliency.gains
        return saliency._replace(importance=saliency.importance[: len(positions)], gains=gains)

    def compute_occlusion_scores(
        self, positions: Sequence[int], placeholder: str = ""
    ) -> Step[np.ndarray]:
        """The increase of the score as each word is replaced by `placeholder`."""
        # Half of a budget stays for the search; words that are not occluded rank last.
        count = int(min(len(positions), max(self.queries_left, 0) / 2))
        texts = [
            Variant(self.context.document, (Candidate(position, placeholder),)).fields
            for position in positions[:count]
        ]
        increases = np.array((yield from self.query_texts(texts, "importance"))) - self.start.score
        padding = (0, len(positions) - count)
        return np.pad(increases, padding, constant_values=increases.min(initial=0))

    def confirm(self, outcome: Outcome) -> Step[Outcome | None]:
        """The outcome as the victim's own interface gives it, if it passes every constraint."""
        context = self.context
        variant = context.original.with_swaps(*outcome.variant.swaps)
        if variant.fields == context.document.fields or not all(map(context.allows, variant.swaps)):
            return None
        if not (yield from context.passing([variant])):
            return None
        swaps = yield from context.rescore_candidates(variant.swaps, variant)
        variant = context.original.with_swaps(*swaps)
        is_first_check = variant.fields not in self._verified
        prediction = yield from self._verify(variant.fields)
        if prediction is None:
            return None
        verified = self._create_outcome(variant, prediction)
        if verified.fooled:
            original = yield from self._verify(context.document.fields)
            if original is None or original.decision == self._original.decision:
                return verified
        if is_first_check and variant.key in self.flips:
            # An error of the screening alone does not show that the victim is nondeterministic.
            self.unconfirmed_count += not self.victim.has_approximation()
        return None

    def confirm_first(self, outcomes: Iterable[Outcome]) -> Step[Outcome | None]:
        """The first of the outcomes that is a confirmed finding."""
        for outcome in outcomes:
            if outcome.fooled and (finding := (yield from self.confirm(outcome))):
                return finding
        return None

    def _verify(self, text: Fields) -> Step[Prediction | None]:
        """None if the budget does not allow the query."""
        if text not in self._verified and self.queries < self._budget:
            self.queries += 1
            yield from ask_cached("queries", self.victim.verify, [text], self._verified)
        return self._verified.get(text)

    def _predict(self, texts: Sequence[Fields], stage: str) -> Step[list[Prediction]]:
        if texts and self.queries_left < 1:
            raise QueryBudgetExceededError
        texts = texts[: int(min(len(texts), max(self.queries_left, 0)))]
        self.queries += len(texts)
        return ask_cached(stage, self.victim.predict_approximate, texts, self._predictions)

    def _create_outcome(self, variant: Variant, prediction: Prediction) -> Outcome:
        score, margin = self._compute_progress(prediction)
        return Outcome(
            variant, score, self.goal.is_satisfied(prediction), prediction.class_index,
            prediction.log_probs, margin, prediction.label_set,
        )  # fmt: skip

    def _compute_progress(self, prediction: Prediction) -> Progress:
        """A prediction without scores that is not a flip counts as no progress."""
        if prediction.log_probs:
            return self.goal.compute_progress(prediction)
        if self.goal.is_satisfied(prediction):
            return _UNSCORED_FLIP
        if self._original.log_probs:
            return self.goal.compute_progress(self._original)
        return _UNSCORED_ORIGINAL
