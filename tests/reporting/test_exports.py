import csv

import pytest

from synba_index import Results


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("prefix", ["=", "+", "-", "@", " =", "\t", "\r", "＝"])
@pytest.mark.parametrize(("textattack", "column"), [(False, "original"), (True, "original_text")])
def test_csv_export_escapes_formulas(
    store_run, create_finding, tmp_path, prefix, textattack, column
):
    texts = [f"{prefix}SUM(A1) fee", "SUM(A1) = fee"]
    findings = [create_finding(n, text, {"fee": "charge"}) for n, text in enumerate(texts)]
    Results.load(store_run(findings).path).to_csv(tmp_path / "out.csv", textattack=textattack)
    escaped, unchanged = (row[column] for row in read_csv(tmp_path / "out.csv"))
    assert escaped.startswith(f"'{prefix}SUM") and unchanged.startswith("SUM")


def test_csv_export_carries_trust_marks_and_label_sets(cli, store_run, create_finding):
    finding = create_finding(
        0, "a fee", {"fee": "charge"}, trust=0.83, label_set=[0], original_label_set=[0],
        adversarial_label_set=[0, 1],
    )  # fmt: skip
    path = store_run([finding]).path
    assert "labelled refund" in cli("review", path, keys="i")
    cli("export", path)
    cli("export", path, "--textattack")
    (row,), (logged_row,) = read_csv(path / "results.csv"), read_csv(path / "textattack.csv")
    assert (row["trust"], row["mark"], row["adversarial_label_set"]) == (
        "0.83",
        "rejected",
        "[0, 1]",
    )
    assert (logged_row["original_score"], logged_row["perturbed_output"]) == ("", "[0, 1]")


def test_notebook_html_is_sorted_and_escaped(store_run, create_finding):
    findings = [
        create_finding(0, "a fee", {"fee": "charge"}, trust=0.7),
        create_finding(1, "<img src=x> fee", {"fee": "cost"}, trust=0.9),
    ]
    results = Results.load(store_run(findings, ["<img>", "other"]).path)
    html = results._repr_html_()
    assert html.index("(trust 90%)") < html.index("(trust 70%)")
    assert "<img" not in html + results[1]._repr_html_() and ">fee</del>" in html
