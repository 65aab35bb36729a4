import pytest
import tiny
from components import SuffixSource, create_linear_victim

from synba_index import (
    CandidateScorer,
    Recipe,
    attack,
    choose_recipe,
)
from synba_index.constraints.sentences import Entailment
from synba_index.searches.greedy import Greedy


def test_entailment_compares_only_edited_sentence(auxiliary_models, tools, tmp_path, monkeypatch):
    recipe = Recipe("custom", SuffixSource(), Greedy(), [Entailment()])
    text, victim = (
        "First one. The key part. " + "Filler here. " * 100,
        create_linear_victim({"key": -3}, 1),
    )
    pairs, infer = [], tools.nli.infer
    monkeypatch.setattr(tools.nli, "infer", lambda new: pairs.extend(new) or infer(new))
    assert attack(victim, text, recipe=recipe, **auxiliary_models).findings
    assert pairs == [("The key part.", "The keyx part.")]
    strict = auxiliary_models | {"nli_model": tiny.save(tiny.nli("contradiction"), tmp_path)}
    assert not attack(victim, "The key part.", recipe=recipe, **strict).findings


def test_default_recipe_checks_entailment_of_a_custom_source(auxiliary_models, tmp_path):
    recipe = choose_recipe("synba").replace(candidates=SuffixSource())
    victim = create_linear_victim({"key": -3}, 1)
    assert attack(victim, "the key", recipe=recipe, **auxiliary_models).findings[0].trust is None
    strict = auxiliary_models | {"nli_model": tiny.save(tiny.nli("contradiction"), tmp_path)}
    assert not attack(victim, "the key", recipe=recipe, **strict).findings


def test_default_recipe_returns_the_more_trusted_flip(auxiliary_models):
    victim = create_linear_victim({"film": -3}, 1)
    (result,) = attack(victim, "the film", **auxiliary_models)
    trusts = [
        swap.trust for swap in CandidateScorer(**auxiliary_models).candidates("the film", "film")
    ]
    assert (result.adversarial, result.trust) == ("the movie", pytest.approx(trusts[0], abs=1e-3))


def test_custom_source_keeps_off_function_words_numbers_and_phrases(auxiliary_models):
    recipe = choose_recipe("synba-offline").replace(candidates=SuffixSource())
    (groups,) = CandidateScorer(recipe=recipe, **auxiliary_models).score(
        ["not three hot dogs today"]
    )
    assert list(groups) == [4]
