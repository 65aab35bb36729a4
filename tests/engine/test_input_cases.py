"""Inputs that have broken other attack tools."""

import json

import pytest

from synba_index import Candidate, CandidateScorer, Results, attack, choose_recipe
from synba_index.constraints.words import SamePartOfSpeech
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.scheduler import run_all
from synba_index.text.document import Document


def get_editable_words(tools, text, recipe="synba", **options):
    context = RecipeContext(Document(text), choose_recipe(recipe), tools, **options)
    return [context.document.words[position].text for position in context.positions]


def get_prior_words(tools, text, word):
    """What the index offers the default recipe, before the masked LM scores it."""
    context = RecipeContext(Document(text), choose_recipe("synba"), tools)
    (candidates,) = run_all([context.recipe.candidates.estimate_candidates(context)])
    return {
        c.word
        for c in candidates
        if context.document.words[c.position].text == word and c.length == 1
    }


def create_keyword_victim(word):
    return lambda texts: [[0.5, float(word in str(text))] for text in texts]


@pytest.fixture(scope="module")
def scorer(auxiliary_models):
    return CandidateScorer(recipe="synba-2022", **auxiliary_models)


def test_compounds_contractions_and_negations_stay(tools):
    text = "The half-baked sauce wasn't warm and the waiter didn’t care."
    assert get_editable_words(tools, text, "synba-2022") == ["sauce", "warm", "waiter", "care"]
    assert "didn’t" not in get_editable_words(tools, text, "pwws")


def test_only_the_chosen_occurrence_changes(auxiliary_models):
    text = "The brand and the band were bland, bland, bland."
    (result,) = attack(create_keyword_victim(", bland,"), text, recipe="a2t", **auxiliary_models)
    assert [(edit.start, edit.old) for edit in result.edits] == [
        (text.index(", bland") + 2, "bland")
    ]


def test_each_occurrence_has_its_own_tag(tools):
    context = RecipeContext(
        Document("They will record the record today."), choose_recipe("a2t"), tools
    )
    constraint = SamePartOfSpeech()
    assert [constraint.allows(context, Candidate(2, word)) for word in ("make", "quickly")] == [
        True,
        False,
    ]
    assert [constraint.allows(context, Candidate(4, word)) for word in ("album", "became")] == [
        True,
        False,
    ]


def test_symbols_emoji_and_markup_survive(auxiliary_models):
    text = "<<<<<< 😍👍🏽 dull lid.......avoid<br />&amp; https://example.org/dull [MASK] >>>>>>"
    (result,) = attack(create_keyword_victim(" dull "), text, recipe="pwws", **auxiliary_models)
    assert result.adversarial == text.replace(" dull ", f" {result.edits[0].new} ")


def test_one_word_and_nothing_to_change(auxiliary_models):
    one, none = attack(
        create_keyword_victim("Superb"), ["Superb", "it is"], recipe="a2t", **auxiliary_models
    )
    assert one.adversarial.istitle()
    assert (none.status, none.reason) == ("failed", "nothing to change")


def test_pair_keeps_its_frozen_field(auxiliary_models):
    pair = ("A dull baker <SPLIT> opens", "I smell dull bread")
    (result,) = attack(
        lambda texts: [[1.5, float(" ".join(t).count("dull"))] for t in texts],
        [pair],
        recipe="a2t",
        **auxiliary_models,
    )
    assert result.adversarial[0] == pair[0] and {edit.field for edit in result.edits} == {1}
    (other,) = attack(
        create_keyword_victim("dull baker"),
        [pair],
        recipe="a2t",
        frozen_columns="text_pair",
        **auxiliary_models,
    )
    assert other.adversarial[1] == pair[1]


def test_candidates_are_single_words_and_bounded(scorer, auxiliary_models):
    assert all(
        c.word.replace("-", "").isalpha() for c in scorer.candidates("The soup was cold.", "cold")
    )
    for bounded_scorer, max_count in (
        (scorer, 30),
        (CandidateScorer(recipe="bert-attack", **auxiliary_models), 48),
    ):
        (found,) = bounded_scorer.score(["An unphotogenically overengineered dull film xq."])
        assert 0 < max(map(len, found.values())) <= max_count


def test_unknown_words_are_left_alone(tools):
    text = "A gr\u0435at 4×4 for nai\u0308ve drivers"
    assert not get_prior_words(tools, text, "gr\u0435at") and not get_prior_words(
        tools, text, "nai\u0308ve"
    )


def test_case_is_ignored_by_lists_and_copied_by_swaps(tools):
    assert get_editable_words(
        tools, "NOT worth it. Never again, Acme.", "synba-2022", protect=["acme"]
    ) == [
        "worth",
        "Never",
    ]
    assert (
        get_editable_words(
            tools,
            "NOT worth it. Never again, acme.",
            protect=["ACME", "not worth it", "never again"],
        )
        == []
    )
    assert "BORING" in get_prior_words(tools, "so DULL", "DULL") and "Boring" in get_prior_words(
        tools, "Dull film", "Dull"
    )


@pytest.mark.parametrize(
    ("text", "word", "expected", "excluded"),
    [
        ("The ending felt implausible.", "implausible", "improbable", {"plausible", "believable"}),
        ("She bought shoes.", "bought", "purchased", {"purchase", "buy", "buys"}),
        ("These movies are long.", "movies", "films", {"film", "movie"}),
        ("He is smarter than me.", "smarter", "cleverer", {"stupider", "smart", "clever"}),
        ("The cast is good.", "good", "decent", {"bad", "best", "superb"}),
    ],
)
def test_candidates_keep_inflection_and_polarity(tools, text, word, expected, excluded):
    offered = get_prior_words(tools, text, word)
    assert expected in offered and not offered & excluded


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("a guilty pleasure", "guilty"),
        ("the director's cut", "cut"),
        ("top shelf", "top"),
        ("in Finding Nemo", "Finding"),
        ('in "changing lanes" it is', "changing"),
        ("by williams", "williams"),
        ("They bought three things.", "three"),
    ],
)
def test_names_titles_numbers_and_parts_of_phrases_stay(tools, text, word):
    assert not get_prior_words(tools, text, word)


def test_change_limit_counts_the_final_text(auxiliary_models):
    def create_victim(count):
        return lambda texts: [[0.0, text.split().count("dull") - 23.5 + count] for text in texts]

    recipe = choose_recipe("pwws").replace(constraints=choose_recipe("synba-2022").constraints[:3])
    assert (
        len(attack(create_victim(5), "dull " * 23, recipe=recipe, **auxiliary_models)[0].edits) == 5
    )
    assert (
        attack(create_victim(6), "dull " * 23, recipe=recipe, **auxiliary_models)[0].status
        == "failed"
    )


def test_finding_round_trips_through_run_directory(auxiliary_models, tmp_path):
    text = 'Prompt delivery, "solid" build,\nfair price.\u2028'
    attack(create_keyword_victim("fair"), text, recipe="pwws", out=tmp_path, **auxiliary_models)
    (result,) = Results.load(tmp_path)
    assert (
        result.original == text and "fair" not in result.adversarial and "\n" in result.adversarial
    )


def test_bad_rows_get_a_status_and_the_run_continues(keyword_model, auxiliary_models, tmp_path):
    texts = ["", "  ", "?!", "12345", None, "please explode", "dull " * 20_000, "a dull film"]
    results = attack(keyword_model, texts, recipe="a2t", out=tmp_path, **auxiliary_models)
    assert [r.status for r in results] == [
        *["error"] * 2,
        *["failed"] * 2,
        *["error"] * 3,
        "succeeded",
    ]
    assert "cannot score" in results[5].reason and "limit" in results[6].reason
    json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)


def test_words_past_the_victims_limit_get_no_queries(victim, auxiliary_models):
    (result,) = attack(victim, "of " * 900 + "dreadful", recipe="pwws", **auxiliary_models)
    assert (result.truncated, result.queries, result.reason) == (True, 1, "nothing to change")


@pytest.mark.parametrize(
    "fragment",
    [
        "%(refund)s", "{customer}", "{{ big name }}", "${total}", "[large item]", "$HOME",
        "bit.ly/quick", "shop.co.uk/big/sale", "ftp://big/sale", "/home/big/begin/", "~/big",
        "C:\\big\\file", "big-report.pdf", "begin()", "begin(big, fast)", "`--quiet`", "--quiet",
        "`big item`", "mode=fast", "<code>big item</code>", ":smile:",
    ],
)  # fmt: skip
@pytest.mark.parametrize("recipe", ["synba", "deepwordbug"])
def test_placeholders_addresses_and_code_are_not_editable(tools, fragment, recipe):
    words = get_editable_words(tools, f"dull {fragment} awful", recipe)
    assert words == ["dull", "awful"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("I BOUGHT THIS AWFUL THING AT BEST BUY", "BEST"),
        ("I got this awful thing AT BEST BUY", "BUY"),
        ("Smart said it was awful.", "Smart"),
        ("Swift has an awful voice.", "Swift"),
        ("Are SWIFT transfers awful?", "SWIFT"),
        ("SWIFT transfers are awful.", "SWIFT"),
    ],
)
def test_names_in_any_case_are_not_editable(tools, text, name):
    words = get_editable_words(tools, text)
    assert name not in words and "awful" in map(str.lower, words)


def test_acronym_is_not_replaced_in_upper_case(tools):
    context = RecipeContext(Document("The ATM is BAD"), choose_recipe("pwws"), tools)
    assert (context.match_case(1, "machine"), context.match_case(3, "poor")) == ("machine", "POOR")


def test_article_repair_leaves_protected_phrase(tools):
    document, recipe = Document("such a dull story"), choose_recipe("synba")
    context = RecipeContext(document, recipe, tools, protect=["such a"])
    assert context.allows(Candidate(2, "boring")) and not context.allows(Candidate(2, "insipid"))
