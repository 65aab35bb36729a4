import json
from pathlib import Path

import pytest
import tiny

from synba_index.constraints.trust import MinTrust
from synba_index.data.readers import open_table
from synba_index.data.writers import write_table
from synba_index.engine.corpus import Corpus, CorpusText
from synba_index.engine.interfaces import CandidateSource, Recipe
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import resolve_step, run_all
from synba_index.hardening import augment
from synba_index.hardening.variant_gain import get_word_statistics
from synba_index.hardening.variant_recipe import create_augmentation_recipe, is_rewrite
from synba_index.searches.ranked import Ranked
from synba_index.text.document import Document
from synba_index.text.variant import Candidate

ROWS = [{"note": f"=00{n}", "text": text, "label": "x"} for n, text in enumerate(tiny.TEXTS[:8])]


@pytest.fixture
def run_augment(cli, flags):
    Path("rows.json").write_text(json.dumps(ROWS))
    return lambda *arguments, code=0: cli(
        "augment", "--data=rows.json", *flags, *arguments, code=code
    )


def write_model(score):
    """A model whose logit for class 1 is the expression `score` of `text`."""
    Path("model.py").write_text(
        f"def model(texts):\n    return [[0.5, float({score})] for text in texts]\n"
    )
    return "--model=model.py:model"


@pytest.fixture
def augment_rows(run_augment):
    """The written records for `rows`, with each word of `synonyms` swappable for its values."""

    def run(rows, *arguments, **synonyms):
        Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        Path("out.jsonl").unlink(missing_ok=True)
        if synonyms:
            pairs = [f"{old},{new}" for old, words in synonyms.items() for new in words.split()]
            Path("synonyms.csv").write_text("\n".join(["phrase,replacement", *pairs]))
            arguments += ("--synonyms=synonyms.csv",)
        run_augment("--data=rows.jsonl", "--out=out.jsonl", *arguments)
        return list(open_table("out.jsonl").iter_records())

    return run


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_format_and_other_columns_are_preserved(run_augment, suffix):
    write_table(Path(f"rows{suffix}"), open_table(ROWS), ROWS)
    run_augment(f"--data=rows{suffix}")
    written = list(open_table(f"rows-augmented{suffix}").iter_records())
    assert [row for row in written if row in ROWS] == ROWS
    assert len(ROWS) < len(written) == len({row["text"] for row in written}) <= 3 * len(ROWS)
    assert {(row["note"], row["label"]) for row in written} == {(row["note"], "x") for row in ROWS}
    assert "exists" in run_augment(f"--data=rows{suffix}", code=2)


def test_interrupted_run_resumes_to_the_same_file(run_augment, monkeypatch):
    monkeypatch.setattr(augment, "_CHUNK_SIZE", 3)
    run_augment("--out=expected.csv")
    generate_variants, texts = augment.generate_variants, []

    def interrupt_once(context, *limits, **options):
        texts.append(context.document.fields[0])
        if len(texts) == 5:
            raise KeyboardInterrupt
        return generate_variants(context, *limits, **options)

    monkeypatch.setattr(augment, "generate_variants", interrupt_once)
    run_augment("--out=resumed.csv", code=130)
    assert not Path("resumed.csv").exists()
    # A killed process can leave an incomplete line.
    with Path("resumed.csv.partial/variants.jsonl").open("a") as file:
        file.write('[[["a')
    assert "(swaps)" in run_augment("--out=resumed.csv", "--swaps=1", code=2)
    Path("synonyms.csv").write_text("phrase,replacement\nfilm,zorblax\n")
    assert "synonyms" in run_augment("--out=resumed.csv", "--synonyms=synonyms.csv", code=2)
    assert "model" in run_augment("--out=resumed.csv", write_model("0"), "--label-map=x=0", code=2)
    assert "corpus" in run_augment("--out=resumed.csv", "--corpus=expected.csv", code=2)
    run_augment("--out=resumed.csv")
    assert texts[5:] == tiny.TEXTS[3:8]
    assert Path("resumed.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert not Path("resumed.csv.partial").exists()


def test_user_directory_at_the_work_path_is_not_modified(run_augment):
    (directory := Path("out.csv.partial")).mkdir()
    (directory / "variants.jsonl").write_text("mine")
    assert "not empty" in run_augment("--out=out.csv", code=2)
    assert (directory / "variants.jsonl").read_text() == "mine"


def test_unknown_output_format_is_refused_before_any_work(run_augment):
    assert "Cannot write" in run_augment("--out=out.docx", code=2)
    assert not Path("out.docx.partial").exists()


def test_non_english_row_gets_no_variants(run_augment):
    text = "Le film est un peu long, mais les acteurs sont très bons dans cette histoire."
    Path("rows.json").write_text(json.dumps([{"text": text}]))
    assert "0 variants of 1 rows" in run_augment()


def test_markers_do_not_overwrite_a_column_of_any_record(augment_rows):
    rows = [{"text": "qqq"}] * 200 + [{"text": "zork", "Variant": "mine"}]
    *_, original, variant = augment_rows(rows, "--mark-variants", zork="blip")
    assert original == {"text": "zork", "Variant": "mine", "source_row_2": 200, "variant_2": 0}
    assert variant == original | {"text": "blip", "variant_2": 1}


def test_markers_are_written_to_a_csv_header(run_augment):
    run_augment("--mark-variants", "--variants-only", "--out=out.csv")
    records = list(open_table("out.csv").iter_records())
    assert list(records[0]) == ["note", "text", "label", "source_row", "variant"]
    assert all(ROWS[int(row["source_row"])]["note"] == row["note"] for row in records)
    assert {row["variant"] for row in records} == {"1", "2"}


def test_rows_of_a_class_get_different_replacements_across_a_resume(augment_rows, monkeypatch):
    monkeypatch.setattr(augment, "_CHUNK_SIZE", 1)
    rows = [{"text": f"zork {n}", "label": "x"} for n in range(3)]
    arguments, synonyms = ("--variants=1", "--variants-only"), {"zork": "dog cat horse"}
    expected = augment_rows(rows, *arguments, **synonyms)
    assert {row["text"].split()[0] for row in expected} == {"dog", "cat", "horse"}
    for saved_count in (1, 2):
        with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Interrupted"):
            calls = iter(range(saved_count + 1))

            def run_chunk(steps, calls=calls, saved_count=saved_count):
                if next(calls) == saved_count:
                    raise KeyboardInterrupt
                return run_all(steps)

            patch.setattr(augment, "run_all", run_chunk)
            augment_rows(rows, *arguments, **synonyms)
        assert augment_rows(rows, *arguments, **synonyms) == expected


@pytest.mark.parametrize(
    ("replacements", "other_text", "expected"),
    [("dog cat", "cat", "dog"), ("dog cat", "dog", "cat"), ("dog xqzt", "qqq", "dog")],
)
def test_common_word_that_no_other_class_has_is_preferred(
    augment_rows, replacements, other_text, expected
):
    rows = [{"text": "zork", "label": "x"}, {"text": other_text, "label": "y"}]
    assert augment_rows(rows, "--variants=1", zork=replacements)[1]["text"] == expected


def test_class_counts_are_recovered_from_the_corpus():
    texts = [CorpusText("red", "a")] * 7 + [CorpusText("red", "b"), CorpusText("blue", "c")]
    tools = Resources(corpus=Corpus(texts), device="cpu")
    assert get_word_statistics(tools, "red").class_counts == {"a": 7, "b": 1}


@pytest.mark.parametrize("word", ["dog", "cat"])
def test_model_selects_the_variant_that_it_finds_hard(augment_rows, word):
    arguments = (write_model(f"3 * ({word!r} in text)"), "--variants=1")
    rows = [{"text": "zork", "label": 0}]
    assert augment_rows(rows, *arguments, zork="dog cat")[1]["text"] == word


@pytest.mark.parametrize("answer", ["'yes' if {0} else 'no'", "[1.0 - ({0}), float({0})]"])
def test_model_with_hard_decisions_selects_a_flip(augment_rows, answer):
    answer = answer.format("'xqzt' in text or 'wonderful' in text")
    Path("model.py").write_text(f"def model(texts):\n    return [{answer} for text in texts]\n")
    arguments = ("--model=model.py:model", "--variants=1")
    assert augment_rows([{"text": "zork"}], *arguments, zork="dog xqzt")[1]["text"] == "xqzt"


def test_row_on_which_the_model_raises_still_gets_variants(run_augment):
    Path("rows.json").write_text(json.dumps([{"text": "Why can't I log in?"}, {"text": "Hi"}]))
    output = run_augment(write_model("1 / ('log' not in text)"))
    assert "4 variants" in output and "the model failed on 1 rows" in output


def test_model_option_without_a_model_is_refused(run_augment):
    assert "--classes needs --model" in run_augment("--classes=a,b", code=2)


def test_protected_words_and_the_first_text_of_a_pair_are_not_rewritten(augment_rows):
    row = {"premise": "Why can't I log in?", "hypothesis": "How do I reset my password?"}
    _, *variants = augment_rows([row], "--protect=reset", "--variants=9")
    assert variants and all(variant["premise"] == row["premise"] for variant in variants)
    assert all(" reset " in variant["hypothesis"] for variant in variants)


def rewrite_text(text, tools):
    context = RecipeContext(Document(text), create_augmentation_recipe(2), tools)
    (swaps,) = run_all([context.estimate_candidates()])
    return {context.original.with_swaps(swap).fields[0] for swap in swaps if is_rewrite(swap)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why was my order delayed?", "Do you know why my order was delayed?"),
        ("Why did you close the store?", "How come you closed the store?"),
        ("Does it cost extra?", "Can you tell me if it costs extra?"),
        ("Hi. How do I reset my password?", "Hi. How do I go about resetting my password?"),
        ("Can I change my seat?", "Can my seat be changed?"),
        ("Can I bring a dog?", "Is bringing a dog possible?"),
        ("The printer is not working.", "The printer doesn't work."),
        ("My parcel hasn't arrived.", "My parcel didn't arrive."),
        ("i tried to call you", "i tried calling you"),
        ("Is there a discount for students?", "Are there any discounts for students?"),
    ],
)
def test_rule_rewrites_a_sentence(tools, text, expected):
    assert expected in rewrite_text(text, tools)


@pytest.mark.parametrize(
    "text",
    [
        "Can you help?",
        "How do I install and run it?",
        "My parcel hasn't arrived since Monday.",
        "I tried to call and leave a message.",
        "Why did Amazon call?",
        "Is it good.",
    ],
)
def test_no_rule_applies_where_it_would_be_wrong(tools, text):
    assert not rewrite_text(text, tools)


@pytest.mark.parametrize(
    ("text", "position", "word", "is_allowed"),
    [
        ("I have to pay", 0, "I've", True),
        ("Do I have to pay", 1, "I've", False),
        ("I get cash", 1, "take out", True),
        ("I get cash out", 1, "take out", False),
    ],
)
def test_swap_that_clashes_with_nearby_words_is_refused(tools, text, position, word, is_allowed):
    context = RecipeContext(Document(text), create_augmentation_recipe(2), tools)
    assert context.allows(Candidate(position, word)) == is_allowed


@pytest.mark.parametrize(("is_strict", "max_count"), [(False, 2), (True, 12)])
def test_verifier_calls_are_bounded_and_strict_mode_verifies_certain_swaps(
    tools, monkeypatch, is_strict, max_count
):
    pairs, compare = [], tools.verifier.compare
    monkeypatch.setattr(tools.verifier, "compare", lambda new: pairs.extend(new) or compare(new))
    text = "I purchased a very cheap, horrible and boring item, and it broke immediately."
    context = RecipeContext(Document(text), create_augmentation_recipe(4, is_strict), tools)
    (swaps,) = run_all([context.estimate_candidates()])
    run_all([augment.generate_variants(context, 4, 3)])
    assert 0 < len(pairs) == len(set(pairs)) <= max_count
    certain_words = {swap.word for swap in swaps if swap.trust >= 0.9}
    assert any(pair.new in certain_words for pair in pairs) == is_strict


class FixedSource(CandidateSource):
    """Estimates a trust of 1, and verifies a swap as `trusts[word]`, or `combined_trust`."""

    def __init__(self, swaps, trusts, combined_trust=None):
        self.swaps, self.trusts, self.combined_trust = swaps, trusts, combined_trust

    def estimate_candidates(self, context):
        return resolve_step(self.swaps)

    def propose(self, context, variant, positions):
        return resolve_step([swap for swap in self.swaps if swap.position in positions])

    def rescore_candidates(self, context, candidates, variant):
        override = self.combined_trust if len(candidates) > 1 else None
        return resolve_step([s._replace(trust=override or self.trusts[s.word]) for s in candidates])


def generate_texts(source, resources):
    recipe = Recipe("fixed", source, Ranked(), (MinTrust(0.6),))
    context = RecipeContext(Document("red green blue"), recipe, resources)
    (variants,) = run_all([augment.generate_variants(context, 9, 50)])
    return sorted(text for (text,) in variants)


def test_overlapping_spans_give_distinct_variants(tools):
    swaps = [
        Candidate(0, "red lime", length=2), Candidate(1, "lime"),
        Candidate(1, "teal", length=2), Candidate(1, "green"),
    ]  # fmt: skip
    source = FixedSource(swaps, {swap.word: 0.9 for swap in swaps})
    assert generate_texts(source, tools) == ["red lime blue", "red teal"]


def test_swaps_are_combined_by_verified_trust(tools):
    trusts = {"pink": 0.7, "lime": 0.7, "navy": 0.1}
    source = FixedSource([Candidate(*item) for item in enumerate(trusts)], trusts)
    assert generate_texts(source, tools) == ["pink green blue", "red lime blue"]


@pytest.mark.parametrize(
    ("combined_trust", "expected"),
    [
        (0.9, ["pink green blue", "pink lime blue", "red lime blue"]),
        (0.5, ["pink green blue", "red lime blue"]),
    ],
)
def test_swaps_of_a_rejected_combination_are_used_separately(tools, combined_trust, expected):
    trusts = {"pink": 0.9, "lime": 0.9}
    source = FixedSource([Candidate(*item) for item in enumerate(trusts)], trusts, combined_trust)
    assert generate_texts(source, tools) == expected
