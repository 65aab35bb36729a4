"""The published greedy search: visit words by importance, and keep the best swap at each."""

from dataclasses import dataclass

import numpy as np

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.interfaces import Search
from synba_index.engine.scheduler import Step
from synba_index.searches.importance import Importance, compute_importance
from synba_index.text.variant import Candidate


@dataclass(frozen=True)
class Greedy(Search):
    importance: Importance = Importance.GRADIENT

    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        context, current = attempt.context, attempt.start
        importance = yield from compute_importance(attempt, self.importance)
        for index in np.argsort(-importance, kind="stable"):
            position = context.positions[index]
            # Skips candidate generation once no further edit is admitted.
            identity_swap = Candidate(position, context.document.words[position].text)
            if not context.admits(current.variant.with_swaps(identity_swap)):
                continue
            candidates = yield from context.candidates(current.variant, [position])
            variants = list(map(current.variant.with_swaps, candidates))
            variants = yield from context.passing(variants, "before_query")
            outcomes = yield from attempt.query(variants)
            improved = [o for o in outcomes if o.score > current.score or o.fooled]
            improved.sort(key=lambda outcome: -outcome.score)
            current = (yield from _select_outcome(attempt, improved)) or current
            if current.fooled:
                return current
        return None


def _select_outcome(attempt: Attempt, outcomes: list[Outcome]) -> Step[Outcome | None]:
    """The best outcome that passes, unless a flip that ranks above it is a finding.

    Costly constraints are evaluated only as far down the list as the result needs.
    """
    context, flips, best_unflipped = attempt.context, [], None
    for outcome in outcomes:
        if outcome.fooled:
            flips.append(outcome)
        elif (yield from context.passing([outcome.variant], "each_step")):
            best_unflipped = outcome
            break
    passing = yield from context.passing([flip.variant for flip in flips], "each_step")
    flips = [flip for flip in flips if flip.variant in passing]
    flips.sort(key=lambda flip: -context.get_preference(flip.variant))
    return (yield from attempt.confirm_first(flips)) or best_unflipped
