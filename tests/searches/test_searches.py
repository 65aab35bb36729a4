import pytest
from components import SuffixSource, create_linear_victim

from synba_index import (
    Constraint,
    Recipe,
    attack,
    choose_recipe,
)
from synba_index.recipes.registry import SEARCHES
from synba_index.searches.greedy import Greedy
from synba_index.searches.ranked import Ranked


@pytest.mark.parametrize("search", [Greedy(), Ranked()])
def test_search_continues_after_rejected_flip(auxiliary_models, search):
    class NotTheFirstWord(Constraint):
        def objections(self, context, variants):
            yield from ()
            return [[0] if 0 in variant.positions else [] for variant in variants]

    victim = create_linear_victim({"aa": -1, "aax": 9, "aay": 8, "bbx": 3}, -1)
    (result,) = attack(
        victim,
        "aa bb",
        recipe=Recipe("custom", SuffixSource(), search, [NotTheFirstWord()]),
        **auxiliary_models,
    )
    assert result.adversarial == "aa bbx"


def test_redundant_swaps_are_pruned(auxiliary_models):
    victim = create_linear_victim({"aa": -0.2, "aax": 0.5, "bbx": 5}, -2)
    recipe = Recipe("custom", SuffixSource(), Ranked(queries_per_step=1, early_stopping_steps=9))
    assert attack(victim, "aa bb", recipe=recipe, **auxiliary_models)[0].adversarial == "aa bbx"


def test_search_stops_early_without_improvement(auxiliary_models):
    text = " ".join(f"w{n}" for n in range(40))
    (result,) = attack(
        create_linear_victim({}, -5),
        text,
        recipe=Recipe("custom", SuffixSource(), Ranked()),
        **auxiliary_models,
    )
    assert result.status == "failed" and result.queries < 40 + 20


def test_long_text_is_screened_on_windows(auxiliary_models):
    seen, score = [], create_linear_victim({"key": -3}, 1)

    def victim(texts):
        seen.extend(texts)
        return score(texts)

    text = "of " * 100 + "key" + " of" * 100
    recipe = choose_recipe("pwws", "ranked")
    (result,) = attack(victim, text, recipe=recipe, **auxiliary_models)
    assert result.adversarial in seen
    assert any(15 < len(query.split()) < 25 for query in seen)


def test_early_stopping_uses_margin_to_best_other_class(auxiliary_models):
    def victim(texts):
        return [[2.0, 0.001 * text.count("x"), *[-0.1] * 20] for text in texts]

    text = " ".join(f"w{n}" for n in range(40))
    (result,) = attack(
        victim, text, recipe=Recipe("custom", SuffixSource(), Ranked()), **auxiliary_models
    )
    assert result.original_confidence < 0.5 and result.queries < 40 + 20


def test_crossover_children_pass_constraints_before_query(auxiliary_models):
    class SingleSwap(Constraint):
        when = "before_query"

        def objections(self, context, variants):
            return [variant.positions[1:] for variant in variants]

    queried = []

    def victim(texts):
        queried.extend(texts)
        return [[0.0, -5.0 + text.count("x")] for text in texts]

    recipe = Recipe("custom", SuffixSource(), SEARCHES["genetic"], [SingleSwap()])
    attack(victim, "aa bb cc", recipe=recipe, **auxiliary_models)
    assert max(text.count("x") for text in queried if text.startswith("aa")) == 1
