"""Labelled texts to train on."""

from collections.abc import Sequence
from typing import NamedTuple

from synba_index.engine.result import Row
from synba_index.text.document import Fields


class Example(NamedTuple):
    fields: Fields
    label: int
    # For consistency training: a rewording of `fields`.
    variant: Fields | None = None


def to_examples(rows: Sequence[Row]) -> list[Example]:
    return [Example(row.fields, row.label or 0) for row in rows]
