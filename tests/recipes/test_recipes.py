from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
from components import SuffixSource
from reference_synba import ReferenceSynba
from transformers import pipeline

from synba_index import (
    CandidateSource,
    Recipe,
    SynbaError,
    attack,
    choose_recipe,
    defaults,
)
from synba_index.recipes.registry import RECIPES, SEARCHES
from synba_index.searches.greedy import Greedy
from synba_index.text.variant import apply_edits


def test_batched_engine_matches_reference_implementation(victim, tools, auxiliary_models):
    reference, texts = ReferenceSynba(victim, tools), tiny.TEXTS[:20]
    results = attack(victim, texts, recipe="synba-2022", **auxiliary_models)
    assert [result.adversarial for result in results] == [reference.attack(text) for text in texts]
    assert len({len(result.edits) for result in results}) > 2


@pytest.mark.parametrize(
    ("recipe", "search"),
    [(name, None) for name in RECIPES]
    + [(name, search) for name in ("synba", "bae") for search in SEARCHES],
)
def test_recipe_contract(victim, auxiliary_models, recipe, search):
    options = {"recipe": recipe, "search": search, "query_budget": 150} | auxiliary_models
    results = attack(victim, tiny.TEXTS[:16], **options)
    assert [result.id for result in results] == list(range(16))
    assert results.findings and results.summary["errors"] == 0
    assert max(result.queries for result in results) <= 150
    classifier = pipeline("text-classification", victim, device="cpu")
    for finding in results.findings:
        assert apply_edits([finding.original], finding.edits) == (finding.adversarial,)
        assert all(finding.original[e.start : e.end] == e.old != e.new for e in finding.edits)
        (output,) = classifier(finding.adversarial)
        prediction = results.summary["classes"].index(output["label"])
        assert prediction == finding.adversarial_prediction != finding.label
    finding = results.findings[-1]
    (alone,) = attack(victim, finding.original, **options)
    assert (alone.edits, alone.queries) == (finding.edits, finding.queries)


def test_help_lists_all_recipes_and_searches():
    assert set(defaults.RECIPES) == {*RECIPES, "lexiguard"}
    assert set(defaults.SEARCHES) == set(SEARCHES)


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("synba-2022", "7cbec6b430d4274c"),
        ("textfooler", "a2f58a757e7bebd3"),
        ("bae", "e42626176b52f10b"),
        ("bert-attack", "d7c1c37e74d36e32"),
        ("a2t", "8e6ee1a8b619edca"),
        ("pwws", "082c085c7def4c9c"),
        ("alzantot", "a1d101e5f909508c"),
        ("deepwordbug", "5faa4d53c2f0f790"),
        ("textbugger", "bf72edf9b5449992"),
    ],
)
def test_digest_equals_the_one_stored_by_release_0_1(name, digest):
    assert (RECIPES[name].digest(), RECIPES[name].compute_code_digest()) == (digest, "")


@pytest.mark.parametrize(
    "wrap", [lambda v: {"a": [v]}, lambda v: np.array([v]), lambda v: SimpleNamespace(value=v)]
)
def test_digest_covers_nested_attributes(wrap):
    def compute_digest(value):
        source = SuffixSource()
        source.table = wrap(value)
        return Recipe("custom", source, Greedy()).digest()

    assert compute_digest(1) == compute_digest(1) != compute_digest(2)


def test_code_digest_covers_methods_and_constants():
    def compute_digest(suffix, constant):
        namespace = {"Base": CandidateSource, "TABLE": {"a": constant}, "__name__": "user"}
        exec(f"class S(Base):\n def words(s, c, w): return [TABLE[w] + {suffix!r}]", namespace)
        return Recipe("custom", namespace["S"](), Greedy()).compute_code_digest()

    digests = [compute_digest(*pair) for pair in ("xa", "xa", "ya", "xb")]
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_lexiguard_resolves_by_name():
    with pytest.raises(SynbaError, match="--generator"):
        choose_recipe("lexiguard")
    generator = Path(__file__).parents[1] / "stored" / "generator-v2"
    assert choose_recipe("lexiguard", generator=generator, device="cpu").name == "lexiguard"
