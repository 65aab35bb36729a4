"""The selected records of a table, as rows for the engine."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from functools import cached_property
from itertools import islice, starmap
from numbers import Number
from random import Random
from typing import Any

from synba_index.data.columns import NO_COLUMN, find_columns
from synba_index.data.label_order import check_label_order, get_max_row_count
from synba_index.data.label_sets import LabelSetReader, find_indicator_columns, parse_label_list
from synba_index.data.labels import infer_class_names, is_unlabelled, match_labels, normalize_label
from synba_index.data.messages import format_value
from synba_index.data.readers import open_table
from synba_index.data.table import PROBLEM_KEY, Record, convert_to_builtin
from synba_index.defaults import MAX_TEXT_LENGTH
from synba_index.engine.result import Row, validate_text
from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.interface import Victim
from synba_index.victims.labels import NO_LABEL

_MAX_DISTINCT_LABELS = 10_000
SAMPLE_TEXT_COUNT = 32
# Spreadsheets and DataFrames parse texts such as "12" into these types.
_TEXT_TYPES = (str, Number, date, time, timedelta, type(None))


class Dataset:
    """Rereads its table on each pass, so that memory does not grow with the file."""

    def __init__(
        self,
        data: Any,
        *,
        text_columns: Sequence[str] = (),
        label_column: str | None = None,
        split: str | None = None,
        no_header: bool = False,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = 0,
    ) -> None:
        requested_columns = [*text_columns, *filter(None, [label_column])]
        if "," in str(label_column):
            requested_columns += str(label_column).split(",")
        self.table = open_table(data, requested_columns, split, no_header=no_header)
        self.columns = find_columns(self.table.columns, text_columns, label_column)
        # Counted over the whole file, since the selected rows may lack some labels.
        self.label_counts: Counter[str] = Counter()
        # The class index of each normalized label; set by `match_labels`.
        self.class_indices: dict[str, int] = {}
        # The file's first spelling of each label, with lists flattened.
        self._spellings: dict[str, str] = {}
        self._has_label_lists = False
        self._ignores_labels = label_column == NO_COLUMN
        self._label_set_reader: LabelSetReader | None = None
        self._no_label_index = 0
        self._limit = limit
        self._sampled_ids: set[int] | None = None
        total = 0
        for record in self.table.iter_records():
            total += 1
            if (
                self.columns.label
                and len(self.label_counts) < _MAX_DISTINCT_LABELS
                and PROBLEM_KEY not in record
            ):
                self._count_label(record.get(self.columns.label))
        if not total:
            raise SynbaError(f"There are no rows in {self.table.name}.")
        if sample is not None and sample < total:
            self._sampled_ids = set(Random(seed).sample(range(total), sample))
        self.row_count = min(total, sample or total, limit or total)

    @cached_property
    def sample_texts(self) -> list[Fields]:
        """The first valid texts of the whole file, regardless of labels, `limit` and `sample`."""
        texts = map(self.read_fields, self.table.iter_records())
        return list(islice((fields for fields, problem in texts if not problem), SAMPLE_TEXT_COUNT))

    def infer_class_names(self) -> list[str]:
        """The whole file's class names, in class index order, for training a new model."""
        declared_names = self.table.class_names.get(self.columns.label or "")
        return declared_names or infer_class_names(self.label_counts)

    def get_known_classes(self, label_map: Mapping[Any, Any]) -> list[str]:
        """The class names that the model is expected to have, after `label_map`."""
        names: Sequence[str] = self.columns.indicators or self.table.class_names.get(
            self.columns.label or "", ()
        )
        if not names and self._spellings:
            is_flat = self._spellings.keys() <= self.label_counts.keys()
            counts = self.label_counts if is_flat else Counter(self._spellings.keys())
            keys = [key for key in infer_class_names(counts) if key in self._spellings]
            names = [key if key.lstrip("-").isdecimal() else self._spellings[key] for key in keys]
        renamed = {normalize_label(old): str(new).strip() for old, new in label_map.items()}
        return list(dict.fromkeys(renamed.get(normalize_label(name), name) for name in names))

    def match_labels(self, classes: Sequence[str], label_map: Mapping[Any, Any]) -> None:
        """`classes` include NO_LABEL exactly if the model is multi-label."""
        names = self.table.class_names.get(self.columns.label or "", ())
        self._label_set_reader = None
        if NO_LABEL in classes:
            self._match_label_sets(classes[: classes.index(NO_LABEL)], label_map, names)
        elif self.columns.label:
            try:
                self.class_indices = match_labels(self.label_counts, classes, label_map, names)
            except SynbaError as error:
                if not (self._has_label_lists or self.columns.indicators):
                    raise
                raise SynbaError(
                    "The data has several labels per row, but the model gives one. Pass "
                    "--multi-label if it can give several, or else --label-column none."
                ) from error

    def _match_label_sets(
        self, classes: Sequence[str], label_map: Mapping[Any, Any], declared_names: Sequence[str]
    ) -> None:
        should_detect_columns = not self.columns.label and not self._ignores_labels
        if should_detect_columns and (found := find_indicator_columns(self.table.columns, classes)):
            self.columns = self.columns._replace(label=",".join(found), indicators=found)
        if self.columns.label:
            records = (record for record in self.table.iter_records() if PROBLEM_KEY not in record)
            self._label_set_reader = LabelSetReader(
                records, self.columns.label, self.columns.indicators, classes, label_map,
                declared_names,
            )  # fmt: skip
            self.class_indices = self._label_set_reader.class_indices
            self._no_label_index = len(classes)

    def _count_label(self, cell: Any) -> None:
        self.label_counts[normalize_label(cell)] += 1
        items = parse_label_list(cell)
        self._has_label_lists |= items is not None and len(items) != 1
        for item in [cell] if items is None else items:
            self._spellings.setdefault(normalize_label(item), str(item).strip())

    def get_missing_classes(self) -> list[int]:
        """Class indices that occur in the file but in no selected row. Follows `match_labels`."""
        missing = set(self.class_indices.values())
        for row in self.iter_rows():
            if not missing:
                break
            missing -= {row.label, *(row.label_set or ())}
        return sorted(missing)

    def iter_records(self) -> Iterator[tuple[int, Record]]:
        """The selected records with their row ids."""
        selected = (
            (row_id, record)
            for row_id, record in enumerate(self.table.iter_records())
            if self._sampled_ids is None or row_id in self._sampled_ids
        )
        return islice(selected, self._limit)

    def iter_rows(self) -> Iterator[Row]:
        return starmap(self.create_row, self.iter_records())

    def create_row(self, row_id: int, record: Record) -> Row:
        (fields, problem), label, label_set = self.read_fields(record), None, None
        if self._label_set_reader:
            keys = self._label_set_reader.read_keys(record)
            if keys is None:
                problem = problem or "unlabelled"
            elif unknown := [key for key in keys if key not in self.class_indices]:
                problem = problem or f"unknown label '{format_value(unknown[0])}'"
            else:
                label_set = tuple(sorted({self.class_indices[key] for key in keys}))
                label = label_set[0] if label_set else self._no_label_index
        elif self.columns.label:
            key = normalize_label(record.get(self.columns.label))
            if (label := self.class_indices.get(key)) is None:
                problem = problem or (
                    "unlabelled" if is_unlabelled(key) else f"unknown label '{format_value(key)}'"
                )
        # An overlong text is truncated for the results file, to a length that is still invalid.
        fields = tuple(text[: MAX_TEXT_LENGTH + 1] for text in fields)
        return Row(row_id, fields, label, problem, label_set)

    def check_label_order(self, victim: Victim, max_query_count: int | None = None) -> None:
        if not self.columns.label:
            return
        count = min(get_max_row_count(len(victim.labels)), self.row_count)
        count = count if max_query_count is None else min(count, max_query_count)
        indices = set(Random(0).sample(range(self.row_count), count))
        rows = [row for index, row in enumerate(self.iter_rows()) if index in indices]
        Random(0).shuffle(rows)
        check_label_order(victim, [row for row in rows if not row.problem], self.class_indices)

    def digest(self) -> str:
        """Stored in run records, so the hashed representation must not change."""
        digest = hashlib.sha256()
        for row_id, record in self.iter_records():
            untruncated_fields, _ = self.read_fields(record)
            row = self.create_row(row_id, record)
            label = row.label if row.label_set is None else row.label_set
            digest.update(ascii((row_id, untruncated_fields, label)).encode())
        return digest.hexdigest()

    def compute_raw_digest(self) -> str:
        """Like `digest`, but over the labels as the file spells them, so it needs no model."""
        digest = hashlib.sha256()
        for row_id, record in self.iter_records():
            columns = self.columns.indicators or [self.columns.label or ""]
            labels = [normalize_label(record.get(column)) for column in columns]
            digest.update(ascii((row_id, self.read_fields(record), labels)).encode())
        return digest.hexdigest()

    def read_fields(self, record: Record) -> tuple[Fields, str | None]:
        """The record's texts, and the reason why they cannot be attacked, if any."""
        cells = [convert_to_builtin(record.get(column)) for column in self.columns.texts]
        fields = tuple("" if cell is None else str(cell) for cell in cells)
        problem = record.get(PROBLEM_KEY)
        if not all(isinstance(cell, _TEXT_TYPES) for cell in cells):
            problem = "the text cell holds no text"
        return fields, problem or validate_text(fields)
