"""The default recipe's candidates: the index's swaps, scored and verified in the sentence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from synba_index.candidates.domains import CorpusRules, estimate_domain_weights
from synba_index.candidates.fusion import (
    COEFFICIENTS,
    FITTED_WEIGHTS,
    compute_log_odds,
    compute_score,
    fuse_scores,
)
from synba_index.candidates.groups import GroupKey, SwapGroup, get_group_cache
from synba_index.candidates.matching import EditableSpan, TextMatches
from synba_index.candidates.span_scorer import SpanRequest, SpanScores, get_span_scorer
from synba_index.candidates.weights import Weights
from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource
from synba_index.engine.scheduler import Step, ask, resolve_step
from synba_index.index.paraphrases import load_paraphrases
from synba_index.models.verifier import SwapPair
from synba_index.text.morphology import find_article
from synba_index.text.variant import Candidate, Variant

# The words on each side of a swap that the masked LM and the verifier read.
WINDOW_RADIUS = 9
# In characters, so that a long URL cannot push the swap past the verifier's token limit.
_MAX_CONTEXT_LENGTH = 120


class SpanGroup(NamedTuple):
    span: range
    group: SwapGroup


class TextGroups:
    """One text's editable spans and their swap groups."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._domain_weights = estimate_domain_weights(context)
        self._matches = TextMatches(context)
        self._cache = get_group_cache(context.tools.index)
        self._keys = {
            span.positions: self.create_key(span)
            for spans in self._matches.spans.values()
            for span in spans
        }
        self._rules: dict[range, CorpusRules] = {}
        self._is_prefetched = False

    def prefetch_groups(self) -> Step[None]:
        """Compute the groups that are not cached, together with those of other texts."""
        if not self._is_prefetched:
            self._is_prefetched = True
            missing = [key for key in self._keys.values() if key not in self._cache]
            yield from ask("candidates", self._cache.get_groups, missing)

    def iter_groups(self, positions: Sequence[int]) -> Iterator[SpanGroup]:
        for position in positions:
            for span in self._matches.spans.get(position, ()):
                if group := self._cache.get_group(self._keys[span.positions]):
                    yield SpanGroup(span.positions, group)

    def get_rules(self, span: range) -> CorpusRules:
        if span not in self._rules:
            self._rules[span] = CorpusRules(self._context, span)
        return self._rules[span]

    def find_group(self, swap: Candidate, allow_unlisted: bool) -> SpanGroup | None:
        """The group that holds the swap, or a new one if the swap may come from elsewhere."""
        index, replacement = self._context.tools.index, normalize_replacement(swap)
        span = self.find_span(swap.positions)
        key = self.create_key(span)
        group = self._cache.get_group(key)
        if group is None or replacement not in group.replacements:
            words = {*key.phrase.split(" "), *replacement.split(" ")}
            has_digit = any(map(str.isdigit, key.phrase + replacement))
            if not allow_unlisted or has_digit or words & index.lexicon.closed_class_words:
                return None
            if self._matches.splits_expression(swap.positions) or not replacement.strip():
                return None
            group = self._cache.get_group(key._replace(only_replacement=replacement))
        return SpanGroup(span.positions, group) if group else None

    def find_span(self, positions: range) -> EditableSpan:
        spans = self._matches.spans.get(positions.start, ())
        unlisted = EditableSpan(positions, (), is_in_collocation=False)
        return next((span for span in spans if span.positions == positions), unlisted)

    def create_key(self, span: EditableSpan) -> GroupKey:
        words = self._context.document.normalized_words
        return GroupKey(
            " ".join(words[span.positions.start : span.positions.stop]),
            self._context.tags[span.positions.start],
            span.patterns,
            self._domain_weights if span.patterns else (),
            span.is_in_collocation,
        )


@dataclass(frozen=True)
class OfflineParaphrases(CandidateSource):
    """The index alone, with no model to reject the wrong sense."""

    weights: Weights = FITTED_WEIGHTS
    # Candidates with a lower estimate of their trust are not proposed.
    min_trust: float = 0.5

    def get_config(self) -> Mapping[str, Any]:
        return {**vars(self), "table": load_paraphrases().checksum, "coefficients": COEFFICIENTS}

    def estimate_candidates(self, context: Context) -> Step[list[Candidate]]:
        spans = yield from self._find_spans(context, context.positions)
        scores = [_estimate_scores(self.weights, span.group) for span in spans]
        return self._create_candidates(context, spans, scores)

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        spans = yield from self._find_spans(context, positions)
        return self._create_candidates(context, spans, (yield from self._score(context, spans)))

    def rescore_candidates(
        self, context: Context, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        return self._look_up(context, candidates, allow_unlisted=False)

    def _look_up(
        self, context: Context, candidates: Sequence[Candidate], allow_unlisted: bool
    ) -> Step[list[Candidate]]:
        """The candidates with this source's own scores; a trust of 0 rules a swap out."""
        groups = self._get_groups(context)
        spans = {swap: groups.find_group(swap, allow_unlisted) for swap in candidates}
        found = list(filter(None, spans.values()))
        scores = dict(zip(found, (yield from self._score(context, found)), strict=True))
        rescored = []
        for swap in candidates:
            if (span := spans[swap]) is None:
                rescored.append(swap._replace(trust=0.0))
                continue
            row = span.group.replacements.index(normalize_replacement(swap))
            candidate = _create_candidate(span, scores[span], row, swap.word, swap.rank)
            is_rejected = _is_rejected(groups.get_rules(span.span), span.group, row)
            rescored.append(candidate._replace(trust=0.0) if is_rejected else candidate)
        return rescored

    def _score(self, context: Context, spans: list[SpanGroup]) -> Step[list[SpanScores]]:
        return resolve_step([_estimate_scores(self.weights, span.group) for span in spans])

    def _find_spans(self, context: Context, positions: Sequence[int]) -> Step[list[SpanGroup]]:
        groups = self._get_groups(context)
        yield from groups.prefetch_groups()
        return list(groups.iter_groups(positions))

    def _create_candidates(
        self, context: Context, spans: list[SpanGroup], scores: list[SpanScores]
    ) -> list[Candidate]:
        groups, min_score = self._get_groups(context), compute_score(self.min_trust)
        # By position: (negated score, index in `spans`, row)
        entries: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
        for index, (span, span_scores) in enumerate(zip(spans, scores, strict=True)):
            rows = [row for row, score in enumerate(span_scores.score) if score >= min_score]
            if rows and (rules := groups.get_rules(span.span)):
                rows = [row for row in rows if not _is_rejected(rules, span.group, row)]
            entries[span.span.start] += [(-span_scores.score[row], index, row) for row in rows]
        candidates = []
        for position in sorted(entries):
            for rank, (_, index, row) in enumerate(sorted(entries[position]), 1):
                word = context.match_case(position, spans[index].group.replacements[row])
                candidates.append(_create_candidate(spans[index], scores[index], row, word, rank))
        return candidates

    def _get_groups(self, context: Context) -> TextGroups:
        return context.get_state(TextGroups, lambda: TextGroups(context))


@dataclass(frozen=True)
class ContextualParaphrases(OfflineParaphrases):
    """The index fused with the masked LM gives an estimate, and the verifier the exact trust."""

    min_trust: float = 0.35

    def rescore_candidates(
        self, context: Context, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        scored = yield from self._look_up(context, candidates, allow_unlisted=True)
        pending = [swap for swap in scored if swap.trust]
        pairs = [create_swap_pair(variant, swap) for swap in pending]
        verifier = context.tools.verifier
        evidence = yield from context.request_cached("constraints", verifier.compare, pairs)
        trusts = {
            swap: verifier.compute_trust(value, compute_log_odds(swap.score))
            for swap, value in zip(pending, evidence, strict=True)
        }
        return [swap._replace(trust=trusts.get(swap, 0.0)) for swap in scored]

    def _score(self, context: Context, spans: list[SpanGroup]) -> Step[list[SpanScores]]:
        scorer = get_span_scorer(context.tools.mlm, self.weights)
        requests = [create_span_request(context, span) for span in spans]
        return context.request_cached("candidates", scorer.score_spans, requests)


def normalize_replacement(swap: Candidate) -> str:
    return swap.word.lower().replace("’", "'")


def create_span_request(context: Context, span: SpanGroup) -> SpanRequest:
    document, position, length = context.document, span.span.start, len(span.span)
    window = document.get_window(position, WINDOW_RADIUS, length)
    article = find_article(document, position)
    return SpanRequest(
        *context.original.split_around(position, window, length),
        span.group,
        None if article is None else document.words[article].lower,
    )


def create_swap_pair(variant: Variant, swap: Candidate) -> SwapPair:
    """The swap's window without and with it, among the variant's other swaps."""
    edited = variant.with_swaps(swap)
    window = edited.widen_span(
        variant.document.get_window(swap.position, WINDOW_RADIUS, swap.length)
    )
    old = variant.document.get_excerpt(variant.document.get_span(swap.position, swap.length))
    old_before, after = edited.without(swap.position).split_around(
        swap.position, window, swap.length
    )
    new_before, _ = edited.split_around(swap.position, window, swap.length)
    start = max(len(old_before) - _MAX_CONTEXT_LENGTH, 0)
    return SwapPair(
        old_before[start:], old, new_before[start:], swap.word, after[:_MAX_CONTEXT_LENGTH]
    )


@lru_cache(maxsize=30_000)
def _estimate_scores(weights: Weights, group: SwapGroup) -> SpanScores:
    """With the mean masked-LM score of accepted swaps."""
    mlm = COEFFICIENTS["prior_mlm_score"]
    scores = map(partial(fuse_scores, weights, mlm), group.thesaurus, group.embedding, strict=True)
    return SpanScores(list(scores), [mlm] * len(group.replacements))


def _is_rejected(rules: CorpusRules, group: SwapGroup, row: int) -> bool:
    return rules.rejects(group.replacements[row], group.is_listed_for_context[row])


def _create_candidate(
    span: SpanGroup, scores: SpanScores, row: int, word: str, rank: int
) -> Candidate:
    (positions, group), score = span, scores.score[row]
    trust = 1 / (1 + math.exp(-compute_log_odds(score)))
    return Candidate(
        positions.start, word, score, scores.mlm[row], group.thesaurus[row], group.embedding[row],
        rank, trust, len(positions),
    )  # fmt: skip
