"""Ranks all positions and candidates together, and queries only the best few."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from synba_index.engine.attempt import Attempt, Outcome, QueryBudgetExceededError
from synba_index.engine.interfaces import Search
from synba_index.engine.scheduler import Step
from synba_index.searches.candidate_queue import CandidateQueue
from synba_index.text.document import Fields, Span
from synba_index.text.variant import Variant

# In a longer text, a window costs a small part of a query, so variants are screened on windows
# first. The values were tuned on IMDB reviews.
_LONG_TEXT_WORD_COUNT = 80
_SCREENED_PER_QUERY = 3
_WINDOW_RADIUS = 10
# A swap joins a combination if it gained this fraction of the best swap's gain.
_MIN_RELATIVE_GAIN = 0.2
# A flip with this trust ends the comparison of flips, each of which costs a verification.
_SUFFICIENT_TRUST = 0.9


@dataclass(frozen=True)
class Ranked(Search):
    queries_per_step: int = 6
    max_steps: int = 12
    beam_width: int = 1
    # Stops when the last `early_stopping_steps` steps closed less than the fraction
    # `min_improvement` of the remaining margin.
    early_stopping_steps: int = 2
    min_improvement: float = 0.05

    def get_config(self) -> Mapping[str, Any]:
        keys = ("per_step", "steps", "width", "patience", "least_progress")
        return dict(zip(keys, astuple(self), strict=True))

    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        queue = CandidateQueue(attempt, (yield from attempt.context.estimate_candidates()))
        beam = [attempt.start]
        margins = [attempt.start.margin]
        for _ in range(self.max_steps):
            for state in beam:
                outcomes = yield from self._expand_state(attempt, queue, state)
                if finding := (yield from _confirm_best_flip(attempt, queue, outcomes)):
                    return finding
            beam = yield from self._select_beam(attempt, queue)
            margins.append(beam[0].margin)
            if self._should_stop_early(margins):
                break
        return None

    def _expand_state(
        self, attempt: Attempt, queue: CandidateQueue, state: Outcome
    ) -> Step[list[Outcome]]:
        """Queries single additions to the state, then the combination of those that gained."""
        count = self.queries_per_step
        if len(attempt.context.document.words) > _LONG_TEXT_WORD_COUNT:
            variants = yield from queue.select_top_variants(state, _SCREENED_PER_QUERY * count)
            variants = (yield from _rerank_on_windows(attempt, state, variants))[:count]
        else:
            variants = yield from queue.select_top_variants(state, count)
        outcomes = yield from queue.query(variants)
        for outcome in outcomes:
            queue.record_gain(state, outcome)
        if any(outcome.fooled for outcome in outcomes) or attempt.queries_left < 1:
            return outcomes
        combination = _combine_swaps(attempt, state, outcomes)
        return outcomes + ((yield from queue.query([combination])) if combination else [])

    def _select_beam(self, attempt: Attempt, queue: CandidateQueue) -> Step[list[Outcome]]:
        beam = []
        for outcome in sorted(queue.outcomes.values(), key=lambda outcome: -outcome.margin):
            variant = outcome.variant
            if outcome.fooled or queue.has_banned_swap(variant):
                continue
            if not variant.swaps or (yield from attempt.context.passing([variant], "each_step")):
                beam.append(outcome)
                if len(beam) == self.beam_width:
                    break
        return beam

    def _should_stop_early(self, margins: list[float]) -> bool:
        if len(margins) <= self.early_stopping_steps:
            return False
        improvement = abs(margins[-1] - margins[-1 - self.early_stopping_steps])
        return improvement <= self.min_improvement * abs(margins[-1])


@dataclass(frozen=True)
class Beam(Ranked):
    """The same steps from several states at once: more findings, for more queries."""

    queries_per_step: int = 12
    max_steps: int = 20
    beam_width: int = 4
    early_stopping_steps: int = 4
    min_improvement: float = 0.01


def _combine_swaps(attempt: Attempt, state: Outcome, outcomes: list[Outcome]) -> Variant | None:
    """The best outcome's variant with the other useful swaps, if any can be added."""
    improved = [outcome for outcome in outcomes if outcome.margin > state.margin]
    if not improved:
        return None
    best, *others = sorted(improved, key=lambda outcome: -outcome.margin)
    combination, added = best.variant, [best.variant.swaps[-1]]
    for outcome in others:
        swap = outcome.variant.swaps[-1]
        if (
            outcome.margin - state.margin > _MIN_RELATIVE_GAIN * (best.margin - state.margin)
            and not any(map(swap.overlaps, added))
            and attempt.context.admits(extended := combination.with_swaps(swap))
        ):
            combination = extended
            added.append(swap)
    return combination if len(added) > 1 else None


def _rerank_on_windows(
    attempt: Attempt, state: Outcome, variants: list[Variant]
) -> Step[list[Variant]]:
    """Reorders by the sum of the current rank and the rank of the gain on the swap's window."""
    if not variants or attempt.queries_left < 3 * len(variants):
        return variants

    def get_window_text(variant: Variant, span: Span) -> Fields:
        fields = enumerate(variant.fields)
        return tuple(variant.get_excerpt(span) if i == span.field else text for i, text in fields)

    pairs = []
    for variant in variants:
        swap = variant.swaps[-1]
        span = attempt.context.document.get_window(swap.position, _WINDOW_RADIUS, swap.length)
        pairs.append((get_window_text(state.variant, span), get_window_text(variant, span)))
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    scores = dict(zip(texts, (yield from attempt.query_texts(texts)), strict=True))
    ranks = np.argsort(np.argsort([scores[before] - scores[after] for before, after in pairs]))
    return [variants[i] for i in np.argsort(ranks + np.arange(len(variants)), kind="stable")]


def _confirm_best_flip(
    attempt: Attempt, queue: CandidateQueue, outcomes: list[Outcome]
) -> Step[Outcome | None]:
    """The most trusted flip that passes. A swap that a rejection traces to is banned."""
    context, findings = attempt.context, []
    flips = [outcome for outcome in outcomes if outcome.fooled]
    for flip in sorted(flips, key=lambda flip: flip.variant.edit_cost):
        if queue.has_banned_swap(flip.variant) or not context.admits(flip.variant):
            continue
        flip = yield from _prune_redundant_swaps(queue, flip)
        (violations,) = yield from context.objections([flip.variant])
        if not violations:
            swaps = yield from context.rescore_candidates(flip.variant.swaps, flip.variant)
            findings.append(flip._replace(variant=context.original.with_swaps(*swaps)))
            if findings[-1].variant.trust >= _SUFFICIENT_TRUST:
                break
        # A variant that is no longer admitted only combined too many acceptable swaps.
        elif context.admits(flip.variant):
            violating = [s for s in reversed(flip.variant.swaps) if s.position in violations]
            queue.ban_swap(min(violating or flip.variant.swaps, key=lambda swap: swap.trust))
    findings.sort(key=lambda finding: finding.variant.edit_cost)
    return (yield from attempt.confirm_first(findings))


def _prune_redundant_swaps(queue: CandidateQueue, flip: Outcome) -> Step[Outcome]:
    with suppress(QueryBudgetExceededError):
        for swap in sorted(flip.variant.swaps, key=lambda swap: queue.gains.get(swap.key, 0)):
            if len(flip.variant.swaps) > 1:
                outcomes = yield from queue.query([flip.variant.without(swap.position)])
                flip = next((outcome for outcome in outcomes if outcome.fooled), flip)
    return flip
