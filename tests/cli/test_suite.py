import json
from xml.etree import ElementTree

import pytest

from synba_index import Results
from synba_index.reporting.marks import compute_finding_key, compute_run_id
from synba_index.runs.suite import read_suite


@pytest.fixture
def run(run_attack, write_keyword_model, tmp_path):
    run_attack(write_keyword_model("fragile", "dull"), "--out=run")
    return tmp_path / "run"


@pytest.fixture
def write_suite(tmp_path):
    def write(*cases):
        lines = (json.dumps({"label": "negative"} | case) + "\n" for case in cases)
        (tmp_path / "suite.jsonl").write_text("".join(lines))
        return "suite.jsonl"

    return write


def write_marks(run, keys, run_id=None):
    marks = {key: {"mark": "rejected", "time": 1} for key in keys}
    run_id = run_id or compute_run_id(Results.load(run).summary["settings"])
    content = {"synba_marks_version": 1, "run": run_id, "marks": marks}
    (run / "marks.json").write_text(json.dumps(content))


def test_export_appends_without_duplicates_and_keeps_user_bytes(cli, run, tmp_path):
    finding = Results.load(run).findings[2]
    own_lines = (
        b'\xef\xbb\xbf{ "label":0, "text":"caf\xc3\xa9\xe2\x80\xa8", "note": 1.50}\r\n\r\n'
        + json.dumps({"text": finding.adversarial, "label": "positive"}).encode()
    )
    (path := tmp_path / "suite.jsonl").write_bytes(own_lines)
    assert "Added 7 cases" in cli("export", run, "--suite", path)
    content = path.read_bytes()
    assert "Added 0 cases" in cli("export", run, "--suite", path)
    assert path.read_bytes() == content and content.startswith(own_lines)
    case = read_suite(path)[2]
    assert (case.number, case.label, case.original) == (4, "negative", ("A dull story, part 0.",))


def test_export_and_replay_omit_rejected_findings(cli, run):
    cli("export", run, "--suite=early.jsonl")
    findings = Results.load(run).findings
    cli("review", run, "--sample=3", keys="icu")
    rejected_id = json.loads((run / "reviews.jsonl").read_text().splitlines()[0])["id"]
    first, second = [finding for finding in findings if finding.id != rejected_id][:2]
    write_marks(run, [compute_finding_key(first), f"{second.id}-stale"])
    (run / "synba-marks-mine.json").write_text('{"marks": "a file of the user"}')
    assert "Added 6 cases" in cli("export", run, "--suite=suite.jsonl")
    assert "0 of 6 cases passed" in cli("evaluate", run, "--model=fragile.py:model")
    lines = ", ".join(map(str, sorted([rejected_id + 1, first.id + 1])))
    assert f"delete these lines: {lines}." in cli("export", run, "--suite=early.jsonl")


def test_marks_of_another_run_are_refused(cli, run, tmp_path):
    write_marks(run, [], run_id="other")
    assert "another run" in cli("export", run, "--suite=suite.jsonl", code=2)
    assert not (tmp_path / "suite.jsonl").exists()


@pytest.mark.parametrize(
    "line",
    [b"text,label", b"[1]", b'{"text": "a"}', b'{"text": " ", "label": "a"}', b'"\xff"',
     b'{"text": ["a", "b"], "label": "a", "original": "a"}'],
)  # fmt: skip
def test_invalid_line_is_named_and_file_is_unchanged(cli, run, tmp_path, line):
    content = b'{"text": "a", "label": "negative"}\n' + line
    (tmp_path / "suite.jsonl").write_bytes(content)
    assert "line 2" in cli("export", run, "--suite=suite.jsonl", code=2)
    assert (tmp_path / "suite.jsonl").read_bytes() == content


def test_replay_names_failures_and_writes_junit(cli, write_suite, write_keyword_model, tmp_path):
    special_text = 'drab <&"]]> \x00\x1b[2J \ud800\uffff\n'
    suite = write_suite(
        {"text": "so dull"},
        {"text": special_text, "original": "dull"},
        {"text": "tedious", "original": "boring"},
        {"text": "superb", "label": "POSITIVE"},
    )
    command = ("evaluate", suite, write_keyword_model("m", "dull", reverse_classes=True))
    output = cli(*command, "--junit=junit.xml", code=1)
    assert "Failed (1)\nLine 2: expected negative, got positive" in output and "\x1b" not in output
    assert "already wrong (1)\nLine 3" in output
    junit = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [junit.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4101")
    assert [[child.tag for child in case] for case in junit] == [[], ["failure"], ["skipped"], []]
    assert r'<&"]]> \u0000\u001b[2J \ud800\uffff' in junit[1][0].text
    cli(*command, "--fail-under=0.66", "--junit=junit.xml")
    cli(*command, "--fail-under=0.67", code=1)
    assert "not a JUnit report" in cli(*command, f"--junit={suite}", code=2)


def test_model_that_is_wrong_on_most_originals_fails(cli, write_suite, write_keyword_model):
    wrong_case, model = {"text": "drab", "original": "dull"}, write_keyword_model("m", "awful")
    cli("evaluate", write_suite({"text": "awful"}, wrong_case), model)
    suite = write_suite({"text": "awful"}, wrong_case, wrong_case)
    assert "originals of 2 of 3" in cli("evaluate", suite, model, code=1)


def test_model_exception_is_junit_error(cli, write_suite, keyword_model, tmp_path):
    suite = write_suite(*[{"text": f"dull {n}"} for n in range(32)], {"text": "explode"})
    flags = ("--model", keyword_model, "--junit=junit.xml", "--fail-under=0")
    assert "raised on 1 of 33" in cli("evaluate", suite, *flags, code=1)
    assert "RuntimeError" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").get(
        "message"
    )


def test_unknown_label_needs_label_map(cli, write_suite, write_keyword_model):
    suite = write_suite({"text": "dull", "label": "bad"}, {"text": "fine", "label": "LABEL_1"})
    model = write_keyword_model("m", "dull")
    assert "--label-map" in cli("evaluate", suite, model, code=2)
    assert "2 of 2 cases passed" in cli("evaluate", suite, model, "--label-map=bad=negative")


def test_empty_suite_and_missing_model_are_usage_errors(cli, write_suite):
    assert "needs --model" in cli("evaluate", write_suite(), code=2)
    assert "no cases" in cli("evaluate", write_suite(), "--model=any", code=2)


def test_unmapped_answer_is_not_a_failure_or_a_pass(cli, write_suite, tmp_path):
    (tmp_path / "labels.py").write_text(
        "def model(texts):\n"
        "    answers = {'dull': 'Negative.', 'drab': 'I cannot say'}\n"
        "    return [answers.get(text, 'positive') for text in texts]\n"
    )
    suite = write_suite({"text": "dull"}, {"text": "drab", "original": "dull"})
    flags = ("--model=labels.py:model", "--classes=negative,positive")
    assert "1 of 2 cases passed, 1 with no class" in cli("evaluate", suite, *flags, code=1)
