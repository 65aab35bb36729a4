"""Reading multi-label data: lists, separated strings, or one column per label."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from synba_index.data.columns import normalize_name
from synba_index.data.labels import find_class_index, is_unlabelled, match_labels, normalize_label
from synba_index.data.table import Record, convert_to_builtin, is_blank

_SEPARATOR = re.compile(r"[,;|\n]")
# A list as JSON, Python or NumPy writes it into a text cell.
_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_INDICATOR_VALUES = {
    "1": True, "true": True, "yes": True, "x": True,
    "0": False, "false": False, "no": False, "": False,
}  # fmt: skip


def parse_label_list(cell: Any) -> list[Any] | None:
    """The items of a cell that holds a list, or a dict of 0 and 1; otherwise None."""
    cell = convert_to_builtin(cell)
    if isinstance(cell, Mapping):
        return [
            name for name, value in cell.items() if _INDICATOR_VALUES.get(normalize_label(value))
        ]
    if isinstance(cell, list | tuple | set | frozenset):
        return list(map(convert_to_builtin, cell))
    if isinstance(cell, str) and (match := _LIST.fullmatch(cell.strip())):
        quoted = [name for _, name in _QUOTED.findall(match[1])]
        return quoted or match[1].replace(",", " ").split()
    return None


def find_indicator_columns(columns: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """The columns that are named after the classes, if each class has one."""
    by_name = {normalize_name(column): column for column in columns}
    names = list(map(normalize_name, classes))
    return tuple(by_name[name] for name in names) if by_name.keys() >= set(names) else ()


class LabelSetReader:
    """Gives each record its labels, as indices into `classes`."""

    def __init__(
        self,
        records: Iterable[Record],
        label_column: str | None,
        indicator_columns: Sequence[str],
        classes: Sequence[str],
        label_map: Mapping[Any, Any],
        declared_names: Sequence[str] = (),
    ) -> None:
        self._label_column, self._indicator_columns = label_column or "", indicator_columns
        self._classes = classes
        self._whole_names = set(map(normalize_label, (*classes, *label_map)))
        self._has_lists = False
        counts: Counter[str] = Counter(map(normalize_label, indicator_columns))
        # Whether every list has one 0 or 1 per class. [0, 1] alone could be two class numbers.
        self._are_vectors = not indicator_columns
        has_other_vector = False
        for record in () if indicator_columns else records:
            cell = record.get(self._label_column)
            self._has_lists |= parse_label_list(cell) is not None
            counts.update(keys := self._split_cell(cell))
            if not is_blank(convert_to_builtin(cell)):
                self._are_vectors &= len(keys) == len(classes) and set(keys) <= {"0", "1"}
                has_other_vector |= keys != ["0", "1"]
        self._are_vectors &= has_other_vector
        if self._are_vectors or not counts:
            self.class_indices = {str(index): index for index in range(len(classes))}
        else:
            self.class_indices = match_labels(counts, classes, label_map, declared_names)

    def read_keys(self, record: Record) -> list[str] | None:
        """The record's keys into `class_indices`, or None if it is unlabelled."""
        if self._indicator_columns:
            cells = [normalize_label(record.get(column)) for column in self._indicator_columns]
            if not all(cell in _INDICATOR_VALUES for cell in cells):
                return None
            pairs = zip(self._indicator_columns, cells, strict=True)
            return [normalize_label(column) for column, cell in pairs if _INDICATOR_VALUES[cell]]
        cell = convert_to_builtin(record.get(self._label_column))
        if is_blank(cell):
            return None if self._has_lists or self._are_vectors else []
        keys = self._split_cell(cell)
        if self._are_vectors:
            return [str(index) for index, key in enumerate(keys) if key == "1"]
        if len(keys) == 1 and is_unlabelled(keys[0]) and keys[0] not in self.class_indices:
            return [] if keys == ["none"] else None
        return keys

    def _split_cell(self, cell: Any) -> list[str]:
        if (items := parse_label_list(cell)) is not None:
            return list(map(normalize_label, items))
        text = "" if (cell := convert_to_builtin(cell)) is None else str(cell)
        if text.strip().casefold() in self._whole_names:
            return [normalize_label(text)]
        names = _SEPARATOR.split(text)
        if len(names) == 1 and all(
            find_class_index(word, self._classes) is not None for word in text.split()
        ):
            names = text.split()
        return [normalize_label(name) for name in names if name.strip()]
