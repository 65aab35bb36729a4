import json
from pathlib import Path
from random import Random

import tiny

from synba_index import Results
from synba_index.hardening import sampling
from synba_index.hardening.held_out_swaps import get_swap_id, is_held_out
from synba_index.hardening.tying import build_synonym_graph
from synba_index.recipes.synba import SYNBA_OFFLINE
from synba_index.runs.settings import Settings
from synba_index.text.variant import Variant


def test_direction_case_and_inflection_share_one_id(index):
    pairs = [("film", "movie"), ("Movies", "films"), ("FILM", "MOVIE")]
    assert len({get_swap_id(*pair, index.lexicon) for pair in pairs}) == 1
    assert get_swap_id("bought", "purchased", index.lexicon) == get_swap_id(
        "purchase", "buy", index.lexicon
    )
    assert get_swap_id("film", "movie", index.lexicon) != get_swap_id(
        "film", "picture", index.lexicon
    )


def test_tying_omits_held_out_swaps(tools):
    words, graph = build_synonym_graph(tools, holds_out_swaps=True)
    links = list(zip(*graph.nonzero(), strict=True))[::20]
    assert len(links) > 500
    assert not any(
        is_held_out(get_swap_id(words[a], words[b], tools.index.lexicon)) for a, b in links
    )


def test_report_attacks_with_swaps_that_training_never_sampled(harden, index, monkeypatch):
    trained_ids, with_swaps = set(), Variant.with_swaps

    class RecordingVariant(Variant):
        def with_swaps(self, *swaps):
            for swap in swaps:
                old = self.document.get_excerpt(self.document.get_span(swap.position, swap.length))
                trained_ids.add(get_swap_id(old, swap.word, index.lexicon))
            return with_swaps(self, *swaps)

    monkeypatch.setattr(sampling, "Variant", RecordingVariant)
    cases = [{"text": "a dull film", "label": label} for label in ("NEGATIVE", "POSITIVE")]
    Path("suite.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    output = harden(
        "--recipe=synba-offline", "--suite=suite.jsonl", "--max-accuracy-drop=1", "--out=new"
    )
    assert "control" in output and "Success rate of synba-offline, unseen swaps only" in output
    record = json.loads(Path("new/hardening.json").read_text())
    assert record["suite_accuracy"] == {"before": 0.5, "control": 0.5, "after": 0.5}
    attacked_ids = {
        get_swap_id(edit.old, edit.new, index.lexicon)
        for path in Path("new/attacks").glob("*-unseen")
        for finding in Results.load(path).findings
        for edit in finding.edits
        if edit.old not in ("a", "an")
    }
    assert len(trained_ids) > 100 and not any(map(is_held_out, trained_ids))
    assert attacked_ids and all(map(is_held_out, attacked_ids))


def test_training_without_a_report_uses_all_swaps_and_has_no_control(harden, data):
    options = (f"--eval-data={data.with_name('held.json')}", "--max-accuracy-drop=1", "--out=new")
    data.with_name("held.json").write_text(json.dumps(json.loads(data.read_text())[:8]))
    assert "control" not in harden(*options, "--eval-limit=0")
    assert not json.loads(Path("new/hardening.json").read_text())["settings"]["holds_out_swaps"]
    assert not Path("new/control").exists()


def test_suite_with_an_unknown_label_is_refused_before_training(harden):
    Path("suite.jsonl").write_text('{"text": "a dull film", "label": "refund"}\n')
    assert "'refund' is not one of" in harden("--suite=suite.jsonl", "--out=new", code=2)
    assert not Path("new").exists()


def test_sampled_variants_differ_and_keep_protected_words():
    texts = [(text,) for text in tiny.TEXTS]
    sampler = sampling.VariantSampler(
        texts, SYNBA_OFFLINE, Settings(protect=["film"], device="cpu"), None, lambda _: None
    )
    random = Random(0)
    variants = [[sampler.sample_variant(text, random) for _ in range(4)] for text in texts]
    assert sum(len(set(group)) > 2 for group in variants) > len(texts) / 2
    for (text,), group in zip(texts, variants, strict=True):
        assert all(v.split().count("film") >= text.split().count("film") for (v,) in group)
