"""Tries every single swap, then combinations. It needs only the victim's labels."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.interfaces import Search
from synba_index.engine.scheduler import Step
from synba_index.searches.swap_priors import SwapPriors
from synba_index.text.variant import Candidate, SwapKey, Variant, VariantKey

# The values below are judgements; benchmarks/labels_only.py measures them together.
# Larger steps waste queries after a flip, and smaller ones make more calls.
_QUERIES_PER_STEP = 4
# If the single swaps do not all fit the budget, this fraction of it is spent on the best of them.
_SINGLE_SWAP_FRACTION = 0.5
# Each use of a swap or a position multiplies its priority by this, so that the tests differ.
_REUSE_DISCOUNT = 0.75
_PRIORITY_NOISE = 0.5
_MAX_COMBINATION_SIZE = 6
# Sampling ends after this many consecutive combinations that were already tested.
_MAX_DUPLICATE_COUNT = 20
# Bounds the work where the constraints reject most combinations before they are queried.
_MAX_SAMPLES_PER_QUERY = 4


@dataclass(frozen=True)
class Exhaustive(Search):
    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        search = _RowSearch(attempt)
        finding = yield from search.run()
        attempt.stop_reason = search.describe_coverage()
        return finding


class _RowSearch:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._context = attempt, attempt.context
        self._priors = SwapPriors(attempt.context)
        # The allowed single swaps, best first.
        self._swaps: list[Candidate] = []
        self._gains: dict[SwapKey, float] = {}
        self._outcomes: dict[VariantKey, Outcome] = {}
        self._seen: set[VariantKey] = set()
        # Swaps that a constraint rejected in a flip. No later variant includes them.
        self._banned: set[SwapKey] = set()
        self._unscored_position_count = 0
        # Every allowed combination of up to this many swaps was tested.
        self._complete_size = 0
        self._is_exhausted = False

    def run(self) -> Step[Outcome | None]:
        attempt = self._attempt
        yield from self._collect_swaps()
        level = [self._context.original.with_swaps(swap) for swap in self._swaps]
        singles_fit = len(level) <= attempt.queries_left and not self._unscored_position_count
        if not singles_fit:
            count = math.ceil(_SINGLE_SWAP_FRACTION * max(attempt.queries_left, 0))
            if finding := (yield from self._test(level[:count])):
                return finding
        # Whole levels first, while they fit: singles, pairs, triples, and so on.
        while singles_fit and level and len(level) <= attempt.queries_left:
            if finding := (yield from self._test(level)):
                return finding
            if not all(key in self._seen for key in self._get_allowed_keys(level)):
                return None
            self._complete_size += 1
            limit = None if attempt.queries_left == math.inf else int(attempt.queries_left) + 1
            level = list(islice(self._extend_variants(level), limit))
            level.sort(key=lambda variant: -sum(map(self._get_priority, variant.swaps)))
        if not level:
            self._is_exhausted = True
            return None
        # A large combination that does not flip is evidence against all of its subsets.
        sample_count = int(_MAX_SAMPLES_PER_QUERY * max(attempt.queries_left, 0))
        finding = yield from self._test(islice(self._sample_combinations(), sample_count))
        return finding or (yield from self._test(level))

    def describe_coverage(self) -> str:
        """What the search has shown, if it ends without a finding."""
        sizes = Counter(min(len(key), 3) for key in self._outcomes)
        if not self._swaps:
            return "nothing to change"
        singles = f"all {sizes[1]}" if self._complete_size else f"{sizes[1]} of {len(self._swaps)}"
        parts = [f"{singles} single swaps"]
        if self._unscored_position_count:
            position_count = len(self._context.positions)
            scored_count = position_count - self._unscored_position_count
            parts[0] += f" at {scored_count} of {position_count} positions"
        if sizes[2]:
            parts.append(f"{'all ' * (self._complete_size > 1)}{sizes[2]} pairs")
        if sizes[3]:
            parts.append(f"{'all ' * self._is_exhausted}{sizes[3]} larger combinations")
        is_spent = self._attempt.queries_left < 1
        prefix = (
            "exhausted" if self._is_exhausted else "query budget spent" if is_spent else "stopped"
        )
        flip_count = sum(outcome.fooled for outcome in self._outcomes.values())
        notes = [f"{flip_count} flips failed verification" if flip_count else "none flipped"]
        if self._banned:
            notes.append(f"{len(self._banned)} rejected swaps were then left out")
        if self._attempt.unmapped_count:
            notes.append(f"{self._attempt.unmapped_count} answers named no class")
        return f"{prefix}: tested {', '.join(parts)}; {'; '.join(notes)}"

    def _collect_swaps(self) -> Step[None]:
        context, positions = self._context, self._context.positions
        # The budget could not reach the other positions, and scoring them is costly.
        if len(positions) > (position_limit := max(self._attempt.queries_left, 1)):
            estimated = self._order_swaps((yield from context.estimate_candidates()))
            positions = list(dict.fromkeys(swap.position for swap in estimated))
            self._unscored_position_count = max(len(positions) - int(position_limit), 0)
            positions = sorted(positions[: int(position_limit)])
        candidates = yield from context.candidates(context.original, positions)
        variants = {
            variant.fields: variant
            for variant in map(context.original.with_swaps, candidates[::-1])
        }
        variants.pop(context.document.fields, None)
        passing = yield from context.passing(list(variants.values()), "before_query")
        self._swaps = self._order_swaps(variant.swaps[0] for variant in passing)

    def _order_swaps(self, swaps: Iterable[Candidate]) -> list[Candidate]:
        """By priority, discounted for each better swap at the same position."""
        position_counts: Counter[int] = Counter()
        priorities = {}
        for swap in sorted(
            swaps, key=lambda swap: (-self._get_priority(swap), swap.rank, swap.key)
        ):
            discount = _REUSE_DISCOUNT ** position_counts[swap.position]
            priorities[swap] = self._get_priority(swap) * discount
            position_counts[swap.position] += 1
        return sorted(priorities, key=lambda swap: -priorities[swap])

    def _get_priority(self, swap: Candidate) -> float:
        if swap.key not in self._gains:
            self._gains[swap.key] = self._priors.estimate_gain(swap)
        return self._gains[swap.key] * swap.trust**2

    def _is_allowed(self, variant: Variant) -> bool:
        return self._banned.isdisjoint(variant.key) and self._context.admits(variant)

    def _get_allowed_keys(self, variants: Iterable[Variant]) -> Iterator[VariantKey]:
        return (variant.key for variant in variants if self._is_allowed(variant))

    def _extend_variants(self, variants: Sequence[Variant]) -> Iterator[Variant]:
        """Each allowed variant with one more swap, once."""
        indices = {swap.key: index for index, swap in enumerate(self._swaps)}
        for variant in variants:
            for swap in self._swaps[indices[variant.swaps[-1].key] + 1 :]:
                if not any(map(swap.overlaps, variant.swaps)) and self._is_allowed(
                    extended := variant.with_swaps(swap)
                ):
                    yield extended

    def _sample_combinations(self) -> Iterator[Variant]:
        """Combinations of high priority, each as large as the constraints allow."""
        random, use_counts = self._context.random, Counter[SwapKey]()
        sampled, duplicate_count = set(self._seen), 0
        while duplicate_count < _MAX_DUPLICATE_COUNT:
            priorities = {
                swap: self._get_priority(swap)
                * _REUSE_DISCOUNT ** use_counts[swap.key]
                * random.lognormvariate(0, _PRIORITY_NOISE)
                for swap in self._swaps
            }
            variant = self._context.original
            for swap in sorted(priorities, key=lambda swap: -priorities[swap]):
                if len(variant.swaps) == _MAX_COMBINATION_SIZE:
                    break
                if not any(map(swap.overlaps, variant.swaps)) and self._is_allowed(
                    extended := variant.with_swaps(swap)
                ):
                    variant = extended
            use_counts.update(variant.key)
            if variant.swaps and variant.key not in sampled:
                sampled.add(variant.key)
                duplicate_count = 0
                yield variant
            else:
                duplicate_count += 1

    def _test(self, variants: Iterable[Variant]) -> Step[Outcome | None]:
        """The first confirmed finding among the variants that the budget reaches."""
        remaining = (v for v in variants if v.key not in self._seen and self._is_allowed(v))
        for batch in batched(remaining, _QUERIES_PER_STEP):
            if self._attempt.queries_left < 1:
                break
            flips = [outcome for outcome in (yield from self._query(batch)) if outcome.fooled]
            for flip in sorted(flips, key=lambda flip: flip.variant.edit_cost):
                if finding := (yield from self._confirm_flip(flip)):
                    return finding
        return None

    def _query(self, variants: Sequence[Variant]) -> Step[list[Outcome]]:
        attempt = self._attempt
        variants = variants[: int(min(len(variants), max(attempt.queries_left, 0)))]
        self._seen.update(variant.key for variant in variants)
        passing = yield from self._context.passing(variants, "before_query")
        outcomes = yield from attempt.query(passing)
        for outcome in outcomes:
            self._outcomes[outcome.variant.key] = outcome
            if outcome.log_probs and len(outcome.variant.swaps) == 1:
                gain = outcome.margin - attempt.start.margin
                self._gains[outcome.variant.swaps[0].key] = self._priors.clip_gain(gain)
        return outcomes

    def _confirm_flip(self, flip: Outcome) -> Step[Outcome | None]:
        if not self._is_allowed(flip.variant):
            return None
        for swap in sorted(flip.variant.swaps, key=self._get_priority):
            if len(flip.variant.swaps) > 1:
                subset = flip.variant.without(swap.position)
                if subset.key not in self._seen:
                    yield from self._query([subset])
                if (outcome := self._outcomes.get(subset.key)) and outcome.fooled:
                    flip = outcome
        (violations,) = yield from self._context.objections([flip.variant])
        if not violations:
            return (yield from self._attempt.confirm(flip))
        # A variant that is no longer admitted only combined too many acceptable swaps.
        if len(flip.variant.swaps) == 1 or self._context.admits(flip.variant):
            violating = [swap for swap in flip.variant.swaps if swap.position in violations]
            self._banned.add(min(violating or flip.variant.swaps, key=lambda swap: swap.trust).key)
        return None
