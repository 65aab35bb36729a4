"""Hugging Face data sets, by name or directory."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from synba_index.data.columns import normalize_name
from synba_index.data.formats.delimited import read_delimited
from synba_index.data.formats.objects import get_class_names, read_object, select_split
from synba_index.data.table import ReadOptions, Record, Table
from synba_index.errors import SynbaError, get_first_line, import_optional


def read_hub_dataset(name: str, options: ReadOptions) -> Table:
    datasets = import_optional("datasets", "datasets")
    if any((Path(name) / marker).exists() for marker in ("state.json", "dataset_dict.json")):
        return read_object(datasets.load_from_disk(name), options, name)
    arguments = [name] if Path(name).exists() else name.split(":", 1)
    try:
        builder = datasets.load_dataset_builder(*arguments)
        if builder.name != "csv":
            data = datasets.load_dataset(*arguments)
        elif (splits := _get_local_csv_files(builder)) is None:
            # By default, pandas reads texts such as NA and null as missing values.
            data = datasets.load_dataset(*arguments, keep_default_na=False, na_values=[""])
        else:
            data = None
    except ConnectionError as error:
        raise SynbaError(
            f"There is no file {name}, and the Hugging Face Hub is unreachable. Check the path "
            "or the connection."
        ) from error
    except Exception as error:  # the hub's errors share no base class
        raise SynbaError(
            f"Found no file or data set {name} ({get_first_line(error):.200}). Check the name."
        ) from error
    if data is not None:
        return read_object(data, options, name)
    paths = select_split(splits or {}, options.split, name)
    table = _concatenate(name, [read_delimited(path, options) for path in paths])
    return replace(table, class_names=get_class_names(builder.info.features))


def _get_local_csv_files(builder: Any) -> Mapping[str, list[Path]] | None:
    """Each split's files, if all are local and uncompressed."""
    splits = {str(key): list(map(Path, files)) for key, files in builder.config.data_files.items()}
    paths = [path for files in splits.values() for path in files]
    is_local = all(path.is_file() and path.suffix.lower() in (".csv", ".tsv") for path in paths)
    return splits if is_local else None


def _concatenate(name: str, tables: list[Table]) -> Table:
    columns = {normalize_name(column): column for table in tables for column in table.columns}

    def read() -> Iterator[Record]:
        for table in tables:
            for record in table.iter_records():
                yield {columns.get(normalize_name(key), key): cell for key, cell in record.items()}

    return replace(tables[0], name=name, columns=list(columns.values()), read=read)
