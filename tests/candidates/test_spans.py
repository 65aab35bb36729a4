"""The default recipe's candidates, before any model scores them."""

import pytest

from synba_index import Candidate, choose_recipe
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.scheduler import run_all
from synba_index.text.document import Document


def create_context(tools, text, **options):
    return RecipeContext(Document(text), choose_recipe("synba"), tools, **options)


def get_rewordings(tools, text, **options):
    context = create_context(tools, text, **options)
    (candidates,) = run_all([context.estimate_candidates()])
    return {context.original.with_swaps(c).fields[0] for c in candidates if context.allows(c)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She found out the truth.", "She discovered the truth."),
        ("He finds out the truth.", "He discovers the truth."),
        ("A lot of people came.", "Plenty of people came."),
        ("It doesn't work.", "It does not work."),
        ("It is not here and I’m sad.", "It isn’t here and I’m sad."),
        ("Yes, I'm here.", "Yes, I am here."),
        ("I CAN'T LOG IN", "I CANNOT LOG IN"),
        ("How do I pay?", "How can I pay?"),
        ("I like the colour.", "I like the color."),
        ("The idea is farfetched.", "The idea is far-fetched."),
        ("My card payment was declined.", "My card payment was rejected."),
        ("It is a dull film.", "It is an uninteresting film."),
    ],
)
def test_span_edits_keep_inflection_case_and_articles(tools, text, expected):
    assert expected in get_rewordings(tools, text)


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("How do I top up my card?", "top up"),
        ("I topped up yesterday.", "topped up"),
        ("My top up failed.", "top up"),
        ("By and large it works.", "by and large"),
        ("We ran out of milk.", "ran out of"),
        ("I ate a hot dog.", "hot dog"),
    ],
)
def test_expression_is_replaced_whole_or_not_at_all(tools, text, expression):
    context = create_context(tools, text)
    start = text.lower().index(expression)
    (candidates,) = run_all([context.estimate_candidates()])
    for candidate in candidates:
        span = context.document.get_span(candidate.position, candidate.length)
        if span.start < start + len(expression) and start < span.end:
            assert span.start <= start and start + len(expression) <= span.end, candidate


def test_span_does_not_cross_punctuation_or_a_protected_word(tools):
    assert all(", out" in text for text in get_rewordings(tools, "What did you find, out here?"))
    rewordings = get_rewordings(tools, "She found out the truth.", protect=["out"])
    assert all("found out" in text for text in rewordings)


def test_overlapping_swap_replaces_the_earlier_one(tools):
    original = create_context(tools, "a lot of fun").original
    variant = original.with_swaps(Candidate(1, "bit"), Candidate(0, "great", length=3))
    assert variant.fields == ("great fun",)
    assert [(edit.old, edit.new) for edit in variant.edits] == [("a lot of", "great")]


@pytest.mark.parametrize("text", ["dull film", "a film, okay", "a film https://x.org okay"])
def test_span_past_the_end_or_across_other_text_is_not_allowed(tools, text):
    assert not create_context(tools, text).allows(Candidate(1, "movie", length=2))
