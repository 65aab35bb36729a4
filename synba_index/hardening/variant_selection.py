"""Chooses one row's variants: the combinations of swaps with the highest expected gain."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from synba_index.engine.context import Context
from synba_index.engine.scheduler import Step
from synba_index.hardening.variant_gain import AddedWordCounts, SwapGains
from synba_index.text.document import Fields
from synba_index.text.variant import Candidate, Variant, VariantKey

# For each variant of a row, how much harder than the original a model finds it, from -1 to 1.
type DifficultyFunction = Callable[[Context, Sequence[Variant]], Step[list[float]]]

# These bound a row's work, per requested variant: the swaps that are considered, those whose
# difficulty is measured, and the variants that are checked against the constraints.
_SWAPS_PER_VARIANT = 12
_QUERIES_PER_VARIANT = 4
_CHECKS_PER_VARIANT = 4
# The combinations that are enumerated in the search for one that is new.
_MAX_COMBINATIONS = 200
# In units of gain, where a new synonym of a class's own word is worth about 1.5.
_DIFFICULTY_WEIGHT = 2.0
# Lets the seed choose among swaps of nearly equal gain.
_NOISE = 0.1


def generate_variants(
    context: Context,
    max_variants: int,
    max_swaps: int,
    *,
    label: str | None = None,
    added_words: AddedWordCounts | None = None,
    measure_difficulty: DifficultyFunction | None = None,
) -> Step[list[Fields]]:
    """Distinct variants that pass every constraint of the context's recipe, best first.

    `label` is the row's normalized label; by default the corpus infers it. `added_words` is shared
    by the rows and updated, so that the rows of a class get different replacements.
    """
    original, gains = context.original, SwapGains(context, label, added_words)
    swaps = [swap for swap in (yield from context.estimate_candidates()) if context.allows(swap)]
    swaps = sorted(swaps, key=gains.compute_gain, reverse=True)[: _SWAPS_PER_VARIANT * max_variants]
    bonuses = {swap: context.random.uniform(-_NOISE, _NOISE) for swap in swaps}
    if measure_difficulty and swaps:
        queried = swaps[: _QUERIES_PER_VARIANT * max_variants]
        values = yield from measure_difficulty(context, list(map(original.with_swaps, queried)))
        for swap, value in zip(queried, values, strict=True):
            bonuses[swap] += _DIFFICULTY_WEIGHT * value
    variants: list[Fields] = []
    checked: set[VariantKey] = set()
    for _ in range(_CHECKS_PER_VARIANT * max_variants):
        scores = {swap: gains.compute_gain(swap) + bonuses[swap] for swap in swaps}
        ranked = sorted(swaps, key=scores.__getitem__, reverse=True)
        useful = [swap for swap in ranked if scores[swap] > 0]
        combinations = chain(
            islice(_iter_combinations(context, original, useful, max_swaps), _MAX_COMBINATIONS),
            (v for v in map(original.with_swaps, ranked) if context.admits(v)),
            islice(_iter_combinations(context, original, ranked, max_swaps), _MAX_COMBINATIONS),
        )
        known = (original.fields, *variants)
        new = (v for v in combinations if v.key not in checked and v.fields not in known)
        if (variant := next(new, None)) is None:
            break
        checked.add(variant.key)
        # Each swap is verified alone first, so that a failed combination does not discredit it.
        passing = yield from context.passing(list(map(original.with_swaps, variant.swaps)))
        if len(passing) == len(variant.swaps) and (yield from context.passing([variant])):
            variants.append(variant.fields)
            gains.add_variant(variant)
            if len(variants) == max_variants:
                break
    return variants


def _iter_combinations(
    context: Context, base: Variant, swaps: Sequence[Candidate], max_swaps: int
) -> Iterator[Variant]:
    """The admitted extensions of `base`: those with earlier swaps first, then longer ones."""
    for index, swap in enumerate(swaps):
        if any(map(swap.overlaps, base.swaps)):
            continue
        if context.admits(variant := base.with_swaps(swap)):
            if len(variant.swaps) < max_swaps:
                yield from _iter_combinations(context, variant, swaps[index + 1 :], max_swaps)
            yield variant
