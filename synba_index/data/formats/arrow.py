"""Parquet files, and the class names that Hugging Face stores in an Arrow schema."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from synba_index.data.table import ReadOptions, Record, Table

_METADATA_KEY = b"huggingface"


def read_parquet(path: Path, _: ReadOptions) -> Table:
    from pyarrow.parquet import ParquetFile, read_schema

    def read() -> Iterator[Record]:
        with ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=1024):
                yield from batch.to_pylist()

    schema = read_schema(path)
    return Table(str(path), schema.names, read, decode_class_names(schema))


def decode_class_names(schema: Any) -> dict[str, list[str]]:
    metadata = json.loads((schema.metadata or {}).get(_METADATA_KEY, "{}"))
    return {
        column: feature["names"]
        for column, feature in (metadata.get("info", {}).get("features") or {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def encode_class_names(class_names: dict[str, list[str]]) -> dict[bytes, str]:
    features = {
        column: {"names": names, "_type": "ClassLabel"} for column, names in class_names.items()
    }
    return {_METADATA_KEY: json.dumps({"info": {"features": features}})} if features else {}
