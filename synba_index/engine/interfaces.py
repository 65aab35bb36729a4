"""The three kinds of component, and the recipe that composes them."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.context import CheckStage, Context
from synba_index.engine.digest import Configurable, compute_code_digest, compute_config_digest
from synba_index.engine.scheduler import Step, resolve_step
from synba_index.text.variant import Candidate, Variant


class CandidateSource(Configurable):
    """Proposes replacements. Override `words`, or `propose` to use the sentence or a model."""

    def words(self, context: Context, word: str) -> Iterable[str]:
        """Replacements for a lower-case word, best first."""
        raise NotImplementedError(f"{type(self).__name__} must define words or propose.")

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        """Candidates for these positions of `variant`, each position's best first."""
        candidates = []
        for position in positions:
            replacements = self.words(context, context.document.words[position].lower)
            candidates += context.create_candidates(position, replacements)
        return resolve_step(candidates)

    def estimate_candidates(self, context: Context) -> Step[list[Candidate]]:
        """Every position's candidates. Override it with an estimate where `propose` is costly."""
        return context.candidates(context.original, context.positions)

    def rescore_candidates(
        self, context: Context, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        """The candidates with exact scores in `variant`, whichever component created them."""
        return resolve_step(list(candidates))


class Constraint(Configurable):
    """Rejects edits. Override any of the four hooks, which are ordered by cost."""

    # When `objections` is called: on every text before it is queried, on each text that the
    # search keeps, or on findings only.
    when: CheckStage = "finding"

    def editable(self, context: Context, position: int) -> bool:
        return True

    def allows(self, context: Context, candidate: Candidate) -> bool:
        return True

    def admits(self, context: Context, variant: Variant) -> bool:
        return True

    def objections(self, context: Context, variants: Sequence[Variant]) -> Step[list[list[int]]]:
        """For each variant, the positions of the violating swaps: none if it passes."""
        return resolve_step([[] for _ in variants])

    def get_preference(self, context: Context, variant: Variant) -> float:
        """A tie-break score for a variant that passed `objections`; higher is better."""
        return 0.0


class Search(Configurable, ABC):
    @abstractmethod
    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        """An outcome that fools the victim, or None. The engine verifies it."""


@dataclasses.dataclass(frozen=True)
class Recipe(Configurable):
    name: str
    candidates: CandidateSource
    search: Search
    constraints: Sequence[Constraint] = ()
    repair_articles: bool = False
    # Whether the first text of a pair is frozen when the user names no frozen column.
    freeze_premise: bool = True

    def replace(self, **changes: Any) -> Recipe:
        return dataclasses.replace(self, **changes)

    def digest(self) -> str:
        """Changes with any component or setting."""
        return compute_config_digest(self)

    def compute_code_digest(self) -> str:
        """Changes with the code of user-defined components; empty if there are none."""
        return compute_code_digest([self.candidates, self.search, *self.constraints])
