"""Start-up times, look-up rates, each interface's latency, and memory against the row count."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import click

from synba_index import CandidateIndex, defaults

CHEAP_VICTIM = "def model(texts):\n    return [[2.0 * ('dull' in text), 1.0] for text in texts]\n"


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def run_python(*arguments: object) -> tuple[float, float]:
    """A fresh process's seconds and peak megabytes."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{arguments} failed")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def measure_first_result(output_directory: Path) -> float:
    start_time, results = time.perf_counter(), output_directory / "results.jsonl"
    process = subprocess.Popen(
        [sys.executable, "-m", "synba_index", "run", "--demo", "--out", output_directory],
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None and not (results.exists() and results.stat().st_size):
        time.sleep(0.02)
    process.kill()
    return time.perf_counter() - start_time


@click.command()
@click.option("--data", type=Path, required=True, help="JSON Lines with short texts.")
def main(data: Path) -> None:
    look_up = "from synba_index import CandidateIndex; CandidateIndex.load().neighbours('dull')"
    for name, arguments in (
        ("first look-up", ["-c", look_up]),
        ("--help", ["-m", "synba_index", "run", "--help"]),
    ):
        print(f"{name}: {median(run_python(*arguments)[0] for _ in range(5)):.2f} s")
    index = CandidateIndex.load()
    words = index.vocabulary * 2
    for name, function in {
        "neighbours": lambda: all(map(index.neighbours, words)),
        "similarity": lambda: list(map(index.similarity, words, reversed(words), strict=False)),
        "relations": lambda: all(map(index.relations, words)),
        "neighbours_batch": lambda: index.neighbours_batch(words),
        "similarity_batch": lambda: index.similarity_batch(words, words[::-1]),
    }.items():
        print(f"{name}: {len(words) / measure_seconds(function):,.0f} a second")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        print(f"start to first result: {measure_first_result(directory / 'demo'):.1f} s")
        (directory / "cheap.py").write_text(CHEAP_VICTIM)
        for count in (1_000, 100_000):
            rows = (
                f"Part {n} is dull.,0\n" if n % 10 == 0 else f"It is {n}.,1\n" for n in range(count)
            )
            (directory / "rows.csv").write_text("text,label\n" + "".join(rows))
            seconds, peak_megabytes = run_python(
                "-m", "synba_index", "run", f"--model={directory}/cheap.py:model",
                "--recipe=synba-offline", f"--data={directory}/rows.csv",
                f"--out={directory}/{count}",
            )  # fmt: skip
            print(f"{count:,} rows: {seconds:.1f} s, {peak_megabytes:.0f} MB")
        for command in (
            ["export", directory / "100000"],
            ["evaluate", directory / "100000", f"--model={directory}/cheap.py:model"],
            ["lookup", "dull", "The plot is dull."],
        ):
            print(f"synba {command[0]}: {run_python('-m', 'synba_index', *command)[0]:.1f} s")
        for flags in ([], ["--full-precision"]):
            seconds, _ = run_python(
                "-m", "synba_index", "run", f"--model={defaults.DEMO_MODEL}", f"--data={data}",
                "--limit=2", "--label-map=0=0,1=1", f"--out={directory}/small{len(flags)}", *flags,
            )  # fmt: skip
            print(f"synba run on 2 rows {flags}: {seconds:.1f} s")
    time_library([json.loads(line)["text"] for line in data.read_bytes().splitlines()])


def time_library(texts: list[str]) -> None:
    """Each measurement has its own texts, so that no cache serves it."""
    from transformers import pipeline

    from synba_index import CandidateScorer, attack

    remaining, scorer = iter(texts), CandidateScorer()
    classifier = pipeline("text-classification", defaults.DEMO_MODEL)

    def classify(batch: list[str]) -> list[list[float]]:
        return [[sum(map(ord, text)) % 100 / 100, 2.0] for text in batch]

    classify.output = "logits"
    for name, function, size, repeat_count in (
        ("attack, named model", partial(attack, defaults.DEMO_MODEL), 1, 21),
        ("attack, live pipeline", partial(attack, classifier), 1, 11),
        ("attack, cheap function", partial(attack, classify), 50, 1),
        ("attack, alzantot", partial(attack, defaults.DEMO_MODEL, recipe="alzantot"), 3, 1),
        ("CandidateScorer", scorer.score, 1, 11),
        ("CandidateScorer", scorer.score, 20, 1),
    ):
        batches = [list(islice(remaining, size)) for _ in range(repeat_count)]
        seconds = median(measure_seconds(partial(function, batch)) for batch in batches)
        print(f"{name}, {size} at a time: {seconds / size:.2f} s a text")


if __name__ == "__main__":
    main()
