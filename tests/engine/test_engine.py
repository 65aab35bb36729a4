import pytest
from components import SuffixSource, create_linear_victim

from synba_index import (
    Candidate,
    CandidateSource,
    Constraint,
    Recipe,
    Search,
    SynbaError,
    ask,
    attack,
)
from synba_index.engine.scheduler import run_all
from synba_index.searches.greedy import Greedy
from synba_index.searches.ranked import Ranked


def test_scheduler_merges_calls_and_isolates_failures():
    calls = []

    def invert(numbers):
        calls.append(len(numbers))
        return [1 / number for number in numbers]

    def search(number):
        try:
            return (yield from ask("test", invert, [number]))
        except ZeroDivisionError:
            return None

    assert run_all(map(search, [1, 2, 0, 4])) == [[1], [0.5], None, [0.25]]
    assert calls[0] == 4


def test_engine_verifies_search_result(auxiliary_models):
    class FalseClaimSearch(Search):
        def run(self, attempt):
            (outcome,) = yield from attempt.query(
                [attempt.start.variant.with_swaps(Candidate(0, "z"))]
            )
            return outcome._replace(fooled=True)

    (result,) = attack(
        create_linear_victim({}, -1),
        "dull film",
        recipe=Recipe("custom", SuffixSource(), FalseClaimSearch()),
        **auxiliary_models,
    )
    assert result.status == "failed"


def test_targeted_attack_counts_only_target_class(auxiliary_models):
    def victim(texts):
        return [[1.0, 5.0 * ("aax" in text), 2.0 * ("aay" in text)] for text in texts]

    recipe = Recipe("custom", SuffixSource(), Ranked())
    targeted, at_target = attack(victim, ["aa", "aay"], recipe=recipe, target=2, **auxiliary_models)
    assert (targeted.adversarial, at_target.status) == ("aay", "skipped")
    with pytest.raises(SynbaError, match="--target"):
        attack(victim, "aa", recipe=recipe, target="spam", **auxiliary_models)


def test_flip_that_the_model_does_not_repeat_is_no_finding(auxiliary_models):
    def victim(texts):
        return [[1.0, 5.0 * ("aax" in text and len(texts) > 1)] for text in texts]

    (result,) = attack(
        victim, "aa", recipe=Recipe("custom", SuffixSource(), Greedy()), **auxiliary_models
    )
    assert (result.status, result.unconfirmed) == ("failed", 1)


@pytest.mark.parametrize("search", ["greedy", "genetic"])
def test_best_flip_is_verified_when_budget_ends(auxiliary_models, search):
    def victim(texts):
        return [[1.0, 2.0 * ("dull" in text or "[UNK]" in text)] for text in texts]

    text = "a dull story with a slow start and a good cast"
    (result,) = attack(
        victim, text, recipe="pwws", search=search, query_budget=30, **auxiliary_models
    )
    assert result.status == "succeeded" and result.queries <= 30


@pytest.mark.parametrize("recipe", ["synba", "synba-offline"])
def test_candidate_created_by_search_is_checked(auxiliary_models, recipe):
    class OwnCandidateSearch(Search):
        def run(self, attempt):
            variant = attempt.start.variant.with_swaps(Candidate(1, "wonderful"))
            return (yield from attempt.query([variant]))[0]

    victim = create_linear_victim({"wonderful": 5}, -1)
    (result,) = attack(
        victim, "a dull film", recipe=recipe, search=OwnCandidateSearch(), **auxiliary_models
    )
    assert result.status == "failed"


def test_hooks_may_return_plain_lists(auxiliary_models):
    class ListSource(CandidateSource):
        def propose(self, context, variant, positions):
            return [Candidate(position, word) for position in positions for word in ("x", "y")]

    class ListConstraint(Constraint):
        def objections(self, context, variants):
            return [variant.positions * ("x" in variant.fields[0]) for variant in variants]

    recipe = Recipe("custom", ListSource(), Greedy(), [ListConstraint()])
    victim = create_linear_victim({"x": 9, "y": 5}, -1)
    assert attack(victim, "aa", recipe=recipe, **auxiliary_models)[0].adversarial == "y"


@pytest.mark.parametrize(
    "text",
    [
        "C'est un film rapide et très amusant.",
        "Der Film ist sehr gut und die Musik auch.",
        "La película es muy buena y el final es genial",
        "Il servizio è stato terribile, non tornerò mai più",
        "Это очень скучный film",
    ],
)
def test_foreign_text_is_left_out_of_the_rates(auxiliary_models, text):
    victim = create_linear_victim({"film": 1}, -0.5)
    results = attack(
        victim, [text, "lol gonna c u tmrw, gr8 film"], recipe="pwws", **auxiliary_models
    )
    assert (results[0].status, results[0].reason) == ("error", "the text is not English")
    assert not results[0].retryable and results[1].status == "succeeded"
