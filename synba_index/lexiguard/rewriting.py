"""The candidate source: a review's moves, and the default recipe's swaps as rewordings."""

from collections.abc import Mapping, Sequence
from typing import Any

from synba_index.engine.context import Context
from synba_index.engine.interfaces import CandidateSource
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import Step
from synba_index.errors import SynbaError
from synba_index.lexiguard.affinity import AffinityTable
from synba_index.lexiguard.filling import fill_slots
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.planning import Move, Plan, create_plan
from synba_index.text.variant import Candidate, Variant


def is_rewording(swap: Candidate) -> bool:
    """Only a swap that keeps the meaning has an estimate of its trust."""
    return swap.trust < 1


def drop_rewordings(variant: Variant) -> Variant:
    return variant.without(*(swap.position for swap in variant.swaps if is_rewording(swap)))


class RewriteSource(CandidateSource):
    def __init__(self, generator: Generator, digest: str, rewordings: CandidateSource) -> None:
        self.generator, self._digest, self._rewordings = generator, digest, rewordings
        self._tables: dict[tuple[object, object], AffinityTable] = {}

    def get_config(self) -> Mapping[str, Any]:
        return {"digest": self._digest, "rewordings": self._rewordings}

    def get_plan(self, context: Context) -> Step[Plan]:
        state = context.get_state(self, dict[str, Plan])
        if not state:
            table = self._get_table(context.tools)
            state["plan"] = yield from create_plan(context, self.generator, table)
        return state["plan"]

    def create_rewrites(self, context: Context, moves: Sequence[Move]) -> Step[list[Variant]]:
        """The texts of those moves that can be completed, in order."""
        table, rewrites = self._get_table(context.tools), []
        for move in moves:
            if variant := (yield from fill_slots(context, self.generator, table, move)):
                rewrites.append(variant)
        return (yield from context.passing(rewrites, "before_query"))

    def propose(
        self, context: Context, variant: Variant, positions: Sequence[int]
    ) -> Step[list[Candidate]]:
        """The rewordings and, for searches that add one swap at a time, each one-swap move."""
        swaps = [
            move.mention_swaps[0]
            for move in (yield from self.get_plan(context)).moves
            if len(move.mention_swaps) == 1 and not move.slots
        ]
        rewordings = yield from self._rewordings.propose(context, variant, positions)
        return [*(swap for swap in swaps if swap.position in positions), *rewordings]

    def rescore_candidates(
        self, context: Context, candidates: Sequence[Candidate], variant: Variant
    ) -> Step[list[Candidate]]:
        # A rewording is judged in the original's words, for which its source proposed it.
        reworded = context.original.with_swaps(*filter(is_rewording, variant.swaps))
        swaps = list(filter(is_rewording, candidates))
        rescored = iter((yield from self._rewordings.rescore_candidates(context, swaps, reworded)))
        return [next(rescored) if is_rewording(swap) else swap for swap in candidates]

    def _get_table(self, tools: Resources) -> AffinityTable:
        """Keeps the last one, since each call of `attack` has new `Resources`."""
        if (key := (tools.encoder, tools.index)) not in self._tables:
            self._tables = {key: AffinityTable(self.generator, tools)}
        return self._tables[key]


def get_source(context: Context) -> RewriteSource:
    if not isinstance(context.source, RewriteSource):
        raise SynbaError("LexiGuard's search and checks need the lexiguard recipe's candidates.")
    return context.source
