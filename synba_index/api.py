"""`attack(...)`: what `synba-run` does, from Python."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synba_index.data.readers import open_table
from synba_index.data.table import Table
from synba_index.errors import SynbaError
from synba_index.runs.execution import execute_job
from synba_index.runs.job import Job
from synba_index.runs.results import Results
from synba_index.runs.settings import Settings

_LABEL_COLUMN = "given label"


def attack(
    model: Any,
    texts: Any,
    labels: Any = None,
    *,
    tokenizer: Any = None,
    out: str | Path | None = None,
    baseline: str | Path | None = None,
    **options: Any,
) -> Results:
    """Attack a classifier.

    `model` is a Hugging Face name, directory, pipeline or live model (with `tokenizer`), a
    scikit-learn pipeline, an (encoder, head) pair, a URL, or a function from a list of texts to
    scores or labels. `texts` is a text, a list of texts or pairs, a DataFrame, a Hugging Face data
    set, or a `Path`. Without labels, the model's own predictions are attacked. With `out`, the run
    is saved there and resumes. With `baseline`, it is compared with that stored run.
    `options` are the fields of `Settings`, which mirror the flags of `synba-run`.
    """
    settings = Settings.from_options(options)
    if isinstance(texts, str):
        texts = [texts]
        labels = labels if labels is None or isinstance(labels, list | tuple) else [labels]
    if labels is not None:
        table = open_table(
            texts, settings.text_columns, settings.split, no_header=settings.no_header
        )
        if hasattr(labels, "columns") and len(columns := list(labels.columns)) > 1:
            # A DataFrame with one column per label.
            labels = [dict(zip(columns, row, strict=True)) for row in np.asarray(labels)]
        elif hasattr(labels, "toarray"):
            labels = labels.toarray()
        texts = _attach_labels(table, list(labels))
        settings = replace(settings, label_column=_LABEL_COLUMN)
    job = Job(model if tokenizer is None else (model, tokenizer), texts, settings)
    return execute_job(job, out, baseline)


def _attach_labels(table: Table, labels: list[Any]) -> Table:
    if (text_count := sum(1 for _ in table.iter_records())) != len(labels):
        raise SynbaError(
            f"There are {text_count} texts and {len(labels)} labels. Give one label per text."
        )
    return Table(
        table.name,
        [*table.columns, _LABEL_COLUMN],
        lambda: (
            record | {_LABEL_COLUMN: label}
            for record, label in zip(table.iter_records(), labels, strict=True)
        ),
    )
