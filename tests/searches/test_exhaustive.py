from itertools import combinations

import pytest

from synba_index import attack
from synba_index.engine.interfaces import CandidateSource, Recipe
from synba_index.searches.ranked import Ranked

WORDS = "red green blue black white brown purple orange pink yellow grey silver".split()


class Plurals(CandidateSource):
    def words(self, context, word):
        return [f"{word}s"]


def attack_words(word_count, required_words, **options):
    """The label changes once all `required_words` are swapped."""
    queried = []

    def model(texts):
        queried.extend(texts)
        return [int(all(f"{word}s" in text.split() for word in required_words)) for text in texts]

    recipe = Recipe("plurals", Plurals(), Ranked())
    (result,) = attack(model, " ".join(WORDS[:word_count]), recipe=recipe, **options)
    return result, queried


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_smallest_flip_is_found(size):
    for required_words in combinations(WORDS[:4], size):
        result, _ = attack_words(4, required_words)
        assert [edit.old for edit in result.edits] == list(required_words)


def test_large_combination_is_pruned():
    result, _ = attack_words(12, ["blue", "pink"], query_budget=60)
    assert [edit.old for edit in result.edits] == ["blue", "pink"]


def test_reason_states_complete_coverage():
    result, queried = attack_words(4, ["absent"])
    assert result.reason == (
        "exhausted: tested all 4 single swaps, all 6 pairs, all 5 larger combinations; none flipped"
    )
    assert len({text for text in queried if text.startswith("red")}) == result.queries == 2**4


@pytest.mark.parametrize(
    ("query_budget", "coverage"),
    [
        (None, "all 12 single swaps, all 66 pairs, 20 larger combinations"),
        (30, "all 12 single swaps, 16 larger combinations"),
        (10, "4 of 8 single swaps at 8 of 12 positions, 4 larger combinations"),
    ],
)
def test_reason_states_partial_coverage(query_budget, coverage):
    result, _ = attack_words(12, ["absent"], query_budget=query_budget)
    assert result.reason == f"query budget spent: tested {coverage}; none flipped"
    assert result.queries < (query_budget or 100)


def test_scored_model_is_searched_exhaustively():
    def model(texts):
        return [[1.5, text.count("s ")] for text in texts]

    recipe = Recipe("plurals", Plurals(), Ranked())
    (result,) = attack(model, " ".join(WORDS), recipe=recipe, search="exhaustive")
    assert len(result.edits) == 2 and result.adversarial_confidence > 0.5
