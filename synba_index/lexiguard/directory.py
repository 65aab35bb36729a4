"""A generator's directory and its record."""

from typing import NamedTuple

import msgspec

from synba_index.errors import SynbaError
from synba_index.hardening.directory import TrainingDirectory, TrainingRecord


class Product(msgspec.Struct, omit_defaults=True):
    """Something that texts of one attribute are about."""

    # The index of that attribute.
    attribute: int
    # Either is None if the product has no such form.
    singular: str | None
    plural: str | None
    # The number of training texts that refer to it with "this" or "these".
    subject_count: int = 0
    # Words that occur mostly in the texts about it.
    companions: list[str] = []

    @property
    def name(self) -> str:
        return self.singular or self.plural or ""


class Marker(NamedTuple):
    """A word of a generator of format 2 or 3."""

    attributes: list[int]
    is_significant: bool


class GeneratorRecord(TrainingRecord, kw_only=True):
    # All are empty until training has finished.
    attributes: list[str] = []  # noqa: RUF012 (msgspec copies empty defaults)
    products: list[Product] = []  # noqa: RUF012
    # The number of training texts with each word, in the order of the stored table's rows.
    word_counts: dict[str, int] = {}  # noqa: RUF012
    # Formats 2 and 3 have these instead of `products` and `word_counts`.
    markers: dict[str, Marker] = {}  # noqa: RUF012

    @property
    def is_finished(self) -> bool:
        return bool(self.attributes)


class GeneratorDirectory(TrainingDirectory[GeneratorRecord]):
    record_name = "generator.json"
    record_type = GeneratorRecord
    format_version = 4

    def read_finished_record(self) -> GeneratorRecord:
        if self.record_path.is_file() and (record := self.read_record()).is_finished:
            return record
        raise SynbaError(f"{self.path} holds no finished generator. Run: synba lexiguard train")
