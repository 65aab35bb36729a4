"""What sources, constraints and searches see of one text."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any, Literal

from synba_index.engine.annotation import is_acronym, tag_document
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import BatchFunction, Step, ask_cached
from synba_index.text.document import Document
from synba_index.text.morphology import copy_case, match_typography
from synba_index.text.variant import Candidate, Variant

type CheckStage = Literal["before_query", "each_step", "finding"]


class Context(ABC):
    """`RecipeContext` implements the abstract methods with a recipe's components."""

    # The positions of the words that may be edited.
    positions: list[int]
    # The recipe's candidate source.
    source: object

    def __init__(self, original: Variant, tools: Resources, seed: int) -> None:
        self.original = original
        self.document: Document = original.document
        self.tools = tools
        # For users' components to store data about this text in, under keys of their own.
        self.notes: dict[Any, Any] = {}
        self._seed = seed
        self._states: dict[int, Any] = {}
        self._output_caches: dict[Any, dict[Any, Any]] = {}

    @cached_property
    def random(self) -> Random:
        """Seeded by the text, so that no row depends on the others or on their order."""
        return Random(f"{self._seed}{self.document.fields!a}")

    @cached_property
    def tags(self) -> list[str]:
        """The Penn tag of each word."""
        return tag_document(self.document, self.tools.tagger)

    def get_state[T](self, component: object, factory: Callable[[], T]) -> T:
        """The component's private state for this text, created by `factory` on first use."""
        if (key := id(component)) not in self._states:
            self._states[key] = factory()
        state: T = self._states[key]
        return state

    def request_cached[Item, Output](
        self, stage: str, function: BatchFunction[Item, Output], items: Sequence[Item]
    ) -> Step[list[Output]]:
        """As `ask`, but no item is computed twice for this text."""
        return ask_cached(stage, function, items, self._output_caches.setdefault(function, {}))

    def match_case(self, position: int, replacement: str) -> str:
        """`replacement` in the letter case of the word at `position`."""
        original = self.document.words[position].text
        if original.islower() and replacement.isalpha():
            return replacement
        if original.isupper() and is_acronym(self.document, position, self.tools.index.lexicon):
            original = original.title() if self.document.starts_sentence(position) else ""
        typography = self.document.typography[self.document.words[position].field]
        if original.replace("’", "'").partition("'")[0] in ("I", "A"):
            # These capitals say nothing about the case of a longer word.
            is_initial = self.document.starts_sentence(position)
            original = "AA" if typography.is_upper_case else "A" if is_initial else ""
        if " " in replacement or "'" in replacement:
            replacement = match_typography(typography, replacement)
        return copy_case(original, replacement)

    def create_candidates(self, position: int, words: Iterable[str]) -> list[Candidate]:
        """Ranked, case-matched candidates from lower-case words, without the word itself."""
        unique_words = dict.fromkeys(words)
        unique_words.pop(self.document.words[position].lower, None)
        return [
            Candidate(position, self.match_case(position, word), rank=rank)
            for rank, word in enumerate(unique_words, 1)
        ]

    def passing(
        self, variants: Sequence[Variant], upto: CheckStage = "finding"
    ) -> Step[list[Variant]]:
        """The variants that all constraints due by the stage `upto` accept."""
        admitted = [variant for variant in variants if self.admits(variant)]
        objections = yield from self.objections(admitted, upto)
        return [
            variant
            for variant, violations in zip(admitted, objections, strict=True)
            if not violations
        ]

    @abstractmethod
    def candidates(self, variant: Variant, positions: Sequence[int]) -> Step[list[Candidate]]:
        """The source's proposals that the constraints allow."""

    @abstractmethod
    def estimate_candidates(self) -> Step[list[Candidate]]:
        """Every position's candidates, with the scores that the source can give cheaply."""

    @abstractmethod
    def rescore_candidates(
        self, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        """The candidates with the source's exact scores in `variant`."""

    @abstractmethod
    def allows(self, candidate: Candidate) -> bool:
        """Whether the position is editable and every constraint allows the swap."""

    @abstractmethod
    def admits(self, variant: Variant) -> bool:
        """Whether every constraint admits this combination of swaps."""

    @abstractmethod
    def objections(
        self, variants: Sequence[Variant], upto: CheckStage = "finding"
    ) -> Step[list[list[int]]]:
        """For each variant, the positions that violate the first failing constraint."""

    @abstractmethod
    def get_preference(self, variant: Variant) -> float:
        """The constraints' tie-break score for a variant that passed them; higher is better."""
