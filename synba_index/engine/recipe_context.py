"""Applies a recipe's candidate source and constraints to one text, with caching."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from synba_index.engine.context import CheckStage, Context
from synba_index.engine.interfaces import Constraint, Recipe
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import Step, resolve_step
from synba_index.engine.user_synonyms import compile_synonyms
from synba_index.text.document import Document
from synba_index.text.morphology import choose_article, find_article
from synba_index.text.protection import find_phrase_positions, find_verbatim_positions
from synba_index.text.variant import Candidate, SwapKey, Variant, VariantKey

_STAGE_ORDER: tuple[CheckStage, ...] = ("before_query", "each_step", "finding")


class RecipeContext(Context):
    def __init__(
        self,
        document: Document,
        recipe: Recipe,
        tools: Resources,
        *,
        seed: int = 0,
        frozen_fields: Collection[int] | None = None,
        protect: Collection[str] = (),
        truncated_positions: Collection[int] = (),
    ) -> None:
        """`truncated_positions` are the words past the victim's input limit."""
        super().__init__(Variant(document, (), recipe.repair_articles), tools, seed)
        self.recipe = recipe
        self.source = recipe.candidates
        if frozen_fields is None:
            frozen_fields = (0,) if recipe.freeze_premise and len(document.fields) > 1 else ()
        self._frozen_fields = frozen_fields
        self._protect = protect
        self._truncated_positions = truncated_positions
        self._proposals: dict[tuple[VariantKey, int], list[Candidate]] = {}
        self._objections: dict[tuple[int, VariantKey], list[int]] = {}
        self._allowed: dict[SwapKey, bool] = {}
        self._swap_constraints = self._get_overriding("allows")
        self._variant_constraints = self._get_overriding("admits")
        self._model_constraints = self._get_overriding("objections")

    @cached_property
    def positions(self) -> list[int]:  # type: ignore[override]
        return sorted(
            self._editable.union(swap.position for swap in self._user_candidates.values())
        )

    def candidates(self, variant: Variant, positions: Sequence[int]) -> Step[list[Candidate]]:
        key = variant.key
        if missing := [
            position for position in positions if (key, position) not in self._proposals
        ]:
            editable = [position for position in missing if position in self._editable]
            proposed: list[Candidate] = []
            if editable:
                proposed = yield from resolve_step(
                    self.recipe.candidates.propose(self, variant, editable)
                )
            by_position: dict[int, list[Candidate]] = {position: [] for position in missing}
            for candidate in self._add_user_candidates(proposed):
                if candidate.position in by_position and self.allows(candidate):
                    by_position[candidate.position].append(candidate)
            self._proposals |= {(key, position): group for position, group in by_position.items()}
        return [candidate for position in positions for candidate in self._proposals[key, position]]

    def estimate_candidates(self) -> Step[list[Candidate]]:
        estimated = yield from resolve_step(self.recipe.candidates.estimate_candidates(self))
        return self._add_user_candidates(estimated)

    def rescore_candidates(
        self, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        own = self._user_candidates
        others = [candidate for candidate in candidates if candidate.key not in own]
        step = self.recipe.candidates.rescore_candidates(self, others, variant)
        rescored = iter((yield from resolve_step(step)))
        return [own.get(candidate.key) or next(rescored) for candidate in candidates]

    def allows(self, candidate: Candidate) -> bool:
        if (allowed := self._allowed.get(key := candidate.key)) is None:
            allowed = self._allowed[key] = key in self._user_candidates or (
                self._is_editable(candidate.position, candidate.length)
                and not self._changes_locked_article(candidate)
                and all(constraint.allows(self, candidate) for constraint in self._swap_constraints)
            )
        return allowed

    def admits(self, variant: Variant) -> bool:
        for constraint in self._variant_constraints:  # noqa: SIM110 (twice as fast as `all`)
            if not constraint.admits(self, variant):
                return False
        return True

    def objections(
        self, variants: Sequence[Variant], upto: CheckStage = "finding"
    ) -> Step[list[list[int]]]:
        violations: dict[VariantKey, list[int]] = {}
        for index, constraint in enumerate(self._model_constraints):
            if _STAGE_ORDER.index(constraint.when) > _STAGE_ORDER.index(upto):
                continue
            remaining = [v for v in variants if v.swaps and not violations.get(v.key)]
            if unchecked := [v for v in remaining if (index, v.key) not in self._objections]:
                objections = yield from resolve_step(constraint.objections(self, unchecked))
                for variant, positions in zip(unchecked, objections, strict=True):
                    self._objections[index, variant.key] = positions
            violations |= {v.key: self._objections[index, v.key] for v in remaining}
        return [violations.get(variant.key, []) for variant in variants]

    def get_preference(self, variant: Variant) -> float:
        return sum(
            constraint.get_preference(self, variant) for constraint in self._model_constraints
        )

    def _is_editable(self, position: int, length: int) -> bool:
        if length == 1:
            return position in self._editable
        return (
            length > 0
            and self._editable.issuperset(range(position, position + length))
            and self.document.is_contiguous(position, length)
        )

    @cached_property
    def _editable(self) -> set[int]:
        positions = [p for p in range(len(self.document.words)) if p not in self._locked]
        for constraint in self._get_overriding("editable"):
            positions = [position for position in positions if constraint.editable(self, position)]
        return set(positions)

    @cached_property
    def _user_candidates(self) -> dict[SwapKey, Candidate]:
        """They bypass the recipe's constraints on positions and on single swaps."""
        synonyms = compile_synonyms(self.tools.synonyms, self.tools.index.lexicon)
        return {
            candidate.key: candidate
            for candidate in synonyms.find_candidates(self)
            if self._locked.isdisjoint(candidate.positions)
            and not self._changes_locked_article(candidate)
        }

    def _add_user_candidates(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        if not (own := self._user_candidates):
            return list(candidates)
        return [*own.values(), *(swap for swap in candidates if swap.key not in own)]

    @cached_property
    def _locked(self) -> set[int]:
        """The positions that neither a swap nor article repair may change, under any recipe."""
        words = self.document.words
        return {
            *(position for position, word in enumerate(words) if word.field in self._frozen_fields),
            *find_phrase_positions(self.document, self._protect),
            *find_verbatim_positions(self.document),
            *self._truncated_positions,
        }

    def _changes_locked_article(self, candidate: Candidate) -> bool:
        if not self.recipe.repair_articles or candidate.position - 1 not in self._locked:
            return False
        article = find_article(self.document, candidate.position)
        return article is not None and (
            self.document.words[article].lower != choose_article(candidate.word)
        )

    def _get_overriding(self, hook: str) -> list[Constraint]:
        """The constraints that override the method named `hook`."""
        default = getattr(Constraint, hook)
        return [
            constraint
            for constraint in self.recipe.constraints
            if getattr(type(constraint), hook) is not default
        ]
