import errno
import json
from contextlib import contextmanager
from dataclasses import fields, replace

import pytest
import tiny

from synba_index import CandidateSource, SynbaError, attack, choose_recipe
from synba_index.runs.fingerprint import compute_fingerprint
from synba_index.runs.run_directory import RunDirectory
from synba_index.runs.settings import Settings

SEARCH = """
from synba_index import Search

class NoSearch(Search):
    def run(self, attempt):
        yield from ()

search = NoSearch()
"""


@pytest.fixture
def command(keyword_model, reviews):
    return "run", "--model", keyword_model, "--data", reviews, "--recipe=pwws", "--device=cpu"


def test_run_resumes_after_full_disk(cli, command, tmp_path, monkeypatch):
    cli(*command, "--out=expected")
    append_results = RunDirectory.append_results

    @contextmanager
    def append_until_full(directory):
        def append(result):
            if (directory.path / "results.jsonl").stat().st_size > 1500:
                raise OSError(errno.ENOSPC, "No space left on device")
            append_result(result)

        with append_results(directory) as append_result:
            yield append

    with monkeypatch.context() as patch:
        patch.setattr(RunDirectory, "append_results", append_until_full)
        assert "No space left" in cli(*command, "--out=out", code=3)
    results_path = tmp_path / "out/results.jsonl"
    with results_path.open("a") as file:
        file.write('{"id": 9, "status": "succ')
    cli(*command, "--out=out")
    assert results_path.read_text() == (tmp_path / "expected/results.jsonl").read_text()


def test_run_refuses_directory_of_other_job(cli, command, reviews, tmp_path):
    command = (*command, "--out=out")
    assert "Cannot load" in cli(*command, f"--mlm={tmp_path}", code=2)
    cli(*command)
    expected = (tmp_path / "out/results.jsonl").read_text()
    assert "seed" in cli(*command, "--seed=1", code=2)
    assert "recipe" in cli(*command, "--search=ranked", code=2)
    assert "label_map" in cli(*command, "--label-map=negative=1,positive=0", code=2)
    with RunDirectory(tmp_path / "out").lock():
        assert "Another run" in cli(*command, code=2)
    reviews.write_text(reviews.read_text().replace("story", "tale"))
    assert "data" in cli(*command, code=2)
    (tmp_path / "out/run.json").unlink()
    assert "did not write" in cli(*command, code=2)
    assert (tmp_path / "out/results.jsonl").read_text() == expected


def test_run_detects_changed_live_model(tmp_path):
    attack(tiny.model(seed=0), "dull", recipe="pwws", out=tmp_path)
    with pytest.raises(SynbaError, match=r"\(model\)"):
        attack(tiny.model(seed=1), "dull", recipe="pwws", out=tmp_path)


def test_run_detects_changed_search_file(cli, command, tmp_path):
    (tmp_path / "own.py").write_text(SEARCH)
    cli(*command, "--search=own.py:search", "--out=out")
    (tmp_path / "own.py").write_text(SEARCH + "limit = 3\n")
    assert "search_file" in cli(*command, "--search=own.py:search", "--out=out", code=2)


def test_run_detects_changed_dict_attribute(keyword_model, tmp_path):
    class Table(CandidateSource):
        def __init__(self, **table):
            self.table = table

        def words(self, context, word):
            return self.table.get(word, [])

    recipe = choose_recipe("pwws").replace(candidates=Table(dull=["drab"]))
    attack(keyword_model, "A dull story.", recipe=recipe, out=tmp_path)
    recipe.candidates.table["dull"] = ["boring"]
    with pytest.raises(SynbaError, match="recipe_config_digest"):
        attack(keyword_model, "A dull story.", recipe=recipe, out=tmp_path)


def test_fingerprint_covers_every_attack_setting(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    changes = {
        "recipe": "pwws", "search": "beam", "weights": [1, 1, 1], "generator": tmp_path,
        "target": 1, "query_budget": 5, "protect": ["acme"], "frozen_columns": ["none"], "seed": 1,
        "label_map": {"a": "b"}, "mlm": "m", "sentence_model": "s", "nli_model": "n",
        "language_model": "l",
    }  # fmt: skip
    assert set(changes) <= {field.name for field in fields(Settings)}
    default = compute_fingerprint(Settings())
    for name, value in changes.items():
        assert compute_fingerprint(Settings(**{name: value})) != default, name
    assert compute_fingerprint(Settings(workers=2, device="cpu")) == default

    settings = replace(Settings(), generator=tmp_path, mlm=str(tmp_path))
    before = compute_fingerprint(settings)
    (tmp_path / "config.json").write_text('{"retrained": true}')
    after = compute_fingerprint(settings)
    assert {key for key in before if before[key] != after[key]} == {
        "generator_digest",
        "mlm_digest",
    }


def test_resume_retries_only_rows_on_which_model_raised(tmp_path):
    failing, seen = {"two"}, []

    def model(texts):
        seen.extend(texts)
        if any(word in text for text in texts for word in failing):
            raise ConnectionError("service unavailable")
        return [[2.0 * ("dull" in text) - 1, -2.0] for text in texts]

    texts = [*(["A dull story."] * 40), "A dull film, part one.", "A dull film, part two.", ""]
    first = attack(model, texts, recipe="pwws", out=tmp_path, query_budget=5)
    assert (first.summary["complete"], first.summary["retryable"]) == (False, 1)
    assert "Inconclusive" in repr(first)
    failing.clear()
    seen.clear()
    second = attack(model, texts, recipe="pwws", out=tmp_path, query_budget=5)
    assert (second.summary["complete"], second.summary["errors"]) == (True, 1)
    assert any("two" in text for text in seen) and not any("one." in text for text in seen)
    lines = (tmp_path / "results.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == list(range(len(texts)))


@pytest.mark.parametrize(
    "options",
    [{"recipes": "pwws"}, {"label_map": "a=b"}, {"limit": "ten"}, {"limit": 0}, {"protect": [1]}],
)
def test_attack_rejects_invalid_option(keyword_model, options):
    with pytest.raises(SynbaError, match=next(iter(options))):
        attack(keyword_model, "A dull story.", **options)


def test_attack_reads_none_as_default(keyword_model):
    results = attack(keyword_model, "A dull story.", 0, recipe="pwws", label_map=None, seed=None)
    assert results[0].status == "succeeded"


def test_run_detects_changed_function_with_equal_probe_scores(tmp_path):
    def create_model(word):
        return lambda texts: [[3.0 * (word in text), 1.5] for text in texts]

    texts = ["A dull story.", "A dull film."]
    first = attack(create_model("dull"), texts, recipe="pwws", out=tmp_path)
    assert attack(create_model("dull"), texts, recipe="pwws", out=tmp_path) == first
    with pytest.raises(SynbaError, match=r"\(model\)"):
        attack(create_model("awful"), texts, recipe="pwws", out=tmp_path)


def test_gate_fails_for_nan_threshold(cli, command):
    assert "below --fail-under" in cli(*command, "--fail-under=nan", code=1)
