"""A lower bound on the probability that a reader accepts all of a finding's swaps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from synba_index.engine.context import Context
from synba_index.engine.interfaces import Constraint
from synba_index.engine.scheduler import Step
from synba_index.text.variant import SwapKey, Variant, VariantKey, combine_trust, get_swap_key


@dataclass
class _VerifiedTrust:
    # A swap's trust depends slightly on the other swaps; this is its latest value.
    swaps: dict[SwapKey, float] = field(default_factory=dict)
    variants: dict[VariantKey, float] = field(default_factory=dict)


@dataclass(frozen=True)
class MinTrust(Constraint):
    """Estimates guide the search; a flip is then scored exactly, in its final text."""

    min_trust: float
    # An unverified swap counts with its estimate to this power. Below 1, the search also tries
    # swaps that the verifier may rate above their estimate.
    estimate_exponent: float = 1.0

    def admits(self, context: Context, variant: Variant) -> bool:
        verified = context.get_state(self, _VerifiedTrust)
        if (trust := verified.variants.get(variant.key)) is None:
            exponent, swaps = self.estimate_exponent, variant.swaps
            trusts = [swap.trust**exponent for swap in swaps]
            if verified.swaps:
                trusts = list(
                    map(verified.swaps.get, map(get_swap_key, swaps), trusts, strict=True)
                )
            trust = combine_trust(trusts)
        return trust >= self.min_trust

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        verified, violations = context.get_state(self, _VerifiedTrust), []
        for variant in variants:
            swaps = yield from context.rescore_candidates(variant.swaps, variant)
            verified.swaps |= {swap.key: swap.trust for swap in swaps}
            trust = verified.variants[variant.key] = combine_trust([swap.trust for swap in swaps])
            weakest = min(swaps, key=lambda swap: swap.trust)
            violations.append([] if trust >= self.min_trust else [weakest.position])
        return violations
