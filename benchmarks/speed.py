"""Rows a second, query units, host time and memory, beside TextAttack. See docs/speed.md."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import click

from synba_index import defaults
from synba_index.reporting.tables import TextTable, render_tables

PEER_RECIPES = ("a2t", "textfooler", "pwws")
COLUMNS = {
    "attacked": "{:d}", "success": "{:.1%}", "queries": "{:.1f}", "rows/s": "{:.2f}",
    "units": "{:.1f}", "host_ms": "{:.1f}", "model_ms": "{:.1f}", "peak_mb": "{:.0f}",
}  # fmt: skip


def measure_query_unit(model: str, data: Path, limit: int) -> float:
    """Seconds a text for the plain float32 victim: sorted by length, tokenizing excluded."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    victim = AutoModelForSequenceClassification.from_pretrained(model, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(model)
    texts = [json.loads(line)["text"] for line in data.read_bytes().splitlines()[:limit]]
    texts.sort(key=lambda text: len(tokenizer.tokenize(text)))
    size = 2 if sum(map(len, texts)) > 500 * len(texts) else 16
    batches = [
        tokenizer(texts[start : start + size], padding=True, truncation=True, return_tensors="pt")
        for start in range(0, len(texts), size)
    ]
    durations = []
    with torch.no_grad():
        for _ in range(3):
            start_time = time.perf_counter()
            for batch in batches:
                victim(**batch)
            durations.append(time.perf_counter() - start_time)
    return min(durations) / len(texts)


def run_script(python: str, name: str, *arguments: object, source: Path | None = None) -> dict:
    """With `source`, the script imports SynBA from that checkout."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [python, Path(__file__).with_name(name), *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment)
    return json.loads(output.stdout.splitlines()[-1])


@click.command()
@click.option("--data", type=Path, required=True, help="JSON Lines with text and label.")
@click.option("--model", default=defaults.DEMO_MODEL)
@click.option(
    "--recipe", "recipes", multiple=True, default=("synba", "synba-2022", "a2t", "textfooler")
)
@click.option("--limit", default=100)
@click.option("--baseline", type=Path, help="A checkout of an earlier release, to run as well.")
@click.option("--full-precision", is_flag=True, help="Also run with --full-precision.")
@click.option(
    "--textattack", metavar="PYTHON", help="The Python of an environment with TextAttack."
)
def main(
    data: Path,
    model: str,
    recipes: tuple[str, ...],
    limit: int,
    baseline: Path | None,
    full_precision: bool,
    textattack: str | None,
) -> None:
    unit, runs = measure_query_unit(model, data, limit), {}
    for recipe in recipes:
        arguments = ("--model", model, "--data", data, "--recipe", recipe, "--limit", limit)
        command = (sys.executable, "throughput.py", "--device=cpu", *arguments)
        runs[recipe] = run_script(*command)
        if full_precision:
            runs[f"{recipe}, full precision"] = run_script(*command, "--full-precision")
        if baseline:
            runs[f"{recipe}, baseline"] = run_script(*command, source=baseline)
        if textattack and recipe in PEER_RECIPES:
            runs[f"{recipe}, TextAttack"] = run_script(textattack, "textattack_peer.py", *arguments)
    for run in runs.values():
        run["rows/s"] = run["attacked"] / run["seconds"]
        run["units"] = 1 / run["rows/s"] / unit
    rows = [
        [name, *(cell.format(run[key]) if key in run else "" for key, cell in COLUMNS.items())]
        for name, run in runs.items()
    ]
    title = f"One query unit is {1000 * unit:.1f} ms"
    print(render_tables([TextTable(title, ["", *COLUMNS], rows)]))


if __name__ == "__main__":
    main()
