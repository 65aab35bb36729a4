import gc
import json
import os
import subprocess
import sys

import click
import pytest

from synba_index.runs.job import Job

SCORES = '[[2.0 * ("dull" in text) - 1, -0.5] for text in texts]'
# It flips on a text without "dull" only the first time that it sees the text.
FLAKY_BODY = """seen = model.__dict__.setdefault("seen", set())
    flips = ["part" in text and "dull" not in text and text not in seen for text in texts]
    seen.update(texts)
    return [[-2.0 if flip else 2.0, 0.0] for flip in flips]"""


@pytest.fixture
def command(keyword_model, reviews, flags):
    return "run", "--model", keyword_model, "--data", reviews, "--recipe=a2t", *flags


@pytest.fixture
def write_model(tmp_path):
    """Writes a model with the given function body, and returns its flag."""

    def write(body, labels=("negative", "positive")):
        source = f"def model(texts):\n    {body}\nmodel.labels = {labels!a}\n"
        (tmp_path / "model.py").write_text(source)
        return "--model=model.py:model"

    return write


def test_summary_and_gate(cli, command, tmp_path):
    assert "[dull]" in cli(*command, "--fail-under=0.05")
    assert "below --fail-under" in cli(*command, "--fail-under=0.5", code=1)
    assert "not a recipe" in cli(*command, "--recipe=nope", code=2)
    (path,) = (tmp_path / "synba-runs").iterdir()
    summary = json.loads((path / "summary.json").read_text())
    assert (summary["succeeded"], summary["failed"], summary["skipped"]) == (8, 1, 1)
    assert (summary["original_accuracy"], summary["accuracy_under_attack"]) == (0.9, 0.1)
    assert summary["attack_success_interval"] == pytest.approx([0.565, 0.980], abs=0.001)
    assert summary["avg_words_changed"] == pytest.approx(0.2)
    assert summary["attack_seconds"] == pytest.approx(sum(summary["seconds_by_stage"].values()))
    assert gc.get_freeze_count() == 0


def test_summary_notes_missing_labels(cli, command):
    assert "own predictions" in cli(*command, "--recipe=pwws", "--label-column=none")


def test_summary_notes_classes_that_limit_omits(cli, command):
    assert "lack 1 of the data's classes (positive)" in cli(*command, "--recipe=pwws", "--limit=3")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"assert not any('part 3' in text for text in texts); return {SCORES}", "incomplete"),
        ("return [[0.9, 0.1] for _ in texts]", "never changes"),
        (FLAKY_BODY, "did not repeat"),
    ],
)
def test_inconclusive_run_fails_gate(cli, command, write_model, tmp_path, body, expected):
    options = ("--recipe=pwws", "--label-map=negative=0,positive=1", "--out=out", "--fail-under=0")
    assert expected in cli(*command, write_model(body), *options, code=1)
    assert expected in json.loads((tmp_path / "out/summary.json").read_text())["problems"][0]
    assert "Inconclusive" in (tmp_path / "out/report.html").read_text()
    valid_model = write_model(f"return {SCORES}")
    assert expected in cli("evaluate", "out", valid_model, "--fail-under=0", code=1)


def test_run_without_editable_words_fails_gate(cli, command):
    options = ("--recipe=pwws", "--limit=2", "--protect=dull,story,part,0,1", "--fail-under=0.5")
    assert "Nothing was attacked" in cli(*command, *options, code=1)


def test_user_files_in_output_directory_are_not_read_or_replaced(cli, command, tmp_path):
    contents = {
        "evaluation.json": '{"accuracy_under_attack": 0.97}',
        "reviews.jsonl": '{"text": "mine"}\n',
        "results.csv": "mine",
        ".lock": "mine",
    }
    (out := tmp_path / "out").mkdir()
    for name, content in contents.items():
        (out / name).write_text(content)
    cli(*command, "--recipe=pwws", "--out=out", "--fail-under=0.9", code=1)
    cli("evaluate", "out", *command[1:3])
    assert "results.csv" in cli("export", "out", code=2)
    assert "reviews.jsonl" in cli("review", "out", keys="c", code=2)
    assert {name: (out / name).read_text() for name in contents} == contents


def test_export_names_file_with_exact_text(cli, command, tmp_path):
    (tmp_path / "rows.txt").write_text("- a dull story\n")
    cli(*command, "--recipe=pwws", "--data=rows.txt", "--out=out")
    assert "results.jsonl holds the exact text" in cli("export", "out")
    assert "'- a dull story" in (tmp_path / "out/results.csv").read_text()


def test_control_characters_never_reach_terminal(cli, command, write_model):
    model = write_model(f"return {SCORES}", ("bad\x1b]0;title\x07", "good\x9b2J"))
    command = (*command, model, "--recipe=pwws", "--limit=2", "--out=out")
    output = cli(*command, code=2)
    output += cli(*command, "--label-map=negative=0,positive=1")
    output += cli("review", "out", keys="q")
    assert output.count("title") >= 3 and not set(output) & set("\x1b\x07\x9b")


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (RuntimeError("bug"), 3),
        (EOFError(), 3),
        (BrokenPipeError(), 3),
        (SystemExit(0), 2),
        (SystemExit(1), 2),
        (click.ClickException("bad"), 2),
        (KeyboardInterrupt(), 130),
    ],
)
def test_only_failed_gate_exits_with_1(cli, command, monkeypatch, error, code):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(Job, "__init__", raise_error)
    assert "Traceback" not in cli(*command, code=code)


def test_output_escapes_characters_outside_stdout_encoding(keyword_model, tmp_path):
    (tmp_path / "rows.txt").write_text("A dull story 🎬\n", encoding="utf-8")
    arguments = ["run", f"--model={keyword_model}", "--data=rows.txt", "--recipe=pwws"]
    process = subprocess.run(
        [sys.executable, "-m", "synba_index", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert process.returncode == 0 and b"nanobind" not in process.stderr
    assert rb"\U0001f3ac" in process.stdout


@pytest.mark.parametrize("arguments", [["--help"], ["lookup", "dull"]])
def test_closed_pipe_exits_with_3(arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end) as stdout:
        process = subprocess.run([sys.executable, "-m", "synba_index", *arguments], stdout=stdout)
    assert process.returncode == 3


def test_run_reads_file_without_header(cli, command, tmp_path):
    (tmp_path / "rows").write_text("negative\tA dull story.\npositive\tA superb cast.\n")
    options = ("--data=rows", "--no-header", "--text-column=2", "--label-column=1", "--out=out")
    cli(*command, "--recipe=pwws", *options)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["rows"], summary["original_accuracy"]) == (2, 1)


def test_usage_error_shows_usage(cli):
    output = cli("run", code=2)
    assert "Usage:" in output and "Error: Give --model and --data" in output
