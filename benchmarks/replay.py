"""Time the default recipe on a machine that lacks the real weights.

`record` attacks with the real models and stores their outputs, configurations and tokenizers.
`replay` runs models of those shapes with random weights, then gives the search the recorded
outputs, so that it takes its real path. The recording is a pickle: replay only your own.
"""

import gc
import json
import pickle
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import click
import transformers

from synba_index import defaults
from synba_index.candidates.span_scorer import SpanRequest, get_span_scorer
from synba_index.runs.job import Job
from synba_index.runs.settings import Settings

MODEL_HEADS = {
    defaults.DEMO_MODEL: "SequenceClassification",
    defaults.MLM: "MaskedLM",
    defaults.VERIFIER_MODEL: "SequenceClassification",
}


def get_key(item: Any) -> Any:
    """A swap group is compared by identity, which another process cannot repeat."""
    if isinstance(item, SpanRequest):
        return item._replace(
            group=(item.group.phrase, *item.group.replacements, round(sum(item.group.thesaurus), 4))
        )
    return item


def intercept_models(job: Job, handle: Callable[[str, list, list], list]) -> None:
    """Pass every model call through `handle(table name, keys, outputs)`."""

    def call(table: str, function: Any, items: Any) -> Any:
        return handle(table, list(map(get_key, items)), function(items))

    victim, tools = job.engine.victim, job.engine.tools
    scorer = get_span_scorer(tools.mlm, job.engine.recipe.candidates.weights)
    scorer.score_spans = scorer.compute_scores  # no cache, since the rows repeat
    for owner, method, table in (
        (victim, "predict", "predictions"),
        (victim, "predict_approximate", "predictions"),
        (victim, "verify", "predictions"),
        (victim, "compute_saliency", "saliency"),
        (scorer, "score_spans", "spans"),
        (tools.verifier, "compare", "verifier"),
    ):
        setattr(owner, method, partial(call, table, getattr(owner, method)))


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--data", type=Path, required=True)
@click.option("--limit", type=int, required=True)
@click.option("--out", type=Path, required=True)
def record(data: Path, limit: int, out: Path) -> None:
    job = Job(defaults.DEMO_MODEL, data, Settings(limit=limit, device="cpu"))
    tables: dict[str, dict[Any, Any]] = defaultdict(dict)

    def store_outputs(table: str, keys: list, outputs: list) -> list:
        tables[table].update(zip(keys, outputs, strict=True))
        return outputs

    intercept_models(job, store_outputs)
    print(Counter(result.status for result in job.iterate_results()))
    for name in MODEL_HEADS:
        transformers.AutoConfig.from_pretrained(name).save_pretrained(out / name)
        transformers.AutoTokenizer.from_pretrained(name).save_pretrained(out / name)
    rows = [{"text": row.fields[0], "label": row.label} for row in job.dataset.iter_rows()]
    (out / "outputs.pickle").write_bytes(pickle.dumps((rows, job.settings.corpus, tables)))


@main.command()
@click.argument("recording", type=Path)
@click.option("--rows", "row_count", type=int, required=True, help="The recorded rows, repeated.")
@click.option("--device", default="cuda")
def replay(recording: Path, row_count: int, device: str) -> None:
    rows, corpus, tables = pickle.loads((recording / "outputs.pickle").read_bytes())
    counts: Counter[str] = Counter()

    def substitute_outputs(table: str, keys: list, outputs: list) -> list:
        counts.update({table: 1, "not recorded": sum(key not in tables[table] for key in keys)})
        return list(map(tables[table].get, keys, outputs, strict=True))

    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(recording, directory, dirs_exist_ok=True)
        # A local directory with a default model's name takes precedence over the hub.
        with chdir(directory):
            for name, head in MODEL_HEADS.items():
                config = transformers.AutoConfig.from_pretrained(name)
                getattr(transformers, f"AutoModelFor{head}").from_config(config).save_pretrained(
                    name
                )
            settings = Settings(device=device, label_map={0: 0, 1: 1}, corpus=corpus)
            job = Job(defaults.DEMO_MODEL, list(islice(cycle(rows), row_count)), settings)
            intercept_models(job, substitute_outputs)
            gc.freeze()  # as synba-run does
            start_time = time.perf_counter()
            # In this process, since workers would not get the recorded outputs.
            statuses = Counter(result.status for result in job.engine.run(job.dataset.iter_rows()))
            seconds = time.perf_counter() - start_time
            gc.unfreeze()
    metrics = {"rows_per_second": row_count / seconds, "seconds_by_stage": job.engine.seconds}
    print(json.dumps(metrics | {"statuses": statuses, "calls": counts}))


if __name__ == "__main__":
    main()
