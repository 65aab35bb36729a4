"""The size and loading time of the report of a synthetic run."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median

import click
from playwright.sync_api import sync_playwright

from synba_index import Result, Results
from synba_index.reporting.records import RunMetadata
from synba_index.text.variant import Edit

CLASSES = [f"customer_asks_about_a_pending_international_transfer_fee_{n}" for n in range(150)]
WORDS = "my card was charged twice for the refund and I need to know when it will arrive".split()
LOAD_COUNT = 3


def generate_results(row_count: int, word_count: int, finding_rate: float) -> Iterator[Result]:
    random = Random(0)
    for row_id in range(row_count):
        old, new = random.choice(WORDS), f"synonym{random.randrange(300)}"
        prefix, suffix = (" ".join(random.choices(WORDS, k=word_count // 2)) for _ in range(2))
        label, prediction = random.sample(range(len(CLASSES)), 2)
        if random.random() >= finding_rate:
            yield Result(row_id, "failed", prefix, label=label, original_prediction=label)
            continue
        yield Result(
            row_id, "succeeded", f"{prefix} {old} {suffix}", f"{prefix} {new} {suffix}",
            label=label, original_prediction=label, original_confidence=0.9312,
            adversarial_prediction=prediction, adversarial_confidence=0.5417,
            edits=[Edit(0, len(prefix) + 1, len(prefix) + 1 + len(old), old, new)], ranks=[1],
            words=word_count, queries=20, trust=round(random.uniform(0.6, 0.99), 4),
        )  # fmt: skip


@click.command(help=__doc__)
@click.option("--rows", default=100_000)
@click.option("--words", default=20, help="Per row.")
@click.option("--finding-rate", default=1.0, help="The fraction of rows that are findings.")
def measure_report(rows: int, words: int, finding_rate: float) -> None:
    metadata = RunMetadata(
        model="synthetic", data="synthetic", rows=rows, classes=CLASSES, labelled=True,
        device="cpu", versions={},
    )  # fmt: skip
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        path = Path(directory) / "report.html"
        Results(generate_results(rows, words, finding_rate), metadata).to_html(path)
        browser, seconds = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for _ in range(LOAD_COUNT):
            with browser.new_page() as page:
                start_time = time.perf_counter()
                page.goto(path.as_uri())
                page.locator("article").first.wait_for()
                seconds.append(time.perf_counter() - start_time)
        megabytes = path.stat().st_size / 1e6
    click.echo(
        f"{rows:,} rows, {megabytes:.0f} MB: a finding is visible after {median(seconds):.2f} s"
    )


if __name__ == "__main__":
    measure_report()
