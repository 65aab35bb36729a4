"""All of a text's candidates, ranked together by their estimated gain in the margin."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.scheduler import Step
from synba_index.text.variant import Candidate, SwapKey, Variant, VariantKey, get_swap_key

# The constants below were tuned for findings per query on film reviews with DistilBERT.
# Below this margin the model is saturated, and a gradient at scaled embeddings predicts better.
_SATURATION_LOG_ODDS = -4.0
_SATURATED_EMBEDDING_SCALE = 0.6
# A large move of the embedding in any direction tends to lower a correct model's confidence.
_GAIN_BOUND_WEIGHT = 0.08
# Measured gains fall short of the highest estimates by about this factor.
_ESTIMATE_DISCOUNT = 0.5
# The fraction of a candidate's residual that is added to the others at its position.
_RESIDUAL_TRANSFER = 0.4
_TRUST_EXPONENT = 2.0
_MAX_VARIANTS_PER_POSITION = 2
# Without gradients: a word whose deletion changes nothing may still have a synonym that does.
_MIN_OCCLUSION_GAIN = 0.01
# Each occlusion is a query and a copy of the text, so a very long text needs a bound.
_MAX_OCCLUDED_POSITIONS = 300


# (negated priority, negated gain, key, candidate), which sorts best first.
type _Entry = tuple[float, float, SwapKey, Candidate]


class _Extension(NamedTuple):
    variant: Variant
    # The gain of the swaps that a constraint forced out.
    evicted_gain: float


class CandidateQueue:
    def __init__(self, attempt: Attempt, estimated_candidates: Sequence[Candidate]) -> None:
        self._attempt = attempt
        self._context = attempt.context
        self._candidates = _index_candidates(estimated_candidates)
        self._scored_positions: set[int] = set()
        self._banned: set[SwapKey] = set()
        self._rejected: set[VariantKey] = set()
        self._estimates: dict[VariantKey, dict[SwapKey, float]] = {}
        self._occlusion_scores: dict[int, float] = {}
        self._residuals: dict[int, list[float]] = defaultdict(list)
        self.gains: dict[SwapKey, float] = {}
        self.outcomes = {attempt.start.variant.key: attempt.start}

    def query(self, variants: Sequence[Variant]) -> Step[list[Outcome]]:
        """Outcomes of the variants that pass; only new ones are sent to the victim."""
        passing = yield from self._context.passing(variants, "before_query")
        self._rejected.update(variant.key for variant in variants if variant not in passing)
        new = {variant.key: variant for variant in passing if variant.key not in self.outcomes}
        for outcome in (yield from self._attempt.query(list(new.values()))):
            self.outcomes[outcome.variant.key] = outcome
        return [self.outcomes[variant.key] for variant in passing if variant.key in self.outcomes]

    def ban_swap(self, swap: Candidate) -> None:
        self._banned.add(swap.key)
        self._candidates.pop(swap.key, None)

    def has_banned_swap(self, variant: Variant) -> bool:
        return not self._banned.isdisjoint(variant.key)

    def select_top_variants(self, state: Outcome, count: int) -> Step[list[Variant]]:
        """The best untried variants with one more swap, at positions that the source has scored."""
        estimates = yield from self._estimate_gains(state)
        extensions: dict[Candidate, _Extension | None] = {}
        while True:
            variants = self._select_variants(state, estimates, count, extensions)
            positions = {variant.swaps[-1].position for variant in variants}
            if not (unscored := sorted(positions - self._scored_positions)):
                return variants
            self._scored_positions.update(unscored)
            proposed = yield from self._context.candidates(self._context.original, unscored)
            kept = [swap for swap in self._candidates.values() if swap.position not in unscored]
            self._candidates = _index_candidates([*kept, *proposed])

    def record_gain(self, state: Outcome, outcome: Outcome) -> None:
        """Record the gain of the newest swap of `outcome` over `state`."""
        swap = outcome.variant.swaps[-1]
        removed = state.variant.key - outcome.variant.key
        gain = outcome.margin - state.margin + sum(self.gains.get(k, 0.0) for k in sorted(removed))
        if swap.key not in self.gains:
            estimate = self._estimates[state.variant.key].get(swap.key, 0.0)
            self._residuals[swap.position].append(gain - estimate)
        self.gains[swap.key] = gain

    def _extend_variant(self, variant: Variant, swap: Candidate) -> _Extension | None:
        """Adds the swap, and evicts the least useful others until the constraints admit it."""
        if not self._context.allows(swap):
            return None
        extended, evicted_gain = variant.with_swaps(swap), 0.0
        while not self._context.admits(extended):
            if len(extended.swaps) == 1:
                return None
            evicted = min(extended.swaps[:-1], key=self._get_utility)
            extended = extended.without(evicted.position)
            evicted_gain += self.gains.get(evicted.key, 0.0)
        if extended.key in self.outcomes or extended.key in self._rejected:
            return None
        # A swap that this one overlaps is already counted in its gain.
        return _Extension(extended, evicted_gain)

    def _get_utility(self, swap: Candidate) -> float:
        """Gain per unit of lost trust."""
        return self.gains.get(swap.key, 0.0) / (1.05 - swap.trust)

    def _select_variants(
        self,
        state: Outcome,
        estimates: dict[SwapKey, float],
        count: int,
        extensions: dict[Candidate, _Extension | None],
    ) -> list[Variant]:
        """`extensions` caches the results of `_extend_variant` for this state."""
        best: list[tuple[float, Variant]] = []  # sorted by the negated priority
        position_counts: dict[int, int] = defaultdict(int)
        for negated_priority, negated_gain, _, swap in self._rank_candidates(state, estimates):
            if len(best) >= count and (
                negated_priority >= best[count - 1][0] or len(best) >= 3 * count
            ):
                break
            if position_counts[swap.position] >= _MAX_VARIANTS_PER_POSITION:
                continue
            if swap not in extensions:
                extensions[swap] = self._extend_variant(state.variant, swap)
            if extension := extensions[swap]:
                position_counts[swap.position] += 1
                priority = (negated_gain + extension.evicted_gain) * swap.trust**_TRUST_EXPONENT
                insort(best, (priority, extension.variant), key=itemgetter(0))
        return [variant for _, variant in best[:count]]

    def _rank_candidates(self, state: Outcome, estimates: dict[SwapKey, float]) -> list[_Entry]:
        applied = {swap.position: self.gains.get(swap.key, 0.0) for swap in state.variant.swaps}
        corrections = {
            position: _RESIDUAL_TRANSFER * fmean(residuals)
            for position, residuals in self._residuals.items()
            if position not in applied
        }
        entries = []
        for key, candidate in self._candidates.items():
            if key not in self.gains:
                gain = estimates.get(key, 0.0) + corrections.get(candidate.position, 0.0)
            elif (gain := self.gains[key] - applied.get(candidate.position, 0.0)) <= 0:
                continue
            entries.append((-gain * candidate.trust**_TRUST_EXPONENT, -gain, key, candidate))
        return sorted(entries)

    def _estimate_gains(self, state: Outcome) -> Step[dict[SwapKey, float]]:
        """From a gradient at this state, or else from deleting each word of the original."""
        if state.variant.key in self._estimates or not self._candidates:
            return self._estimates.setdefault(state.variant.key, {})
        attempt, candidates = self._attempt, list(self._candidates.values())
        positions = sorted({candidate.position for candidate in candidates})
        if attempt.victim.supports_gradients:
            scale = _SATURATED_EMBEDDING_SCALE if state.margin < _SATURATION_LOG_ODDS else 1.0
            saliency = yield from attempt.saliency(state.variant, positions, candidates, scale)
            optimistic = saliency.gains + _GAIN_BOUND_WEIGHT * saliency.gain_bounds
            gains = (_ESTIMATE_DISCOUNT * optimistic).tolist()
        else:
            if not self._occlusion_scores:
                by_trust = sorted(candidates, key=lambda candidate: -candidate.trust)
                trusted = list(dict.fromkeys(candidate.position for candidate in by_trust))
                positions = sorted(trusted[:_MAX_OCCLUDED_POSITIONS])
                scores = yield from attempt.compute_occlusion_scores(positions)
                self._occlusion_scores = dict(zip(positions, scores.tolist(), strict=True))
            gains = [
                _ESTIMATE_DISCOUNT * max(self._occlusion_scores.get(candidate.position, 0), 0)
                + _MIN_OCCLUSION_GAIN
                for candidate in candidates
            ]
        self._estimates[state.variant.key] = dict(zip(self._candidates, gains, strict=True))
        return self._estimates[state.variant.key]


def _index_candidates(candidates: Sequence[Candidate]) -> dict[SwapKey, Candidate]:
    return dict(zip(map(get_swap_key, candidates), candidates, strict=True))
