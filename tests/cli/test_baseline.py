import json
import shlex

import pytest
import tiny

from synba_index import SynbaError, attack
from synba_index.cli.harden import harden_command


def get_suggested_commands(output):
    return [shlex.split(line)[1:] for line in output.splitlines() if line.startswith("  synba")]


def read_comparison(path):
    return json.loads((path / "summary.json").read_text())["baseline"]


def test_gate_fails_on_fragile_model_and_passes_on_robust_one(
    cli, run_attack, write_keyword_model, tmp_path
):
    robust = write_keyword_model("robust", "part")
    fragile = write_keyword_model("fragile", "dull", reverse_classes=True)
    run_attack(robust, "--out=v1")
    output = run_attack(fragile, "--baseline=v1", "--out=v2", code=1)
    assert "significantly more fragile" in output and "Newly broken: 8 rows" in output
    assert read_comparison(tmp_path / "v2")["tests"]["robustness"]["p_value"] == 2**-8
    output = run_attack(robust, "--baseline=v2", "--out=v3")
    assert "Newly fixed: 8 rows\n  Row 0: negative -> positive\n  - A [dull]" in output
    cli("evaluate", "v3", robust)
    assert read_comparison(tmp_path / "v3")["changes"]["newly_fixed"]["ids"] == list(range(8))
    assert "<del>dull</del>" in (tmp_path / "v3/report.html").read_text()


def test_more_accurate_model_passes_and_less_accurate_one_fails(run_attack, write_keyword_model):
    inaccurate = write_keyword_model("inaccurate", "part 0")
    run_attack(inaccurate, "--out=v1")
    run_attack(write_keyword_model("accurate", "part 0", "dull"), "--baseline=v1", "--out=v2")
    assert "less accurate" in run_attack(inaccurate, "--baseline=v2", "--out=v3", code=1)


def test_inconclusive_run_fails_gate_and_is_refused_as_baseline(run_attack, write_keyword_model):
    model = write_keyword_model("fragile", "dull")
    run_attack(model, "--out=v1")
    constant = write_keyword_model("constant", "")
    assert "inconclusive" in run_attack(constant, "--baseline=v1", "--out=v2", code=1)
    assert "inconclusive" in run_attack(model, "--baseline=v2", "--out=v3", code=2)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--limit=9", "other rows (10, not 9)"),
        ("--data=edited.jsonl", "starting with row 8"),
        ("--label-map=negative=positive,positive=negative", "other labels"),
        ("--label-column=none", "only one of the runs has labels"),
        ("--query-budget=3", "query_budget"),
        ("--search=beam", "search"),
        ("--target=positive", "target"),
        ("--out=v1", "this run's directory"),
    ],
)
def test_incomparable_baseline_is_refused_before_attack(
    run_attack, write_keyword_model, reviews, tmp_path, flag, expected
):
    model = write_keyword_model("fragile", "dull")
    (tmp_path / "edited.jsonl").write_text(reviews.read_text().replace("cast", "plot"))
    run_attack(model, "--out=v1")
    assert expected in run_attack(model, "--baseline=v1", "--out=v2", flag, code=2)
    assert not (tmp_path / "v2/results.jsonl").exists()


def test_attack_accepts_baseline_keyword(run_attack, write_keyword_model, reviews):
    run_attack(write_keyword_model("robust", "part"), "--out=v1")
    write_keyword_model("fragile", "dull")
    options = {"recipe": "pwws", "protect": "part", "device": "cpu", "baseline": "v1"}
    for out in (None, "v2"):
        comparison = attack("fragile.py:model", reviews, out=out, **options).summary["baseline"]
        assert not comparison["passed"] and len(comparison["changes"]["newly_broken"]["ids"]) == 8
    with pytest.raises(SynbaError, match="other rows"):
        attack("fragile.py:model", reviews, limit=2, **options)


def test_run_stopped_by_query_limit_fails_gate(run_attack, write_keyword_model):
    model = write_keyword_model("fragile", "dull")
    run_attack(model, "--out=v1")
    output = run_attack(model, "--baseline=v1", "--out=v2", "--max-total-queries=40", code=1)
    assert "incomplete" in output and "Resume the run" in output and "Texts sent" in output


def test_multi_label_run_passes_through_both_gates(cli, run_attack, tmp_path):
    for name, keyword in (("fragile", "dull"), ("robust", "part")):
        (tmp_path / f"{name}.py").write_text(
            "def model(texts):\n"
            f"    return [[0.1 + 0.8 * (w in text) for w in ({keyword!r}, 'part', 'superb')]\n"
            "            for text in texts]\n"
        )
    rows = [{"text": f"A dull story, part {n}.", "labels": ["bored", "serial"]} for n in range(6)]
    rows.append({"text": "A superb cast.", "labels": ["thrilled"]})
    (tmp_path / "sets.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = ("--data=sets.jsonl", "--multi-label", "--protect=superb")
    run_attack("--model=robust.py:model", *flags, "--out=v1")
    output = run_attack("--model=fragile.py:model", *flags, "--out=v2", "--baseline=v1", code=1)
    assert "Row 0: bored + serial -> serial" in output
    export, replay, *_ = get_suggested_commands(output)
    cli(*export)
    assert "expected bored + serial, got serial" in cli(*replay, code=1)
    assert "6 of 6 cases passed" in cli(*replay, "--model=robust.py:model")
    assert "6 of 6" in cli("evaluate", "v2", "--model=robust.py:model", "--multi-label")


def test_suggested_commands_run(cli, run_attack, write_keyword_model, flags):
    output = run_attack(write_keyword_model("fragile", "dull"), *flags, "--out=it's a run")
    headings = ["How fragile", "What breaks", "What next"]
    assert sorted(headings, key=output.index) == headings
    commands = get_suggested_commands(output)
    assert [command[0] for command in commands] == ["export", "evaluate", "augment", "run"]
    for command in commands:
        cli(*command, code=int(command[0] == "evaluate"))


def test_checkpoint_run_suggests_valid_harden_command(cli, victim, tmp_path):
    rows = [f"{json.dumps({'text': text, 'label': 0})}\n" for text in tiny.TEXTS]
    (tmp_path / "rows.jsonl").write_text("".join(rows))
    flags = ("--model", victim, "--data=rows.jsonl", "--label-map=0=0", "--recipe=pwws")
    output = cli("run", *flags, "--batch-size=2", "--out=run")
    name, *arguments = get_suggested_commands(output)[2]
    assert (name, arguments[-2:]) == ("harden", ["--out", "run-hardened"])
    parsed = harden_command.make_context(name, arguments).params
    assert (parsed["model"], parsed["batch_size"]) == (str(victim), 32)
