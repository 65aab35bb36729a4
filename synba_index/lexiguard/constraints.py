"""What a rewrite may change, and the checks that a finding must pass."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synba_index.constraints.names import NoNames
from synba_index.constraints.trust import MinTrust
from synba_index.engine.context import CheckStage, Context
from synba_index.engine.interfaces import Constraint
from synba_index.engine.scheduler import Step, resolve_step
from synba_index.lexiguard.mentions import find_subject
from synba_index.lexiguard.planning import Move, Plan
from synba_index.lexiguard.rewriting import drop_rewordings, get_source
from synba_index.lexiguard.surprisal import Review, ReviewScorer
from synba_index.lexiguard.word_classes import is_invariant
from synba_index.text.document import Document, Span
from synba_index.text.variant import Candidate, Variant

_NO_NAMES = NoNames()
# The plausibility that a move loses per nat of surprisal that its words gain.
_SURPRISAL_WEIGHT = 0.17
_SLOT_SURPRISAL_WEIGHT = 0.35
_STANCE_HYPOTHESES = ("This review is positive.", "It is bad.")


@dataclass(frozen=True)
class KeepInvariants(Constraint):
    """No edit removes or adds a person, a time, an amount or a negation, or changes a name."""

    def editable(self, context: Context, position: int) -> bool:
        generator, word = get_source(context).generator, context.document.words[position]
        mentions = find_subject(context, generator).mentions
        if not mentions or word.field != len(context.document.fields) - 1:
            return False
        if any(position in mention.positions for mention in mentions):
            return True
        return not is_invariant(word.normalized, context.tools.index.lexicon) and (
            word.lower in generator.product_nouns or _NO_NAMES.editable(context, position)
        )

    def allows(self, context: Context, candidate: Candidate) -> bool:
        lexicon = context.tools.index.lexicon
        return not any(is_invariant(w.normalized, lexicon) for w in Document(candidate.word).words)


@dataclass(frozen=True)
class TrustedRewordings(MinTrust):
    """Checked at each step, so that the search builds on no rewording that would fail."""

    when: CheckStage = "each_step"


class MoveConstraint(Constraint, ABC):
    """Judges a variant's move alone, without its rewordings."""

    @abstractmethod
    def accepts(self, context: Context, plan: Plan, move: Move, variant: Variant) -> Step[bool]:
        """`variant` has the swaps of `move` and no rewording."""

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        plan, violations = (yield from get_source(context).get_plan(context)), []
        for variant in variants:
            if move := plan.find_move(variant.swaps):
                is_accepted = yield from self.accepts(context, plan, move, drop_rewordings(variant))
            else:
                # The search also tries rewordings alone, but those are never findings.
                is_accepted = self.when != "finding" and not drop_rewordings(variant).swaps
            violations.append([] if is_accepted else variant.positions)
        return violations


@dataclass(frozen=True)
class WholeMove(MoveConstraint):
    """Every mention and every tied word changes, and the old attribute is no longer predicted."""

    when: CheckStage = "before_query"

    def accepts(self, context: Context, plan: Plan, move: Move, variant: Variant) -> Step[bool]:
        spans = {swap.positions for swap in move.mention_swaps}
        spans.update(*(slot.occurrences for slot in move.slots))
        words = (word.lower for word in Document(variant.fields[-1]).words)
        attribute = int(get_source(context).generator.score_attributes(words).argmax())
        is_complete = spans == {swap.positions for swap in variant.swaps}
        return resolve_step(is_complete and attribute not in plan.source_attributes)


@dataclass(frozen=True)
class Coherence(MoveConstraint):
    """The language model finds the words about as likely with the new product as with the old."""

    min_plausibility: float
    # In nats, for any one word that stays.
    max_surprisal_gain: float

    def accepts(self, context: Context, plan: Plan, move: Move, variant: Variant) -> Step[bool]:
        words, lexicon = context.document.words, context.tools.index.lexicon
        gains = yield from _measure_surprisal_gains(context, plan, move, variant)
        name_gain = sum(gains.pop(p) for swap in move.mention_swaps for p in swap.positions)
        slot_gain = sum(gains.pop(p, 0.0) for swap in variant.swaps for p in swap.positions)
        kept_gain = sum(
            gain for p, gain in gains.items() if words[p].lower not in lexicon.closed_class_words
        )
        penalty = _SURPRISAL_WEIGHT * (name_gain + kept_gain) + _SLOT_SURPRISAL_WEIGHT * slot_gain
        return move.plausibility - penalty >= self.min_plausibility and all(
            gain <= self.max_surprisal_gain for gain in gains.values()
        )


def _measure_surprisal_gains(
    context: Context, plan: Plan, move: Move, variant: Variant
) -> Step[dict[int, float]]:
    """By position, and at least 0. A swap of several words counts at its first."""
    document, field = context.document, len(context.document.fields) - 1
    ends = {p: word.end for p, word in enumerate(document.words) if word.field == field}
    spans = [variant.widen_span(Span(field, 0, end)) for end in ends.values()]
    reviews = [
        Review(name, text.fields[field], tuple(text.map_span(span).end for span in spans))
        for name, text in ((plan.source_name, context.original), (move.name, variant))
    ]
    scorer = ReviewScorer(context.tools.language_model)
    old, new = yield from context.request_cached("constraints", scorer, reviews)
    return dict(zip(ends, np.maximum(new - old, 0).tolist(), strict=True))


@dataclass(frozen=True)
class SameStance(MoveConstraint):
    """The NLI model finds each sentence about as favourable as with only its product changed."""

    # On a scale from -1 to 1.
    max_change: float

    def accepts(self, context: Context, plan: Plan, move: Move, variant: Variant) -> Step[bool]:
        baseline = context.original.with_swaps(*move.mention_swaps)
        positions = (span.start for slot in move.slots for span in slot.occurrences)
        for sentence in dict.fromkeys(context.document.sentence_spans[p] for p in positions):
            old = yield from _estimate_stance(context, baseline.get_excerpt(sentence))
            new = yield from _estimate_stance(context, variant.get_excerpt(sentence))
            if abs(new - old) > self.max_change:
                return False
        return True


def _estimate_stance(context: Context, sentence: str) -> Step[float]:
    pairs = [(sentence, hypothesis) for hypothesis in _STANCE_HYPOTHESES]
    inferences = yield from context.request_cached("constraints", context.tools.nli.infer, pairs)
    favourable, unfavourable = (item.entailment - item.contradiction for item in inferences)
    return (favourable - unfavourable) / 2
