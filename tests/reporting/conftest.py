import shutil

import pytest

from synba_index import Result
from synba_index.reporting.records import RunMetadata
from synba_index.runs.outputs import write_run_outputs
from synba_index.runs.run_directory import RunDirectory
from synba_index.text.variant import Edit


@pytest.fixture(scope="session")
def create_finding():
    """A label-only finding that swaps each old word of `swaps` for its new one."""

    def create(row_id, text, swaps, label=0, prediction=1, **fields):
        edits, adversarial = [], text
        for old, new in swaps.items():
            edits.append(Edit(0, text.index(old), text.index(old) + len(old), old, new))
            adversarial = adversarial.replace(old, new, 1)
        return Result(
            row_id, "succeeded", text, adversarial, label=label, original_prediction=label,
            adversarial_prediction=prediction, edits=edits, ranks=[1] * len(edits),
            words=len(text.split()), queries=5, **fields,
        )  # fmt: skip

    return create


@pytest.fixture
def store_run(tmp_path):
    def store(results, classes=("refund", "other"), **fields):
        directory = RunDirectory(tmp_path / "run")
        metadata = RunMetadata(
            model="model", data="rows.csv", rows=len(results), classes=list(classes),
            labelled=True, device="cpu", versions={}, **fields,
        )  # fmt: skip
        directory.write_record(metadata)
        with directory.append_results() as append_result:
            for result in results:
                append_result(result)
        write_run_outputs(directory)
        return directory

    return store


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    paths = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (path := next(filter(None, paths), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def open_report(browser):
    """Each page has its own storage. None may raise, or request anything but its own file."""
    requests, errors = [], []

    def open_page(directory, **options):
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((directory.path / "report.html").as_uri())
        return page

    yield open_page
    assert errors == [] and all(url.endswith("/report.html") for url in requests)
    for context in browser.contexts:
        context.close()
