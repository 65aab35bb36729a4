"""The search: queries each move, then the best moves with rewordings that the victim withstands."""

from dataclasses import dataclass
from itertools import batched

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.context import Context
from synba_index.engine.interfaces import Search
from synba_index.engine.scheduler import Step
from synba_index.lexiguard.rewriting import get_source, is_rewording
from synba_index.text.variant import Candidate, Variant

_MOVES_PER_ROUND = 12
# Each check runs the language model.
_CHECKED_FLIPS_PER_ROUND = 4
# Without the move, a reworded text keeps this margin, which exceeds the error of screening.
_MIN_MARGIN = 0.2
# The rewordings that the first step tries, and the best of them that later steps try again.
_FIRST_REWORDING_COUNT = 24
_LATER_REWORDING_COUNT = 8
# Each step combines this many reworded texts with this many moves.
_STATE_COUNT = 2
_COMBINED_MOVE_COUNT = 8
# The search ends when the decision boundary is this many times as far as the margins range.
_MAX_DISTANCE_IN_RANGES = 12.0


@dataclass(frozen=True)
class EveryProduct(Search):
    """Moves only wordings that do not fool the victim, so that the move causes each flip."""

    max_move_count: int = 96
    max_rewording_count: int = 3

    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        context, source = attempt.context, get_source(attempt.context)
        moves = (yield from source.get_plan(context)).moves[: self.max_move_count]
        moved: list[Outcome] = []
        for batch in batched(moves, _MOVES_PER_ROUND):
            outcomes = yield from attempt.query((yield from source.create_rewrites(context, batch)))
            flips = [outcome for outcome in outcomes if outcome.fooled]
            if finding := (yield from attempt.confirm_first(flips[:_CHECKED_FLIPS_PER_ROUND])):
                return finding
            moved += outcomes
            if _is_out_of_reach([attempt.start, *moved]):
                break
        if not moved:
            attempt.stop_reason = "no other product fits"
            return None
        return (yield from self._reword(attempt, moved))

    def _reword(self, attempt: Attempt, moved: list[Outcome]) -> Step[Outcome | None]:
        context, state = attempt.context, attempt.start
        # A move that fooled the victim gave no finding by itself, and will give none reworded.
        rewrites = [outcome.variant for outcome in _rank(moved) if not outcome.fooled]
        if not rewrites or not self.max_rewording_count:
            return None
        swaps = yield from _find_rewordings(context, rewrites)
        for _ in range(self.max_rewording_count):
            variants = [
                state.variant.with_swaps(swap)
                for swap in swaps
                if not any(map(swap.overlaps, state.variant.swaps))
            ]
            outcomes = _rank((yield from attempt.query(list(filter(context.admits, variants)))))
            if _is_out_of_reach([attempt.start, *moved, *outcomes]):
                return None
            states = yield from _select_states(context, state, outcomes)
            for reworded in states:
                if finding := (yield from _apply_moves(attempt, reworded.variant, rewrites)):
                    return finding
            if not states:
                return None
            state = states[0]
            swaps = [outcome.variant.swaps[-1] for outcome in outcomes[:_LATER_REWORDING_COUNT]]
        return None


def _is_out_of_reach(outcomes: list[Outcome]) -> bool:
    margins = [outcome.margin for outcome in outcomes]
    # A range of zero says nothing: the victim may return only labels.
    return 0 < _MAX_DISTANCE_IN_RANGES * (max(margins) - min(margins)) < -max(margins)


def _rank(outcomes: list[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: -outcome.score)


def _find_rewordings(context: Context, rewrites: list[Variant]) -> Step[list[Candidate]]:
    """The most trusted ones among the words that some move keeps."""
    moved = set.intersection(*({p for s in v.swaps for p in s.positions} for v in rewrites))
    swaps = yield from context.candidates(context.original, context.positions)
    swaps = [swap for swap in swaps if is_rewording(swap) and moved.isdisjoint(swap.positions)]
    return sorted(swaps, key=lambda swap: -swap.trust)[:_FIRST_REWORDING_COUNT]


def _select_states(context: Context, state: Outcome, ranked: list[Outcome]) -> Step[list[Outcome]]:
    """The trusted texts that come closest to the decision boundary without crossing it."""
    states: list[Outcome] = []
    for outcome in ranked[:_LATER_REWORDING_COUNT]:
        is_progress = outcome.score >= state.score and outcome.margin <= -_MIN_MARGIN
        if not is_progress or outcome.fooled or len(states) == _STATE_COUNT:
            continue
        if (yield from context.passing([outcome.variant], "each_step")):
            states.append(outcome)
    return states


def _apply_moves(
    attempt: Attempt, reworded: Variant, rewrites: list[Variant]
) -> Step[Outcome | None]:
    """Also removes from `rewrites` those that fail a check."""
    context = attempt.context
    combined = {
        variant: rewrite
        for rewrite in rewrites[:_COMBINED_MOVE_COUNT]
        if (variant := rewrite.with_swaps(*reworded.swaps)).key > rewrite.key
    }
    for outcome in (yield from attempt.query(list(combined))):
        if not outcome.fooled:
            continue
        if not (yield from context.passing([rewrite := combined[outcome.variant]])):
            rewrites.remove(rewrite)
        elif finding := (yield from attempt.confirm(outcome)):
            return finding
    return None
