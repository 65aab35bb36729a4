"""Sources that ignore the sentence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource
from synba_index.engine.scheduler import Step, resolve_step
from synba_index.text.variant import Candidate, SwapKey, Variant


@dataclass(frozen=True)
class Neighbours(CandidateSource):
    top: int = 50

    def words(self, context: Context, word: str) -> Iterable[str]:
        return [neighbour for neighbour, _ in context.tools.index.neighbours(word, self.top)]


@dataclass(frozen=True)
class WordNetSynonyms(CandidateSource):
    def words(self, context: Context, word: str) -> Iterable[str]:
        return context.tools.index.relations(word)["synonyms"]


@dataclass(frozen=True)
class AnyOf(CandidateSource):
    """The union of several sources' candidates."""

    sources: Sequence[CandidateSource]

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        candidates: dict[SwapKey, Candidate] = {}
        for source in self.sources:
            for candidate in (yield from resolve_step(source.propose(context, variant, positions))):
                candidates.setdefault(candidate.key, candidate)
        return list(candidates.values())
