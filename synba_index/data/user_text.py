"""Reads the user's corpus and the user's synonyms."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from synba_index.data.columns import find_column, normalize_name
from synba_index.data.dataset import Dataset
from synba_index.data.labels import is_unlabelled, normalize_label
from synba_index.data.readers import open_table
from synba_index.data.table import PROBLEM_KEY
from synba_index.engine.corpus import CorpusText
from synba_index.errors import SynbaError
from synba_index.text.document import Document

_SYNONYM_COLUMNS = ("phrase", "replacement")


def iter_corpus_texts(dataset: Dataset) -> Iterator[CorpusText]:
    """Every valid text of the file, with its label as the file spells it."""
    label_column = dataset.columns.label
    for record in dataset.table.iter_records():
        fields, problem = dataset.read_fields(record)
        if not problem:
            key = normalize_label(record.get(label_column)) if label_column else ""
            yield CorpusText("\n".join(fields), None if is_unlabelled(key) else key)


def open_corpus(corpus: Any, text_columns: Sequence[str], label_column: str | None) -> Dataset:
    """Uses the data's column names where the corpus has them, and the usual names otherwise."""
    table = open_table(corpus, [*text_columns, *filter(None, [label_column])])
    names = set(map(normalize_name, table.columns))
    has_texts = names.issuperset(map(normalize_name, text_columns))
    has_label = label_column is not None and normalize_name(label_column) in names
    return Dataset(
        table,
        text_columns=text_columns if has_texts else (),
        label_column=label_column if has_label else None,
    )


def read_synonyms(synonyms: Any) -> list[tuple[str, str]]:
    """(phrase, replacement) pairs from a table, a list of pairs, or a dict."""
    if isinstance(synonyms, Mapping) and set(map(normalize_name, synonyms)) != {*_SYNONYM_COLUMNS}:
        synonyms = [
            (phrase, replacement)
            for phrase, value in synonyms.items()
            for replacement in ([value] if isinstance(value, str) else value)
        ]
    if isinstance(synonyms, list | tuple):
        synonyms = [
            dict(zip(_SYNONYM_COLUMNS, row, strict=False)) if isinstance(row, list | tuple) else row
            for row in synonyms
        ]
        if not synonyms:
            return []
    elif isinstance(synonyms, str):
        synonyms = Path(synonyms)
    table = open_table(synonyms, _SYNONYM_COLUMNS)
    if not set(map(normalize_name, table.columns)).issuperset(_SYNONYM_COLUMNS):
        raise SynbaError(f"{table.name} needs a header with the columns phrase and replacement.")
    columns = [find_column(table.columns, name, "--synonyms") for name in _SYNONYM_COLUMNS]
    pairs = []
    for row_number, record in enumerate(table.iter_records(), 1):
        phrase, replacement = (" ".join(str(record.get(name) or "").split()) for name in columns)
        if PROBLEM_KEY in record or not (phrase and replacement):
            problem = record.get(PROBLEM_KEY, "give both a phrase and a replacement")
            raise SynbaError(f"{table.name}, data row {row_number}: {problem}.")
        if " ".join(word.text for word in Document(phrase).words) != phrase:
            raise SynbaError(
                f"{table.name}, data row {row_number}: a phrase may hold only words, hyphens and "
                f"apostrophes. Remove the other characters from {phrase[:50]!r}."
            )
        pairs.append((phrase, replacement))
    return pairs
