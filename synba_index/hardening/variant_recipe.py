"""The candidates and constraints of augmentation, which call a model only for doubtful swaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from scipy.special import logit

from synba_index.candidates.contextual import (
    ContextualParaphrases,
    OfflineParaphrases,
    create_swap_pair,
    normalize_replacement,
)
from synba_index.constraints.names import NoNames
from synba_index.constraints.trust import MinTrust
from synba_index.constraints.words import MaxEditRate
from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource, Constraint, Recipe
from synba_index.engine.scheduler import Step, resolve_step
from synba_index.hardening.variant_patterns import Rule, find_rewrites
from synba_index.hardening.variant_rules import RULES
from synba_index.recipes.synba import MIN_TRUST
from synba_index.searches.ranked import Ranked
from synba_index.text.document import Document
from synba_index.text.variant import Candidate, SwapKey, Variant

# The index's estimate of a swap's trust: below the first, it is not proposed; from the second, it
# needs no verifier.
_MIN_ESTIMATE = 0.8
_CERTAIN_ESTIMATE = 0.9
# A preposition's sense depends on its context, which the estimate does not read.
_MAX_PREPOSITION_ESTIMATE = 0.89
# Assigned, not fitted. The verifier was trained on swaps of words and phrases, not on these.
_RULE_TRUST = 0.97
_MIN_STRICT_TRUST = 0.8
# A swap may not add a word that occurs this near: "get cash out" -> "take out cash out".
_REPETITION_RADIUS = 3
_AUXILIARIES = frozenset("do does did can could will would should must might am is are".split())
_SUBJECT_PRONOUNS = frozenset("i you we they he she it".split())
_PARAPHRASES = OfflineParaphrases(min_trust=_MIN_ESTIMATE)


@dataclass(frozen=True)
class Rewordings(CandidateSource):
    """The index's swaps and the grammar rules' rewrites."""

    # Whether the masked LM and the verifier score every swap of the index, as in an attack.
    is_strict: bool
    paraphrases: OfflineParaphrases = _PARAPHRASES
    rules: tuple[Rule, ...] = RULES

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        swaps = [
            swap._replace(trust=min(swap.trust, _MAX_PREPOSITION_ESTIMATE))
            if swap.length == 1 and context.tags[swap.position] == "IN"
            else swap
            for swap in (yield from self.paraphrases.estimate_candidates(context))
        ]
        swaps += [
            Candidate(
                span.start, context.match_case(span.start, text), trust=_RULE_TRUST,
                length=len(span),
            )
            for span, text in find_rewrites(context, self.rules)
        ]  # fmt: skip
        return list({swap.key: swap for swap in swaps}.values())

    def rescore_candidates(
        self, context: Context, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        """Each swap is verified alone, so that all of a row's variants share the result."""
        pending = [swap for swap in candidates if self.needs_verifier(swap)]
        verified = (yield from self._verify(context, pending)) if pending else []
        by_key = {swap.key: swap for swap in verified}
        return [by_key.get(swap.key, swap) for swap in candidates]

    def needs_verifier(self, swap: Candidate) -> bool:
        is_from_index = swap.thesaurus is not None
        return is_from_index and (self.is_strict or swap.trust < _CERTAIN_ESTIMATE)

    def _verify(self, context: Context, swaps: list[Candidate]) -> Step[list[Candidate]]:
        if self.is_strict:
            source = ContextualParaphrases()
            return (yield from source.rescore_candidates(context, swaps, context.original))
        verifier = context.tools.verifier
        pairs = [create_swap_pair(context.original, swap) for swap in swaps]
        evidence = yield from context.request_cached("constraints", verifier.compare, pairs)
        return [
            swap._replace(trust=verifier.compute_trust(log_odds, float(logit(swap.trust))))
            for swap, log_odds in zip(swaps, evidence, strict=True)
        ]


@dataclass(frozen=True)
class MaxVerifiedSwaps(Constraint):
    """Bounds the distinct swaps of one row that reach the verifier. It must precede MinTrust."""

    max_count: int

    def admits(self, context: Context, variant: Variant) -> bool:
        verified: set[SwapKey] = context.get_state(self, set)
        return len(verified | self._get_keys(context, variant)) <= self.max_count

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        verified: set[SwapKey] = context.get_state(self, set)
        verified.update(*(self._get_keys(context, variant) for variant in variants))
        return resolve_step([[] for _ in variants])

    def _get_keys(self, context: Context, variant: Variant) -> set[SwapKey]:
        source = context.source
        assert isinstance(source, Rewordings)
        return {swap.key for swap in variant.swaps if source.needs_verifier(swap)}


@dataclass(frozen=True)
class CompatibleSwaps(Constraint):
    """Rejects swaps that clash with nearby words or swaps, which an estimate does not read."""

    def allows(self, context: Context, candidate: Candidate) -> bool:
        if is_rewrite(candidate):
            return True
        document, start, stop = context.document, candidate.position, candidate.positions.stop
        added = _split_words(candidate) - {word.normalized for word in document.words[start:stop]}
        nearby = document.words[max(start - _REPETITION_RADIUS, 0) : stop + _REPETITION_RADIUS]
        if not added.isdisjoint(word.normalized for word in nearby):
            return False
        adds_auxiliary = any("'" in word or word in _AUXILIARIES for word in added)
        return not (adds_auxiliary and _follows_inverted_auxiliary(document, start))

    def admits(self, context: Context, variant: Variant) -> bool:
        # A rewrite keeps the grammatical role of the next word, so a swap may follow it directly.
        swaps = sorted(variant.swaps, key=lambda swap: swap.position)
        return all(
            first.positions.stop < second.position or is_rewrite(first)
            for first, second in pairwise(swaps)
        )


def _follows_inverted_auxiliary(document: Document, position: int) -> bool:
    """As "I" and "have" do in "do I have to", which must not become "do I've got to"."""
    words = [word.normalized for word in document.words[max(position - 2, 0) : position + 1]]
    return any(a in _AUXILIARIES and b in _SUBJECT_PRONOUNS for a, b in pairwise(words))


def is_rewrite(swap: Candidate) -> bool:
    """Whether a grammar rule made the swap."""
    return swap.thesaurus is None and swap.trust == _RULE_TRUST


def _split_words(swap: Candidate) -> set[str]:
    return set(normalize_replacement(swap).split(" "))


def create_augmentation_recipe(max_variants: int, is_strict: bool = False) -> Recipe:
    """`is_strict` is for variants that a model selects, since it prefers those of another label."""
    return Recipe(
        "augment",
        Rewordings(is_strict),
        Ranked(),  # unused
        (
            NoNames(),
            CompatibleSwaps(),
            MaxEditRate(0.2, 4),
            MaxVerifiedSwaps(3 * max_variants if is_strict else math.ceil(max_variants / 2)),
            MinTrust(_MIN_STRICT_TRUST if is_strict else MIN_TRUST),
        ),
        repair_articles=True,
    )
