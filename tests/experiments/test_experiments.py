import json

import pytest
import tiny

from synba_index import Results, attack
from synba_index.engine.result import Result
from synba_index.experiments import quality
from synba_index.experiments.calibrate import compute_loss
from synba_index.experiments.compare import parse_entry
from synba_index.runs.settings import Settings
from synba_index.text.variant import Edit


@pytest.fixture
def run(keyword_model, reviews, auxiliary_models, tmp_path):
    attack(keyword_model, reviews, recipe="a2t", out=tmp_path / "run", **auxiliary_models)
    return tmp_path / "run"


def read_summary(path):
    return json.loads((path / "summary.json").read_text())


def create_finding(text, old, new, ranks=(1,)):
    start = text.index(old)
    return Result(
        0,
        "succeeded",
        text,
        text.replace(old, new),
        edits=[Edit(0, start, start + len(old), old, new)],
        ranks=list(ranks),
    )


def test_evaluate_adds_quality_to_summary_and_report(cli, run, flags, auxiliary_models, tmp_path):
    strict = tiny.save(tiny.nli("contradiction"), tmp_path / "nli")
    cli(
        "evaluate",
        run,
        *flags,
        f"--nli-model={strict}",
        f"--language-model={auxiliary_models['language_model']}",
    )
    metrics = read_summary(run)["quality"]
    assert metrics["contradiction_rate"] == metrics["sentence_contradiction_rate"] == 1
    assert metrics["passes_default_checks"] == 0
    assert 0 < metrics["sentence_similarity"] < 1 < metrics["adversarial_perplexity"]
    assert "Perplexity" in (run / "report.html").read_text()
    assert Results.load(run).summary["quality"] == metrics


def test_rank_metrics(tools):
    findings = [create_finding("dull film", "dull", "drab", ranks) for ranks in ([1, 3], [4])]
    metrics = quality.measure_quality(findings, tools, [quality.measure_ranks])
    assert [metrics[f"{name}_rank"] for name in ("min", "mean", "max", "std")] == [2.5, 3, 3.5, 0.5]
    assert metrics["reciprocal_rank"] == pytest.approx(((1 + 1 / 3) / 2 + 1 / 4) / 2)


def test_default_recipe_findings_pass_default_checks(victim, auxiliary_models, tools):
    findings = attack(victim, tiny.TEXTS, **auxiliary_models).findings
    antonym = create_finding("the film is dull", "dull", "lively")
    passes = quality.measure_default_checks([*findings, antonym], tools)["passes_default_checks"]
    assert findings and passes == [True] * len(findings) + [False]


def test_replay_on_another_model(cli, run, keyword_model, tmp_path):
    (tmp_path / "robust.py").write_text(
        "def model(texts): return [[0.0, 2.0 * ('story' in t) - 1] for t in texts]\n"
        "model.labels = ['Positive', 'Negative']"
    )
    cli("evaluate", run, "--model=robust.py:model", "--fail-under=0.9")
    cli("evaluate", run, "--model", keyword_model, "--fail-under=0.9", code=1)
    rates = [replay["transfer_rate"] for replay in read_summary(run)["transfer"].values()]
    assert rates == [0, 1]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ("[0.9, 0.1]", "never changes"),
        ("[2 if 'part' not in text or 'dull' in text else next(signs), -1]", "did not repeat"),
    ],
)
def test_replay_on_degenerate_model_fails_gate(cli, run, tmp_path, scores, expected):
    (tmp_path / "other.py").write_text(
        "import itertools\nsigns = itertools.cycle([2, -2])\n"
        f"def model(texts): return [{scores} for text in texts]\n"
        "model.labels = ['negative', 'positive']"
    )
    assert expected in cli("evaluate", run, "--model=other.py:model", "--fail-under=0", code=1)
    assert expected in (run / "report.html").read_text()


def test_compare_entry_accepts_search_file():
    settings = parse_entry("synba@own.py:search@1,2,3", Settings())
    assert (settings.search, settings.weights) == ("own.py:search", [1, 2, 3])


@pytest.mark.parametrize(
    ("command", "name"),
    [("compare", "comparison.txt"), ("compare", "comparison.json"), ("calibrate", "weights.json")],
)
def test_user_file_is_not_replaced(cli, keyword_model, reviews, flags, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    options = ("--model", keyword_model, "--data", reviews, "--recipe=synba-2022", *flags)
    assert name in cli(command, *options, "--out=.", code=2)
    assert (tmp_path / name).read_text() == "mine"


def test_compare_with_search_and_weight_modifiers(
    cli, keyword_model, reviews, flags, auxiliary_models, tmp_path
):
    entries = ["a2t", "synba-2022@ranked", "synba-2022@0,0.1,0.6"]
    output = cli(
        "compare", "--model", keyword_model, "--data", reviews, "--out=out", *flags,
        f"--language-model={auxiliary_models['language_model']}",
        *(f"--recipe={entry}" for entry in entries),
    )  # fmt: skip
    summaries = json.loads((tmp_path / "out/comparison.json").read_text())
    assert list(summaries) == entries and summaries[entries[2]]["settings"]["weights"] == [
        0,
        0.1,
        0.6,
    ]
    assert "survives" in output and "Importance" in (tmp_path / "out/comparison.html").read_text()


def test_loss_matches_thesis():
    assert compute_loss(0.915, 0.501, 431 / 489) == pytest.approx(-0.41507, abs=1e-4)


def test_calibration_resumes_and_run_reads_its_weights(
    cli, keyword_model, reviews, flags, tmp_path
):
    common = (
        "--model",
        keyword_model,
        "--data",
        reviews,
        "--recipe=synba-2022",
        "--limit=2",
        *flags,
    )
    for out, trials in (("uninterrupted", 4), ("resumed", 2), ("resumed", 4)):
        cli("calibrate", *common, f"--out={out}", f"--trials={trials}")
    uninterrupted, resumed = (
        json.loads((tmp_path / out / "calibration.json").read_text())["trials"]
        for out in ("uninterrupted", "resumed")
    )
    assert uninterrupted == resumed and all(
        sum(t["weights"]) == pytest.approx(1, abs=1e-5) for t in uninterrupted
    )
    cli("run", *common, "--weights=uninterrupted", "--out=run")
    assert (
        read_summary(tmp_path / "run")["settings"]["weights"]
        == min(uninterrupted, key=lambda t: t["loss"])["weights"]
    )


def test_review_hides_recipe_saves_marks_and_computes_agreement(cli, run):
    shown = cli("review", run, "--reviewer=ann", "--sample=4", keys="ibcxcq")
    assert "a2t" not in shown.split(str(run))[0]
    assert read_summary(run)["review"]["consistent"] == 2
    assert "1 of 2" in cli("review", run, "--reviewer=ann", "--sample=4", keys="cc")
    cli("review", run, "--reviewer=bob", "--sample=4", keys="ccci")
    review = read_summary(run)["review"]
    assert (review["consistent"], review["inconsistent"], review["agreement"]) == (7, 1, 0.75)
    assert review["kappa"] == pytest.approx((0.75 - 50 / 64) / (1 - 50 / 64))


def test_lookup_shows_three_scores(cli, auxiliary_models):
    assert "boring" in cli("lookup", "dull")
    output = cli(
        "lookup",
        "dull",
        "The film is dull.",
        "--recipe=synba-2022",
        f"--mlm={auxiliary_models['mlm']}",
    )
    word, _, _trust, score, *parts = output.splitlines()[2].split()
    assert word == "dull"
    assert float(score) == pytest.approx(
        sum(w * float(p) for w, p in zip((0.284, 0.107, 0.609), parts, strict=True)), abs=0.003
    )
