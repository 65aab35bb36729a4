"""The genetic search of Alzantot et al. (2018)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from synba_index.engine.attempt import Attempt, Outcome
from synba_index.engine.goal import compute_goal_probability
from synba_index.engine.interfaces import Search
from synba_index.engine.scheduler import Step, ask
from synba_index.models.masked_lm import MaskQuery
from synba_index.text.variant import Candidate, Variant

# The words on each side that the masked LM reads to rank candidates by fluency.
_WINDOW_RADIUS = 12


@dataclass(frozen=True)
class Genetic(Search):
    population: int = 60
    generations: int = 20
    temperature: float = 0.3
    # Only each word's most fluent candidates are tried.
    candidates_per_word: int = 4

    def get_config(self) -> Mapping[str, Any]:
        config = dict(vars(self))
        config["most_fluent"] = config.pop("candidates_per_word")
        return config

    def run(self, attempt: Attempt) -> Step[Outcome | None]:
        context = attempt.context
        candidates = yield from self._select_candidates(attempt)
        if not candidates:
            return None
        members = yield from _mutate(attempt, candidates, [attempt.start] * self.population)
        for generation in range(self.generations + 1):
            members.sort(key=lambda member: -member.score)
            finding = yield from attempt.confirm_first(members)
            if finding or generation == self.generations:
                return finding
            fitness = [
                math.exp(compute_goal_probability(member.score) / self.temperature)
                for member in members
            ]
            first_parents, children = [], []
            for _ in range(self.population - 1):
                first, second = context.random.choices(members, fitness, k=2)
                first_parents.append(first.variant)
                children.append(_cross_over(first.variant, second.variant, context.random))
            passing = set((yield from context.passing(children, "before_query")))
            children = [
                child if child in passing else parent
                for child, parent in zip(children, first_parents, strict=True)
            ]
            outcomes = yield from attempt.query(children)
            members = [members[0], *(yield from _mutate(attempt, candidates, outcomes))]
        return None

    def _select_candidates(self, attempt: Attempt) -> Step[dict[int, list[Candidate]]]:
        context = attempt.context
        groups: dict[int, list[Candidate]] = {}
        for candidate in (yield from context.candidates(context.original, context.positions)):
            groups.setdefault(candidate.position, []).append(candidate)
        oversized = [p for p, group in groups.items() if len(group) > self.candidates_per_word]
        queries = [
            MaskQuery(
                *context.original.split_around(p, context.document.get_window(p, _WINDOW_RADIUS)),
                words=tuple(candidate.word for candidate in groups[p]),
            )
            for p in oversized
        ]
        predictions = yield from ask("candidates", context.tools.mlm.predict_masks, queries)
        for position, prediction in zip(oversized, predictions, strict=True):
            log_probs = dict(zip(groups[position], prediction.log_probs, strict=True))
            ranked = sorted(log_probs, key=log_probs.__getitem__, reverse=True)
            groups[position] = ranked[: self.candidates_per_word]
        return groups


def _cross_over(first: Variant, second: Variant, random: Random) -> Variant:
    inherited = [p for p in sorted({*first.positions, *second.positions}) if random.random() < 0.5]
    swaps = (swap for swap in second.swaps if swap.position in inherited)
    return first.without(*inherited).with_swaps(*swaps)


def _mutate(
    attempt: Attempt, candidates: dict[int, list[Candidate]], members: list[Outcome]
) -> Step[list[Outcome]]:
    """Give each member its best swap at one random word, if that raises its score."""
    context = attempt.context
    member_indices: dict[Variant, int] = {}
    for index, member in enumerate(members):
        if unedited := [p for p in candidates if p not in member.variant.positions]:
            (position,) = context.random.choices(unedited, [len(candidates[p]) for p in unedited])
            mutations = map(member.variant.with_swaps, candidates[position])
            member_indices |= dict.fromkeys(mutations, index)
    mutated = list(members)
    variants = yield from context.passing(list(member_indices), "each_step")
    for outcome in (yield from attempt.query(variants)):
        index = member_indices[outcome.variant]
        if outcome.score > mutated[index].score:
            mutated[index] = outcome
    return mutated
