"""End-to-end runs on real models, which are downloaded once."""

import json
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import tiny
from reference_synba import ReferenceSynba

from synba_index import Candidate, CandidateScorer, attack, choose_recipe, defaults
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.engine.scheduler import run_all
from synba_index.models.quantization import supports_int8
from synba_index.text.document import Document
from synba_index.victims.loading import load_victim

pytestmark = pytest.mark.pretrained
ROOT = Path(__file__).parents[1]


def test_demo_runs_from_a_wheel(tmp_path):
    source = tmp_path / "source"
    for name in ("synba_index", "indexes"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source],
        check=True,
        capture_output=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    demo = [sys.executable, "-m", "synba_index", "run", "--demo", "--out", tmp_path / "out"]
    subprocess.run(demo, cwd=tmp_path / "site", check=True)
    assert (tmp_path / "site/synba_index/indexes/english.h5").exists()
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["original_accuracy"] > 0.8 and summary["succeeded"] and not summary["errors"]


def test_published_recipe_matches_reference_implementation():
    texts = sorted(tiny.TEXTS, key=len)[4:10]
    options = {"device": "cpu", "full_precision": True}
    reference = ReferenceSynba(defaults.DEMO_MODEL, Resources(**options))
    results = attack(defaults.DEMO_MODEL, texts, recipe="synba-2022", **options)
    assert results.findings
    assert [result.adversarial for result in results] == [reference.attack(text) for text in texts]


@pytest.mark.skipif(not supports_int8(), reason="needs an x86 CPU with AVX2")
def test_default_models_are_screened_in_int8():
    victim, tools = load_victim(defaults.DEMO_MODEL, device="cpu"), Resources(device="cpu")
    assert victim.screen.runner.is_packed and tools.mlm.runner.is_packed
    assert tools.encoder.runner.is_packed
    texts = [(text,) for text in tiny.TEXTS]
    actual, expected = (predict(texts) for predict in (victim.predict_approximate, victim.predict))
    assert [p.class_index for p in actual] == [p.class_index for p in expected]


def test_context_selects_word_sense():
    scorer = CandidateScorer()
    story = {c.word for c in scorer.candidates("The plot of the movie is hard to follow.", "plot")}
    crime = {
        c.word for c in scorer.candidates("Police foiled a plot to kill the president.", "plot")
    }
    assert "storyline" in story - crime and "conspiracy" not in story


@pytest.mark.parametrize("name", ["quick_start.py", "own_parts.py"])
def test_examples_run(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert "->" in capsys.readouterr().out


def test_recipe_loads_from_file(cli, keyword_model, tmp_path):
    (tmp_path / "rows.txt").write_text("an awful colour\n")
    output = cli(
        "run",
        "--model",
        keyword_model,
        "--data=rows.txt",
        f"--recipe={ROOT}/examples/own_parts.py:recipe",
    )
    assert "[terrible]" in output


def test_verifier_judges_swaps_from_outside_the_index():
    context = RecipeContext(Document("The delivery was slow."), choose_recipe("synba"), Resources())
    swaps = [Candidate(3, word) for word in ("sluggish", "fast", "purple")]
    (rescored,) = run_all([context.rescore_candidates(swaps, context.original)])
    assert rescored[0].trust > 0.4 and max(swap.trust for swap in rescored[1:]) < 0.2


def test_finding_has_the_trust_that_the_scorer_gives():
    text = "Why was my card payment declined?"

    def victim(texts):
        return [[0.0, 2.0 * ("declined" in text) - 1] for text in texts]

    (finding,) = attack(victim, text).findings
    trusts = {swap.word: swap.trust for swap in CandidateScorer().candidates(text, "declined")}
    assert finding.trust == pytest.approx(trusts[finding.edits[0].new], abs=0.01)
    assert "rejected" in trusts and "dropped" not in trusts
