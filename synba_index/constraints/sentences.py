"""Constraints that run a model on the edited sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from synba_index.engine.context import CheckStage, Context
from synba_index.engine.interfaces import Constraint
from synba_index.engine.scheduler import Step
from synba_index.text.document import Document, Span
from synba_index.text.variant import Variant, VariantKey


class Comparison(NamedTuple):
    """A passage before and after the swaps at `positions`."""

    positions: list[int]
    original: str
    edited: str


def get_edited_sentences(variant: Variant) -> list[Comparison]:
    document = variant.document
    by_sentence: dict[Span, list[int]] = {}
    for position in variant.positions:
        by_sentence.setdefault(document.sentence_spans[position], []).append(position)
    return [
        Comparison(positions, document.get_excerpt(span), variant.get_excerpt(span))
        for span, positions in by_sentence.items()
    ]


@dataclass(frozen=True)
class SentenceSimilarity(Constraint):
    """The sentence encoder's cosine, on the whole text or on `window` words around each swap."""

    min_similarity: float
    window: int | None = None
    against_previous: bool = False
    when: CheckStage = "each_step"

    def get_config(self) -> Mapping[str, Any]:
        config = dict(vars(self))
        return {"least": config.pop("min_similarity")} | config

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        groups = [self._get_comparisons(context, variant) for variant in variants]
        texts = [
            text for group in groups for pair in group for text in (pair.original, pair.edited)
        ]
        embeddings = yield from context.request_cached(
            "constraints", context.tools.encoder.embed, texts
        )
        vectors = dict(zip(texts, embeddings, strict=True))
        similarities: dict[VariantKey, float] = context.get_state(self, dict)
        violations: list[list[int]] = [[] for _ in variants]
        for variant, group, positions in zip(variants, groups, violations, strict=True):
            cosine = 1.0
            for pair in group:
                cosine = float(vectors[pair.original] @ vectors[pair.edited])
                if cosine < self.min_similarity:
                    positions += pair.positions
            similarities[variant.key] = cosine
        return violations

    def get_preference(self, context: Context, variant: Variant) -> float:
        """The cosine of the newest swap's comparison."""
        similarities: dict[VariantKey, float] = context.get_state(self, dict)
        return similarities.get(variant.key, 0.0)

    def _get_comparisons(self, context: Context, variant: Variant) -> list[Comparison]:
        document = context.document
        if self.window is None:
            original, edited = "\n".join(document.fields), "\n".join(variant.fields)
            return [Comparison(variant.positions, original, edited)]
        if len(document.words) < self.window:
            return []
        comparisons, previous = [], context.original
        for swap in variant.swaps:
            span = _get_fixed_window(document, swap.position, self.window)
            reference = previous if self.against_previous else context.original
            previous = previous.with_swaps(swap)
            comparisons.append(
                Comparison([swap.position], reference.get_excerpt(span), previous.get_excerpt(span))
            )
        return comparisons


def _get_fixed_window(document: Document, position: int, size: int) -> Span:
    """`size` words around the position, shifted inward at the ends of its field."""
    neighbours = (document.get_neighbour(position, offset) for offset in range(1 - size, size))
    words = list(filter(None, neighbours))
    first = max(min(words.index(document.words[position]) - size // 2, len(words) - size), 0)
    words = words[first : first + size]
    return Span(words[0].field, words[0].start, words[-1].end)


@dataclass(frozen=True)
class Entailment(Constraint):
    """An NLI model must find that each original sentence entails its edited version."""

    min_probability: float = 0.5

    def get_config(self) -> Mapping[str, Any]:
        return {"least": self.min_probability}

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        groups = [get_edited_sentences(variant) for variant in variants]
        pairs = [(pair.original, pair.edited) for group in groups for pair in group]
        inferences = iter(
            (yield from context.request_cached("constraints", context.tools.nli.infer, pairs))
        )
        return [
            [
                position
                for pair in group
                if next(inferences).entailment < self.min_probability
                for position in pair.positions
            ]
            for group in groups
        ]


@dataclass(frozen=True)
class UnscoredEntailment(Entailment):
    """Applies only to variants with a swap whose source does not estimate its trust."""

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        unscored = []
        for variant in variants:
            swaps = yield from context.rescore_candidates(variant.swaps, variant)
            if any(swap.trust == 1 for swap in swaps):
                unscored.append(variant)
        objections = (yield from super().objections(context, unscored)) if unscored else []
        violations = dict(zip(unscored, objections, strict=True))
        return [violations.get(variant, []) for variant in variants]


@dataclass(frozen=True)
class Fluency(Constraint):
    """Bounds the ratio of the language model's perplexity to the original's."""

    max_perplexity_ratio: float

    def get_config(self) -> Mapping[str, Any]:
        return {"most_growth": self.max_perplexity_ratio}

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        texts = [" ".join(variant.fields) for variant in (context.original, *variants)]
        original, *perplexities = yield from context.request_cached(
            "constraints", context.tools.language_model.perplexity, texts
        )
        return [
            variant.positions if perplexity > self.max_perplexity_ratio * original else []
            for variant, perplexity in zip(variants, perplexities, strict=True)
        ]
