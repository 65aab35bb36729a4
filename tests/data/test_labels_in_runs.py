import json

from synba_index import attack


def test_unlabelled_row_is_excluded_from_metrics(keyword_model, auxiliary_models):
    results = attack(
        keyword_model, ["superb", "what", "dull"], [1, -1, 0], recipe="a2t", **auxiliary_models
    )
    assert (results[1].status, results[1].reason) == ("error", "unlabelled")
    assert results.summary["original_accuracy"] == 1


def test_proposed_label_map_resolves_permuted_labels(cli, keyword_model, flags, tmp_path):
    rows = [{"text": "dull", "label": 1}, {"text": "superb", "label": 0}] * 6
    (tmp_path / "a.json").write_text(json.dumps(rows))
    command = ("run", "--model", keyword_model, "--data=a.json", "--recipe=a2t", *flags)
    assert "12 with --label-map=0=positive,1=negative" in cli(*command, code=2)
    assert "100.0%" in cli(*command, "--label-map=0=positive,1=negative")
    assert "no better than chance" in cli(*command, "--label-map=0=negative,1=positive")
