"""Directories of release 0.1.0 whose recipe has since been redesigned."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from interruption import interrupt_after_step
from safetensors.torch import load_file

STORED = Path(__file__).parents[1] / "stored"
# The command that wrote hardening-v1-synba; with --method=tie+freelb for the tie-* directories.
COMMAND = (
    "harden --model=victim --data=train.json --method=freelb --recipe=synba-offline --epochs=2 "
    "--check-recipe=deepwordbug --batch-size=8 --learning-rate=1e-4 --eval-limit=4 --device=cpu"
).split()


@pytest.fixture(autouse=True)
def copy_stored_directories(tmp_path):
    shutil.copytree(STORED / "hardening-v1-synba", tmp_path, dirs_exist_ok=True)
    shutil.copytree(STORED / "hardening-v1/victim", tmp_path / "victim")
    shutil.copy(STORED / "hardening-v1/train.json", tmp_path)


def read_record(directory):
    return json.loads(Path(directory, "hardening.json").read_text())


def read_runs():
    return {path: path.read_bytes() for path in Path().glob("finished/attacks/*-offline/*")}


def test_finished_directory_keeps_its_results(cli):
    stored, runs = read_record("finished"), read_runs()
    Path("synonyms.csv").write_text("phrase,replacement\nfilm,zorblax\n")
    for option in ("--recipe=synba", "--synonyms=synonyms.csv", "--corpus=train.json"):
        assert "other settings" in cli(*COMMAND, "--out=finished", option, code=2)
    for _ in range(2):
        with interrupt_after_step(1):
            assert "Success rate of synba-offline (0.1.0)" in cli(*COMMAND, "--out=finished")
    record = read_record("finished")
    assert record["settings"]["recipe_digest"] == stored["settings"]["recipe"]
    for stage, results in stored["results"].items():
        for name, value in results["synba-offline"].items():
            assert record["results"][stage]["synba-offline"][name] == pytest.approx(value)
    assert read_runs() == runs != {}


def test_interrupted_evaluation_repeats_both_stages(cli):
    shutil.rmtree("finished/attacks/after-synba-offline")
    runs = read_runs()
    assert "0.1.0" not in cli(*COMMAND, "--out=finished")
    assert len(list(Path().glob("finished/attacks/*-synba-offline-2/results.jsonl"))) == 2
    assert read_runs() == runs


def test_interrupted_default_method_resumes_exactly(cli):
    with interrupt_after_step(1):  # which a resumed run does not repeat
        cli(*(part for part in COMMAND if "--method" not in part), "--out=tie-interrupted")
    weights = (load_file(f"tie-{name}/model.safetensors") for name in ("finished", "interrupted"))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


def test_interrupted_training_on_findings_is_refused(cli):
    record = read_record("tie-interrupted")
    record["settings"] |= {"method": "tie+a2t", "freelb": None}
    Path("tie-interrupted/hardening.json").write_text(json.dumps(record))
    output = cli(*COMMAND, "--method=tie+a2t", "--out=tie-interrupted", code=2)
    assert "Finish it with 0.1.0, or choose another --out." in output.splitlines()[-1]
    assert read_record("tie-interrupted") == record
    assert Path("tie-interrupted/checkpoints/checkpoint-7").exists()
