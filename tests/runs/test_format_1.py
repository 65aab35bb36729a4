"""The directories in tests/stored/ that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

import pytest
import tiny

from synba_index import Results, SynbaError
from synba_index.runs.probes import has_rescaled_scores, probe_victim
from synba_index.victims.loading import load_victim

STORED = Path(__file__).parents[1] / "stored"
INPUTS = ("--model=keywords.py:model", "--data=rows.csv", "--device=cpu")


@pytest.fixture(autouse=True)
def copy_outputs(tmp_path):
    shutil.copytree(STORED / "outputs-v1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "interrupted").rename(tmp_path / "synba-runs")
    (tmp_path / "recovered").touch()


@pytest.fixture
def auxiliary_flags(tmp_path):
    """The models under the relative names that the stored settings hold."""
    tiny.save(tiny.model(kind="MaskedLM"), tmp_path / "mlm")
    tiny.save(tiny.model(kind=""), tmp_path / "encoder")
    tiny.save(tiny.nli(), tmp_path / "nli")
    return "--mlm=mlm", "--sentence-model=encoder", "--nli-model=nli"


def read_json(path):
    return json.loads(path.read_text())


def test_run_loads_and_newer_format_is_refused(tmp_path):
    results = Results.load(STORED / "run-v1")
    assert results.summary["complete"] and results.findings[0].edits[0].old == "dull"
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(SynbaError, match="newer"):
        Results.load(tmp_path)


def test_finished_run_keeps_evaluation_reviews_and_exports(cli, tmp_path):
    expected = read_json(tmp_path / "finished/summary.json")
    cli("export", "finished")
    cli("export", "finished", "--textattack")
    cli("run", *INPUTS, "--recipe=pwws", "--out=finished")
    summary = read_json(tmp_path / "finished/summary.json")
    assert summary["format_version"] == 2 and summary["problems"] == []
    for key in ("quality", "transfer", "review", "succeeded", "avg_queries", "attack_seconds"):
        assert summary[key] == expected[key]
    assert summary["attack_success_interval"] == pytest.approx(expected["attack_success_interval"])


@pytest.mark.parametrize(("recipe", "name"), [("pwws", "pwws"), ("recipe.py:recipe", "drab")])
def test_interrupted_run_resumes_in_default_directory(cli, tmp_path, recipe, name):
    (path,) = tmp_path.glob(f"synba-runs/rows-{name}-*")
    stored = Results.load(path)
    assert [result.retryable for result in stored] == [False, False, True, False]
    for _ in range(2):
        assert path.name in cli("run", *INPUTS, f"--recipe={recipe}")
    results = Results.load(path)
    assert results.summary["complete"] and results[:2] == stored[:2]
    assert results[2].status == results[4].status == "succeeded"


def test_resume_redoes_finding_that_model_does_not_confirm(cli, tmp_path):
    path = tmp_path / "finished/results.jsonl"
    path.write_text(path.read_text().replace('"A benumb story."', '"A dull tale."'))
    cli("run", *INPUTS, "--recipe=pwws", "--out=finished")
    assert "dull" not in Results.load(path.parent)[0].adversarial


def test_rescaled_scores_are_distinguished_from_other_model():
    def create_victim(scale):
        return load_victim(
            lambda texts: [[-2.0, scale * (len(text) - 20)] for text in texts],
            sample_texts=[(text,) for text in tiny.TEXTS],
        )

    stored = probe_victim(create_victim(1), []).log_probs
    for scale, expected in ((0.1, True), (-1, False)):
        victim = create_victim(scale)
        assert (
            has_rescaled_scores(stored, probe_victim(victim, []).log_probs, victim, []) is expected
        )


def test_user_files_are_not_read_or_replaced(cli, tmp_path):
    contents = {
        "evaluation.json": '{"accuracy_under_attack": 0.97, "quality": {"score": 1}}',
        "reviews.jsonl": '{"reviewer": "ann", "stars": 5}\n',
        "results.csv": "id,status\n",
    }
    for name, content in contents.items():
        (tmp_path / "finished" / name).write_text(content)
    cli("run", *INPUTS, "--recipe=pwws", "--out=finished", "--fail-under=0.9", code=1)
    cli("export", "finished", code=2)
    cli("review", "finished", keys="c", code=2)
    assert not {"quality", "review"} & set(read_json(tmp_path / "finished/summary.json"))
    assert {name: (tmp_path / "finished" / name).read_text() for name in contents} == contents


def test_comparison_resumes(cli, auxiliary_flags, tmp_path):
    expected = read_json(tmp_path / "comparison/comparison.json")["pwws"]
    cli("compare", *INPUTS, *auxiliary_flags, "--recipe=pwws", "--limit=2", "--out=comparison")
    summary = read_json(tmp_path / "comparison/comparison.json")["pwws"]
    assert (summary["format_version"], summary["quality"]) == (2, expected["quality"])


def test_calibration_resumes(cli, auxiliary_flags, tmp_path):
    path = tmp_path / "calibration/calibration.json"
    expected = read_json(path)["trials"]
    options = ("--recipe=synba-2022", "--limit=2", "--trials=3", "--out=calibration")
    cli("calibrate", *INPUTS, *auxiliary_flags, *options)
    trials = read_json(path)["trials"]
    assert len(trials) == 3 and trials[:2] == expected
