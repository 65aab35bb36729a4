"""In-memory data: lists, mappings, arrays, data frames and Hugging Face data sets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from synba_index.data.columns import (
    LABEL_NAMES,
    create_numbered_names,
    get_known_names,
    normalize_name,
)
from synba_index.data.formats.arrow import decode_class_names
from synba_index.data.messages import format_values
from synba_index.data.table import (
    PROBLEM_KEY,
    ReadOptions,
    Record,
    Table,
    convert_to_builtin,
    is_blank,
)
from synba_index.errors import SynbaError

# In order of preference: test splits often omit their labels.
_DEFAULT_SPLITS = ("validation", "test", "train")
_COLUMN_SCAN_RECORD_COUNT = 1000
# The column names of a row that is a sequence, by its length.
_TEXT_COLUMNS = {1: ["text"], 2: ["text", "text_pair"]}
_LABELLED_COLUMNS = {1: ["text"], 2: ["text", "label"], 3: ["text", "text_pair", "label"]}


def read_object(data: Any, options: ReadOptions, name: str = "the data") -> Table:
    if isinstance(data, Mapping):
        return _read_mapping(data, options, name)
    if hasattr(data, "features") and hasattr(data, "with_format"):
        data, class_names = data.with_format(None), get_class_names(data.features)
        if hasattr(data, "__len__"):
            return Table(name, data.column_names, lambda: data, class_names)
        # An IterableDataset may yield other rows on each pass.
        return replace(read_object(list(data), options, name), class_names=class_names)
    if hasattr(data, "itertuples"):
        return _read_rows(name, data.columns, lambda: data.itertuples(index=False, name=None))
    if hasattr(data, "to_dicts"):  # Polars
        records = data.to_dicts()
        return Table(name, list(next(iter(records), ())), lambda: records)
    if hasattr(data, "schema") and hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        data = pa.table(data)
        return Table(name, data.schema.names, data.to_pylist, decode_class_names(data.schema))
    if field_names := getattr(getattr(data, "dtype", None), "names", None):
        return _read_rows(name, field_names, data.tolist)
    data = convert_to_builtin(data)
    if isinstance(data, bytes) or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise SynbaError(f"Cannot read rows from type {type(data).__name__}. Pass a list of texts.")
    items = [data] if isinstance(data, str) else list(data)
    return read_items(name, lambda: items, options)


def read_items(
    name: str, items: Callable[[], Iterable[Any]], options: ReadOptions, is_labelled: bool = False
) -> Table:
    """Each item is a record, a text or a sequence, which ends in a label if `is_labelled`."""
    first_item = convert_to_builtin(next(iter(items()), None))
    if isinstance(first_item, list | tuple) and len(first_item) > 1:
        is_labelled |= isinstance(convert_to_builtin(first_item[-1]), int)
    sequence_columns = _LABELLED_COLUMNS if is_labelled else _TEXT_COLUMNS
    spellings: dict[str, str] = {}

    def read() -> Iterator[Record]:
        for item in map(convert_to_builtin, items()):
            if isinstance(item, Mapping):
                record = {
                    spellings.setdefault(normalize_name(key), str(key)): convert_to_builtin(cell)
                    for key, cell in item.items()
                }
                if not all(map(is_blank, item.values())):
                    yield record
            elif isinstance(item, list | tuple) and options.no_header:
                yield _create_record(create_numbered_names(len(item)), item)
            elif isinstance(item, list | tuple) and len(item) in sequence_columns:
                yield _create_record(sequence_columns[len(item)], item)
            else:
                yield {"text": item}

    head = islice(read(), _COLUMN_SCAN_RECORD_COUNT)
    keys = dict.fromkeys(key for record in head for key in record)
    # If no record could be parsed, each is still reported as a row with its problem.
    columns = [key for key in keys if key != PROBLEM_KEY] or ["text"] * len(keys)
    return Table(name, columns, read)


def get_class_names(features: Mapping[str, Any] | None) -> dict[str, list[str]]:
    return {key: kind.names for key, kind in (features or {}).items() if hasattr(kind, "names")}


def select_split[T](splits: Mapping[str, T], split: str | None, name: str) -> T:
    defaults = _DEFAULT_SPLITS if len(splits) > 1 else splits
    split = split or next((default for default in defaults if default in splits), None)
    if split is None or split not in splits:
        raise SynbaError(f"Give --split one of the splits of {name}: {format_values([*splits])}.")
    return splits[split]


def _read_mapping(data: Mapping[Any, Any], options: ReadOptions, name: str) -> Table:
    """A mapping of splits, of columns, or of one record's cells."""
    if data and all(hasattr(v, "column_names") or hasattr(v, "columns") for v in data.values()):
        return read_object(select_split(data, options.split, name), options, name)
    values = {
        key: list(value) if isinstance(value, tuple) else convert_to_builtin(value)
        for key, value in data.items()
    }
    lists = {key: value for key, value in values.items() if isinstance(value, list) and value}
    if {"columns", "data"} <= lists.keys() and isinstance(lists["data"][0], list):
        return _read_rows(name, lists["columns"], lambda: lists["data"])  # pandas' orient="split"
    text_names = get_known_names(options.requested_columns) - {*LABEL_NAMES}
    has_text_column = any(
        normalize_name(key) in text_names and not isinstance(value[0], dict)
        for key, value in lists.items()
    )
    splits = {
        key: value
        for key, value in lists.items()
        if isinstance(value[0], dict | list | tuple) or key in (options.split, *_DEFAULT_SPLITS)
    }
    if splits and not has_text_column:
        # A single list under a key such as "data" is the whole file, whatever `split` is.
        is_wrapper = len(splits) == 1 and splits.keys().isdisjoint(_DEFAULT_SPLITS)
        items = select_split(splits, None if is_wrapper else options.split, name)
        return read_items(name, lambda: items, options, is_labelled=True)
    columns = [list(v.values()) if isinstance(v, Mapping) else v for v in values.values()]
    if not all(isinstance(column, list) for column in columns):
        return read_items(name, lambda: [values], options)
    if len({len(column) for column in columns}) > 1:
        lengths = [f"{key}: {len(column)}" for key, column in zip(data, columns, strict=True)]
        raise SynbaError(
            f"The columns of {name} differ in length ({format_values(lengths)}). Make them equal."
        )
    records = [dict(zip(data, row, strict=True)) for row in zip(*columns, strict=True)]
    return read_items(name, lambda: records, options)


def _read_rows(name: str, keys: Iterable[Any], rows: Callable[[], Iterable[Any]]) -> Table:
    columns = list(map(str, keys))
    return Table(name, columns, lambda: (_create_record(columns, row) for row in rows()))


def _create_record(columns: Sequence[str], cells: Iterable[Any]) -> Record:
    return dict(zip(columns, map(convert_to_builtin, cells), strict=True))
