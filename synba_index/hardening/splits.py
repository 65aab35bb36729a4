"""Splits labelled data into training rows and held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from synba_index.data.dataset import Dataset
from synba_index.engine.result import Row
from synba_index.errors import SynbaError
from synba_index.hardening.config import HardeningConfig
from synba_index.hardening.trainable_model import TrainableModel
from synba_index.runs.settings import Settings

_MAX_HELD_OUT_FRACTION = 0.2
_MAX_LISTED_CLASSES = 5


@dataclass(frozen=True)
class DataSplit:
    training_rows: list[Row]
    # No text of these rows is trained on.
    held_out_rows: list[Row]
    # The held-out rows that the report attacks.
    report_rows: list[Row]


def open_labelled_dataset(data: Any, settings: Settings) -> Dataset:
    dataset = settings.open_dataset(data)
    if dataset.columns.label is None:
        raise SynbaError(f"Training needs labels. Give --label-column for {dataset.table.name}.")
    return dataset


def split_dataset(
    dataset: Dataset, start: TrainableModel, settings: Settings, config: HardeningConfig
) -> DataSplit:
    rows, random = _read_valid_rows(dataset, start, settings), Random(settings.seed)
    if config.eval_data is None:
        count = min(config.eval_limit, math.ceil(_MAX_HELD_OUT_FRACTION * len(rows)))
        held_out_rows = report_rows = sorted(random.sample(rows, count))
    else:
        whole_file = replace(settings, limit=None, sample=None, split=None)
        eval_dataset = open_labelled_dataset(config.eval_data, whole_file)
        held_out_rows = _read_valid_rows(eval_dataset, start, settings)
        if len({row.label for row in held_out_rows}) < 2:
            raise SynbaError("--eval-data has fewer than two classes. Add rows of the others.")
        count = min(config.eval_limit, len(held_out_rows))
        report_rows = sorted(random.sample(held_out_rows, count))
    held_out_texts = {row.fields for row in held_out_rows}
    training_rows = [row for row in rows if row.fields not in held_out_texts]
    if not training_rows:
        raise SynbaError("No rows are left to train on. Give more, or other --eval-data.")
    _require_all_classes(training_rows, start.victim.labels, settings)
    return DataSplit(training_rows, held_out_rows, report_rows)


def _read_valid_rows(dataset: Dataset, start: TrainableModel, settings: Settings) -> list[Row]:
    dataset.match_labels(start.victim.labels, settings.label_map)
    if start.has_trained_head and not settings.label_map:
        dataset.check_label_order(start.victim)
    return [row for row in dataset.iter_rows() if not row.problem]


def _require_all_classes(rows: Sequence[Row], classes: Sequence[str], settings: Settings) -> None:
    present = {row.label for row in rows}
    if missing := [repr(name) for index, name in enumerate(classes) if index not in present]:
        remedy = "Add rows of every class to --data."
        if settings.limit:
            remedy = "--limit takes the first rows: use --sample instead."
        elif settings.sample:
            remedy = "Raise --sample."
        raise SynbaError(
            f"The training rows lack {len(missing)} of the model's {len(classes)} classes "
            f"({', '.join(missing[:_MAX_LISTED_CLASSES])}), which it would unlearn. {remedy}"
        )
