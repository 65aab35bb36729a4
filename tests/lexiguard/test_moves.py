"""The attack, with a generator whose statistics are given."""

from dataclasses import replace

import numpy as np
import pytest
import tiny

from synba_index import attack
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import run_all
from synba_index.lexiguard.directory import GeneratorDirectory, GeneratorRecord, Product
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.mentions import find_subject
from synba_index.lexiguard.recipe import create_recipe
from synba_index.lexiguard.surprisal import Review, ReviewScorer
from synba_index.lexiguard.word_classes import is_invariant
from synba_index.models.nli import Inference
from synba_index.text.document import Document
from synba_index.text.variant import Candidate

# The words of each attribute, then the neutral ones.
WORDS = (
    "film movie script spielberg",
    "car cars gangs gang story",
    "awful superb son year loves quality",
)
PRODUCTS = [
    Product(0, "film", "films"), Product(0, "movie", "movies"),
    Product(1, "car", "cars"), Product(1, None, "gangs"),
]  # fmt: skip


@pytest.fixture(scope="module")
def models(auxiliary_models, tmp_path_factory):
    """Models that prefer no word, so that the generator's statistics decide."""
    directory = tmp_path_factory.mktemp("models")
    mlm, encoder = tiny.model(kind="MaskedLM", initializer_range=0.02), tiny.model(kind="")
    # A large bias makes all sentence vectors nearly parallel.
    encoder[0].encoder.layer[-1].output.LayerNorm.bias.data.fill_(30)
    return auxiliary_models | {
        "mlm": tiny.save(mlm, directory / "mlm"),
        "sentence_model": tiny.save(encoder, directory / "encoder"),
    }


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    rows = ([0.9999, 0.0001], [0.0001, 0.9999], [0.5, 0.5])
    table = {word: row for words, row in zip(WORDS, rows, strict=True) for word in words.split()}
    counts, attributes = dict.fromkeys(table, 20), ["cinema", "roads"]
    generator = Generator(attributes, PRODUCTS, counts, np.log(list(table.values())))
    directory = GeneratorDirectory(tmp_path_factory.mktemp("generator"))
    generator.save_table(directory.path)
    directory.write_record(
        GeneratorRecord(attributes=attributes, products=PRODUCTS, word_counts=counts)
    )
    return create_recipe(directory.path)


@pytest.fixture
def create_context(recipe, models):
    return lambda text: RecipeContext(Document(text), recipe, Resources(**models))


@pytest.fixture
def attack_text(recipe, models):
    def run(text, weights, **options):
        """The victim errs when the weights of the words in a text sum to more than 1."""

        def victim(texts):
            totals = (sum(weights.get(w.lower, 0) for w in Document(t).words) for t in texts)
            return [[1.0, total] for total in totals]

        victim.output = "logits"
        return attack(victim, [text], **{"recipe": recipe} | models | options)[0]

    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("this film is awful, and the film is long", ["film", "film"]),
        ("my son loves these quality movies", ["movies"]),
        ("this action movie works", ["action movie"]),
        ("this kettle leaks", ["kettle"]),
        ("the product arrived, and the best thing is its price", ["product"]),
        ("i love this", ["this"]),
        ("i bought it for my son and he loves it", ["it"]),
        ("this item is awful, unlike my old car", []),
        ("the weather was awful", []),
    ],
)
def test_mentions(create_context, recipe, text, expected):
    context = create_context(text)
    mentions = find_subject(context, recipe.candidates.generator).mentions
    spans = [context.document.get_span(mention.position, mention.length) for mention in mentions]
    assert list(map(context.document.get_excerpt, spans)) == expected


def test_people_times_amounts_and_negations_are_invariant(index):
    words = "grandsons children son's two-year-old weeks christmas 5 inches several didn't never"
    assert all(is_invariant(word, index.lexicon) for word in words.split())
    assert not any(is_invariant(word, index.lexicon) for word in ("stroller", "plot", "very"))


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("This Film is not a film!", "car", "This Car is not a car!"),
        ("my son loves these 2 movies", "cars", "my son loves these 2 cars"),
        (
            "This item has a script for my son of 1 year",
            "car",
            "This car has a story for my son of 1 year",
        ),
        ("this film has an awful script", "car", "this car has an awful story"),
    ],
)
def test_mentions_and_tied_words_change_together(attack_text, text, word, expected):
    assert attack_text(text, {word: 2}).adversarial == expected


def test_product_of_the_same_attribute_is_no_target(attack_text):
    assert attack_text("this film is awful", {"movie": 2}).status == "failed"


def test_product_without_the_needed_number_is_no_target(attack_text):
    assert attack_text("this film is awful", {"gangs": 2, "gang": 2}).status == "failed"


def test_review_with_a_tied_word_that_cannot_change_is_given_up(attack_text):
    assert attack_text("this film is by spielberg", {"car": 2}).reason == "no other product fits"
    result = attack_text("this film has an awful script", {"car": 2}, protect=["script"])
    assert result.reason == "no other product fits"


def test_review_without_a_product_has_nothing_to_change(attack_text):
    assert attack_text("the weather was awful", {"car": 2}).reason == "nothing to change"


def test_only_the_last_text_of_a_pair_moves(attack_text):
    result = attack_text(("this movie is superb", "this film is awful"), {"car": 2})
    assert list(result.adversarial) == ["this movie is superb", "this car is awful"]


def test_rewording_is_used_only_if_the_move_causes_the_flip(attack_text):
    options = {"synonyms": [("awful", "dire")]}
    result = attack_text("this film is awful", {"car": 0.6, "dire": 0.6}, **options)
    assert result.adversarial == "this car is dire"
    assert attack_text("this film is awful", {"car": 0.6, "dire": 2}, **options).status == "failed"


def test_partial_move_is_no_finding(create_context):
    context = create_context("this film has an awful script")
    partial = context.original.with_swaps(Candidate(1, "car"))
    whole = partial.with_swaps(Candidate(5, "story"))
    extended = whole.with_swaps(Candidate(4, "superb"))
    assert run_all([context.passing([partial, whole, extended])]) == [[whole]]


@pytest.mark.parametrize("limit", [{"min_plausibility": 9}, {"max_surprisal_gain": -1}])
def test_incoherent_flip_is_no_finding(attack_text, recipe, limit):
    constraints = [
        replace(item, **limit) if hasattr(item, "min_plausibility") else item
        for item in recipe.constraints
    ]
    strict = recipe.replace(constraints=constraints)
    assert attack_text("this film is awful", {"car": 2}, recipe=strict).status == "failed"


def test_tied_word_that_changes_the_stance_is_no_finding(attack_text, models, monkeypatch):
    def infer(pairs):
        agrees = (("story" in text) == ("bad" in hypothesis) for text, hypothesis in pairs)
        return [Inference(float(value), float(not value)) for value in agrees]

    monkeypatch.setattr(Resources(**models).nli, "infer", infer)
    assert attack_text("this film has an awful script", {"car": 2}).status == "failed"


def test_surprisal_of_segments_adds_up_and_ignores_the_batch(tools):
    scorer, text = ReviewScorer(tools.language_model), "a dull film"
    review = Review("film", text, (1, 6, 11))
    (alone,) = scorer([review])
    _, batched, whole = scorer([Review("car", text * 3, (5,)), review, Review("film", text, (11,))])
    assert (alone > 0).all()
    assert np.allclose(alone, batched, atol=1e-3)
    assert np.isclose(alone.sum(), whole[0], atol=1e-3)


@pytest.mark.parametrize("search", ["ranked", "beam", "greedy", "genetic", "exhaustive"])
def test_other_searches_find_a_move_of_one_swap(attack_text, search):
    result = attack_text("this film is awful", {"car": 2}, search=search)
    assert result.adversarial == "this car is awful"
