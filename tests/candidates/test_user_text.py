"""The user's corpus and the user's synonyms."""

import json
from itertools import product

import pytest
from components import create_linear_victim

from synba_index import CandidateScorer, SynbaError, attack
from synba_index.engine.corpus import Corpus, CorpusText

TOPICS = {
    "cash": "can i pay in cash at the {} branch",
    "refund": "when will i get my money from the {} shop",
    "transfer": "i sent money to a {} bank",
    "card": "my {} card was declined",
    "rate": "is the quantum ledger {}",
}
ROWS = [
    {"text": template.format(word), "label": label}
    for (label, template), word in product(TOPICS.items(), "new old local main other".split() * 4)
]


def get_words(text, word, auxiliary_models, **options):
    scorer = CandidateScorer(recipe="synba-offline", **options, **auxiliary_models)
    return {candidate.word for candidate in scorer.candidates(text, word)}


def test_corpus_finds_class_defining_words_and_collocations():
    corpus = Corpus(CorpusText(**row) for row in ROWS)
    assert corpus.classify("can i pay with cash".split()) == "cash"
    assert corpus.changes_class("cash", "cash", "money")
    assert not corpus.changes_class("card", "declined", "rejected")
    assert corpus.is_collocation("quantum", "ledger") and not corpus.is_collocation("new", "card")


def test_corpus_selects_the_sense(auxiliary_models):
    def get_trusts(**options):
        scorer = CandidateScorer(recipe="synba-offline", **options, **auxiliary_models)
        return {swap.word: swap.trust for swap in scorer.candidates("Prices declined.", "declined")}

    assert get_trusts(corpus=ROWS)["rejected"] > get_trusts().get("rejected", 0)
    assert "fell" not in get_trusts(corpus=ROWS)


def test_swap_of_a_class_defining_word_is_no_candidate(auxiliary_models):
    rows = [{"text": f"{text} {n}", "label": label} for n in range(12) for label, text in (
        ("cinema", "a film"), ("television", "a movie"), ("a", "a"), ("b", "b"), ("c", "c"),
    )]  # fmt: skip
    assert "movie" in get_words("a film", "film", auxiliary_models)
    assert "movie" not in get_words("a film", "film", auxiliary_models, corpus=rows)


def test_result_does_not_depend_on_limit_or_sample(auxiliary_models, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps({"text": row["text"]}) + "\n" for row in ROWS[::-1]))
    victim = create_linear_victim({"declined": -3, "pay": -3, "shop": -3, "is": -3}, 1)
    options = {"recipe": "synba-offline"} | auxiliary_models
    everything = attack(victim, path, **options)
    assert everything.findings
    for selection in ({"limit": 25}, {"sample": 10}):
        results = attack(victim, path, **selection, **options)
        assert list(results) == [everything[result.id] for result in results]


@pytest.mark.parametrize("recipe", ["synba", "synba-offline", "a2t"])
def test_user_synonyms_are_added_to_any_recipe(auxiliary_models, tmp_path, recipe):
    path = tmp_path / "synonyms.csv"
    path.write_text("Our terms\n\nPhrase;Replacement\nAcme Pay;the Acme wallet\n")
    victim = create_linear_victim({"wallet": 5}, -1)
    (result,) = attack(victim, "I use Acme Pay", recipe=recipe, synonyms=path, **auxiliary_models)
    assert result.adversarial == "I use the Acme wallet"
    (protected,) = attack(
        victim, "I use Acme Pay", recipe=recipe, synonyms=path, protect="acme", **auxiliary_models
    )
    assert protected.status == "failed"


def test_user_synonyms_are_inflected(auxiliary_models):
    synonyms = {"ticket": "support case"}
    assert "support cases" in get_words(
        "My tickets are open.", "tickets", auxiliary_models, synonyms=synonyms
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nc,d\n", "phrase and replacement"),
        ("phrase,replacement\nrefund,\n", "row 1"),
        ("phrase,replacement\nc++,cpp\n", "only words"),
    ],
)
def test_invalid_synonyms_file_is_refused(auxiliary_models, tmp_path, content, message):
    (path := tmp_path / "synonyms.csv").write_text(content)
    with pytest.raises(SynbaError, match=message):
        CandidateScorer(synonyms=path, **auxiliary_models)


def test_changed_corpus_or_synonyms_prevent_resuming(auxiliary_models, tmp_path):
    options = {"recipe": "synba-offline", "out": tmp_path} | auxiliary_models
    victim = create_linear_victim({"dull": -3}, 1)
    attack(victim, "a dull film", **options)
    for name, value in (("corpus", ROWS), ("synonyms", {"dull": "meh"})):
        with pytest.raises(SynbaError, match=name):
            attack(victim, "a dull film", **options, **{name: value})
