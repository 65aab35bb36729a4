"""The report in a real browser."""

import pytest

from synba_index.reporting import html
from synba_index.runs.marks import read_unrejected_findings
from synba_index.runs.outputs import write_run_outputs
from synba_index.runs.reviews import save_mark

MARKUP = "</script><img src=x onerror=\"document.title='changed'\"> <!-- a refund"


@pytest.fixture
def directory(store_run, create_finding):
    refund = {"refund": "reimbursement"}
    return store_run(
        [
            create_finding(0, "Refund it, I need a refund", refund, trust=0.71),
            create_finding(1, "My card is lost", {"lost": "missing"}, 1, 0, trust=0.96),
            create_finding(2, "A quick refund", {"quick": "fast"} | refund, trust=0.75),
            create_finding(3, MARKUP, refund, trust=0.85),
        ],
        usage={"queries": 20, "requests": 1234},
    )


def get_row_notes(page):
    return page.locator("article .notes").all_inner_texts()


def test_report_answers_questions_in_order(open_report, directory):
    page = open_report(directory)
    questions = page.locator(".question").all_inner_texts()
    assert [question.split()[1] for question in questions] == ["fragile", "breaks", "should"]
    assert "1,234 requests" in page.inner_text(".tiles")
    assert page.locator("h4").all_inner_texts() == [
        "lost → missing 1 row",
        "refund → reimbursement 3 rows",
    ]
    page.click("text=Show 1 more")
    assert get_row_notes(page) == [
        "Row 1 · trust 96%", "Row 3 · trust 85%", "Row 2 · trust 75%", "Row 0 · trust 71%",
    ]  # fmt: skip
    assert page.locator("article .content .muted").first.inner_text() == "other → refund"
    assert MARKUP[:50] in page.locator("article").nth(1).inner_text()
    assert "changed" not in page.title() and not page.locator("img").count()


def test_filters_select_findings(open_report, directory):
    page = open_report(directory)
    for selector, value, count in (
        ("#swaps", "1", 3), ("#trust", "0.8", 2), ("#class", "1", 1), ("#prediction", "1", 3),
    ):  # fmt: skip
        page.select_option(selector, value)
        assert page.inner_text("#count").startswith(f"{count} of 4")
        page.click("#reset")
    page.select_option("#order", "size")
    assert page.locator("h4").first.inner_text().startswith("refund")
    page.fill("#search", "FAST reimb")
    assert get_row_notes(page) == ["Row 2 · trust 75%"]
    page.click("#confusions >> text=other → refund")
    assert get_row_notes(page) == ["Row 1 · trust 96%"]


def test_marks_survive_reload_and_apply_from_saved_file(open_report, directory):
    page = open_report(directory)
    page.get_by_role("button", name="Reject all").click()
    page.get_by_label("Accept row 3").click()
    page.reload()
    assert "1 accepted, 2 rejected. Not saved" in page.inner_text("#marks")
    with page.expect_download() as download:
        page.click("#save")
    assert "Not saved" not in page.inner_text("#marks")
    download.value.save_as(directory.path / download.value.suggested_filename)
    assert [finding.id for finding in read_unrejected_findings(directory)] == [1, 3]

    save_mark(directory, "ann", 1, "inconsistent")
    write_run_outputs(directory)
    other_page = open_report(directory)
    other_page.select_option("#status", "rejected")
    assert other_page.inner_text("#count").startswith("3 of 4")
    assert other_page.get_by_label("Accept row 1").is_disabled()
    other_page.get_by_label("Reject row 0").click()
    with other_page.expect_download() as download:
        other_page.click("#save")
    download.value.save_as(directory.path / "renamed (1).json")
    assert [finding.id for finding in read_unrejected_findings(directory)] == [0, 3]


@pytest.mark.parametrize("width", [400, 1100])
def test_many_long_class_names_do_not_overflow(open_report, store_run, create_finding, width):
    classes = [f"{'very_long_class_name_' * 4}{n}" for n in range(150)]
    findings = [
        create_finding(n, f"{'x' * 200} fee", {"fee": f"charge{n % 50}"}, n % 150, (n + 1) % 150)
        for n in range(600)
    ]
    page = open_report(store_run(findings, classes), viewport={"width": width, "height": 800})
    page.click("#metrics summary")
    assert (
        page.locator("#classes button").count() == page.locator("#confusions button").count() == 6
    )
    assert page.evaluate(
        "[...document.querySelectorAll('html, section')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    assert page.locator(".group").count() == 8
    page.click("#more")
    assert page.locator(".group").count() == 28


def test_large_report_omits_distant_text(open_report, store_run, create_finding, monkeypatch):
    monkeypatch.setattr(html, "_MAX_TEXT_LENGTH", 100)
    page = open_report(store_run([create_finding(0, "word " * 200 + "fee", {"fee": "charge"})]))
    text = page.inner_text("article .text")
    assert "[...]" in text and text.endswith("word feecharge") and len(text) < 100


def test_multi_label_finding_shows_label_sets(open_report, store_run, create_finding):
    finding = create_finding(
        0, "a fee", {"fee": "charge"}, label_set=[0, 1], original_label_set=[0, 1],
        adversarial_label_set=[], prediction=2,
    )  # fmt: skip
    page = open_report(store_run([finding], ["anger", "fear", "(no label)"]))
    page.click("#confusions button")
    assert page.inner_text("article .content .muted") == "anger + fear → (no label)"
