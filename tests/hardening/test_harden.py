import csv
import json
import shutil
from pathlib import Path

import pytest
import tiny
import torch
from interruption import interrupt_after_step
from safetensors.torch import load_file, save_file

from synba_index import SynbaError, attack
from synba_index.hardening import findings, training
from synba_index.hardening.examples import Example
from synba_index.runs.reviews import save_mark
from synba_index.runs.run_directory import RunDirectory
from synba_index.utils.hashing import compute_content_digest
from synba_index.victims.labels import NO_LABEL

STORED = Path(__file__).parents[1] / "stored" / "hardening-v1"
# The command that wrote the stored directories. The victim's weights have the legacy keys.
STORED_COMMAND = (
    "harden --model=victim --data=train.json --method=a2t+freelb --recipe=pwws --epochs=2 "
    "--check-recipe=deepwordbug --batch-size=8 --learning-rate=1e-4 --eval-limit=4 --device=cpu"
).split()
CLEAN = ("--method=clean", "--eval-limit=0", "--out=new")


def read_json(path):
    return json.loads(Path(path).read_text())


def write_rows(path, rows):
    Path(path).write_text(json.dumps(rows))
    return path


def list_visible_files(directory):
    return sorted(path.name for path in Path(directory).glob("[!.]*"))


def assert_same_weights(first, second):
    weights = (load_file(Path(directory) / "model.safetensors") for directory in (first, second))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


def test_methods_take_equal_steps_and_produce_different_models(harden, victim):
    digest = compute_content_digest(victim)
    options = ("--max-accuracy-drop=1", "--query-budget=30")
    methods = ["clean", "vanilla", "a2t", "freelb", "tie", "consistency", "a2t+freelb"]
    for method in methods:
        # Tying changes the predictions of a random model.
        output = harden(f"--method={method}", f"--out={method}", *options)
        assert "Success rate of pwws" in output and "Accuracy under a2t" in output
    records = [read_json(f"{method}/hardening.json") for method in methods]
    assert {record["steps"] for record in records} == {10}
    assert all(record["results"]["before"]["pwws"]["original_accuracy"] == 1 for record in records)
    assert len(set(map(compute_content_digest, methods))) == len(methods)
    assert compute_content_digest(victim) == digest
    for method in methods[1:]:
        assert_same_weights("clean", f"{method}/control")
    assert harden("--method=a2t+freelb", "--out=a2t+freelb", *options).endswith(output[-300:])


def test_default_method_keeps_the_tokenizer_and_the_size(harden, victim):
    harden("--eval-limit=0", "--max-accuracy-drop=1", "--out=new")
    assert read_json("new/hardening.json")["settings"]["method"] == "consistency"
    old, new = (load_file(Path(name) / "model.safetensors") for name in (victim, "new"))
    assert {key: old[key].shape for key in old} == {key: new[key].shape for key in new}
    old, new = (read_json(Path(name) / "tokenizer.json") for name in (victim, "new"))
    assert (old["model"], old["added_tokens"]) == (new["model"], new["added_tokens"])


@pytest.mark.parametrize("method", ["vanilla+a2t", "clean+tie", "freelb+freelb", "smooth", ""])
def test_invalid_method_is_refused(harden, method):
    assert "is not a method" in harden(f"--method={method}", "--out=new", code=2)


def test_base_model_learns_all_classes_including_none(harden, auxiliary_models):
    classes = {"against": "dull", "favor": "superb", "none": "film"}
    rows = [{"text": f"a {word} {n}", "label": c} for c, word in classes.items() for n in range(4)]
    harden(
        f"--model={auxiliary_models['sentence_model']}",
        f"--data={write_rows('stance.json', rows)}",
        "--epochs=15", "--learning-rate=3e-3", *CLEAN,
    )  # fmt: skip
    summary = attack("new", rows, recipe="pwws", **auxiliary_models).summary
    assert summary["classes"] == list(classes)
    assert summary["original_accuracy"] == 1 and summary["succeeded"] + summary["failed"] == 12


def test_findings_on_held_out_rows_are_excluded(harden, victim, data, auxiliary_models):
    attack(victim, data, recipe="pwws", out="run", limit=8, **auxiliary_models)
    held_out = write_rows("held.json", read_json(data)[:8])
    options = ("--method=vanilla", "--findings=run", "--out=new")
    assert "outside the held-out" in harden(*options, f"--eval-data={held_out}", code=2)
    harden(*options)


@pytest.mark.parametrize("method", ["a2t+freelb", "tie+a2t", "consistency"])
def test_resumed_training_matches_uninterrupted_training(harden, monkeypatch, method):
    monkeypatch.setitem(training._SAVE_STEPS, "cpu", 3)
    options = (f"--method={method}", "--eval-limit=0", "--max-accuracy-drop=1")
    harden(*options, "--out=expected")
    with interrupt_after_step(11):
        harden(*options, "--out=resumed", code=130)
    assert Path("resumed/checkpoints/checkpoint-9").exists()
    harden(*options, "--out=resumed")
    assert_same_weights("expected", "resumed")
    assert not Path("resumed/checkpoints").exists()


def test_format_1_checkpoint_with_legacy_keys_resumes_exactly(cli, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    checkpoint = load_file("interrupted/checkpoints/checkpoint-7/model.safetensors")
    assert "bert.embeddings.LayerNorm.gamma" in checkpoint
    assert "epochs" in cli(*STORED_COMMAND, "--out=interrupted", "--epochs=3", code=2)
    with interrupt_after_step(1):  # which a resumed run does not repeat
        cli(*STORED_COMMAND, "--out=interrupted")
    assert_same_weights("finished", "interrupted")


def test_format_1_finished_directory_opens_without_retraining(cli, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    with interrupt_after_step(1):
        assert "Success rate of deepwordbug" in cli(*STORED_COMMAND, "--out=finished")
    old, new = (read_json(path / "finished/hardening.json") for path in (STORED, tmp_path))
    assert new["format_version"] == 3 and new["steps"] == old["steps"]
    for stage, results in old["results"].items():
        for recipe, metrics in results.items():
            for name, value in metrics.items():
                assert new["results"][stage][recipe][name] == pytest.approx(value)
    assert compute_content_digest("finished") == compute_content_digest(str(STORED / "finished"))


def test_repeated_command_rejects_a_stored_collapsed_model(cli, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    weights = load_file("victim/model.safetensors")
    weights["classifier.bias"][0] += 1000
    save_file(weights, "finished/model.safetensors", {"format": "pt"})
    assert "collapsed" in cli(*STORED_COMMAND, "--out=finished", code=2)
    assert Path("finished/model.safetensors").exists()


def test_data_without_every_class_is_refused(harden, data):
    rows = sorted(read_json(data), key=lambda row: row["label"])
    output = harden(f"--data={write_rows('sorted.json', rows)}", "--limit=10", *CLEAN, code=2)
    assert "lack 1 of the model's 2 classes ('POSITIVE')" in output and "--sample" in output
    output = harden(f"--eval-data={write_rows('one.json', rows[:5])}", *CLEAN, code=2)
    assert "fewer than two classes" in output
    assert not Path("new").exists()


@pytest.mark.parametrize(("learning_rate", "message"), [(5e5, "NaN"), (0.5, "collapsed")])
def test_broken_model_is_not_saved(harden, monkeypatch, learning_rate, message):
    monkeypatch.setitem(training._SAVE_STEPS, "cpu", 1)
    for _ in range(2):
        assert message in harden(f"--learning-rate={learning_rate}", *CLEAN, code=2)
        assert list_visible_files("new") == []
    harden(*CLEAN)


def test_model_that_loses_held_out_accuracy_is_not_saved(harden, data):
    rows = read_json(data)
    inverted = [{"text": f"{row['text']} .", "label": 1 - row["label"]} for row in rows]
    options = (
        f"--data={write_rows('inverted.json', inverted)}", f"--eval-data={data}",
        "--label-map=0=NEGATIVE,1=POSITIVE", "--epochs=6", "--learning-rate=3e-3", *CLEAN,
    )  # fmt: skip
    assert "Clean accuracy fell from 100.0%" in harden(*options, code=2)
    assert list_visible_files("new") == []
    harden(*options, "--max-accuracy-drop=1")


def test_fingerprint_covers_attack_settings(harden, auxiliary_models, tmp_path):
    harden(*CLEAN)
    nli = tiny.save(tiny.nli("neutral"), tmp_path / "nli")
    for option, key in (
        ("--target=POSITIVE", "target"),
        (f"--mlm={shutil.copytree(auxiliary_models['mlm'], 'mlm')}", "mlm"),
        (f"--nli-model={nli}", "nli_model"),
    ):
        assert key in harden(*CLEAN, option, code=2)


def test_weights_do_not_apply_to_the_check_recipe(harden):
    options = ("--recipe=synba", "--weights=0.3,0.1,0.6", "--method=clean", "--eval-limit=2")
    assert "Success rate of a2t" in harden(*options, "--out=new")


def test_user_files_are_not_overwritten(harden, victim, auxiliary_models):
    assert "never written" in harden(f"--out={victim}", code=2)
    assert "not empty" in harden(f"--out={auxiliary_models['mlm']}", code=2)


def test_user_file_added_before_resuming_is_not_overwritten(harden, monkeypatch):
    monkeypatch.setitem(training._SAVE_STEPS, "cpu", 3)
    with interrupt_after_step(4):
        harden(*CLEAN, code=130)
    Path("new/config.json").write_text("mine")
    assert "config.json exists" in harden(*CLEAN, code=2)
    assert list_visible_files("new") == ["checkpoints", "config.json", "hardening.json"]
    assert Path("new/config.json").read_text() == "mine"


def test_rejected_findings_and_multi_label_runs_are_excluded(
    victim, data, auxiliary_models, tmp_path
):
    results = attack(victim, data, recipe="pwws", out=tmp_path, limit=8, **auxiliary_models)
    directory, classes = RunDirectory(tmp_path), results.summary["classes"]
    rejected, *others = results.findings
    save_mark(directory, "ann", rejected.id, "inconsistent")
    examples = findings.read_findings(tmp_path, classes, []).unrejected.values()
    assert list(examples) == [Example((other.adversarial,), other.label) for other in others] != []
    directory.update_record(classes=[*classes, NO_LABEL])
    with pytest.raises(SynbaError, match="is a multi-label run"):
        findings.read_findings(tmp_path, classes, [])


def test_every_attack_gets_the_domain_and_synonyms(harden, data, monkeypatch):
    with Path("train.csv").open("w", newline="") as file:
        csv.writer(file).writerows(row.values() for row in read_json(data))
    Path("synonyms.csv").write_text("phrase,replacement\nfilm,zorblax\n")
    corpus = write_rows("corpus.json", [{"text": "a quuxle"}])
    resources, initialize = [], findings.Engine.__init__

    def record_resources(engine, *arguments, **options):
        initialize(engine, *arguments, **options)
        resources.append(engine.tools)

    monkeypatch.setattr(findings.Engine, "__init__", record_resources)
    harden(
        "--data=train.csv", "--no-header", "--text-column=1", "--label-column=2",
        "--synonyms=synonyms.csv", f"--corpus={corpus}", "--method=a2t", "--epochs=1",
        "--recipe=synba-offline", "--check-recipe=synba", "--eval-limit=2", "--out=new",
    )  # fmt: skip
    # Training, and three attacks on three models. The attack with unseen swaps has no synonyms.
    synonyms = [resource.synonyms for resource in resources]
    assert synonyms == [(("film", "zorblax"),)] * 4 + [()] * 3 + [(("film", "zorblax"),)] * 3
    for resource in resources:
        assert len(resource.corpus._texts) == len(tiny.TEXTS) + 1


@pytest.mark.parametrize("option", ["--multi-label", "--classes=a,b", "--max-total-queries=9"])
def test_model_interface_options_are_refused(harden, option):
    assert "No such option" in harden(*CLEAN, option, code=2)


def test_harden_refuses_url_without_printing_credentials(cli, reviews):
    url = "http://127.0.0.1:1/predict?key=example-secret"
    output = cli("harden", "--model", url, "--data", reviews, "--out=out", code=2)
    assert "use synba augment" in output and "example-secret" not in output
