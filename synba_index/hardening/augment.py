"""Writes label-preserving variants of a data file's rows."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from synba_index.data.columns import normalize_name
from synba_index.data.dataset import Dataset
from synba_index.data.labels import normalize_label
from synba_index.data.table import PROBLEM_KEY, Record, Table
from synba_index.data.writers import write_table
from synba_index.engine.language import is_foreign
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.scheduler import Step, resolve_step, run_all
from synba_index.errors import SynbaError
from synba_index.hardening.variant_difficulty import DifficultyModel, describe_model
from synba_index.hardening.variant_gain import AddedWordCounts
from synba_index.hardening.variant_recipe import create_augmentation_recipe
from synba_index.hardening.variant_selection import generate_variants
from synba_index.runs.engine_factory import find_frozen_fields
from synba_index.runs.fingerprint import compute_fingerprint
from synba_index.runs.settings import Settings
from synba_index.text.document import Document, Fields
from synba_index.utils.files import read_complete_lines
from synba_index.utils.output_directory import DirectoryRecord, OutputDirectory
from synba_index.utils.progress import ProgressCallback

# Rows are batched and saved in fixed chunks, so that a resumed run forms the same model batches.
_CHUNK_SIZE = 64
# One line per chunk, with each row's variants.
_VARIANTS_NAME = "variants.jsonl"
_MARKER_COLUMNS = ("source_row", "variant")


@dataclass
class AugmentSummary:
    rows: int = 0
    variants: int = 0
    malformed_rows: int = 0
    # Those on which the model raised an exception, in this invocation.
    unscored_rows: int = 0
    # The names of the added columns for the source row and the variant's number, if any.
    marker_columns: tuple[str, ...] = ()


class _WorkDirectory(OutputDirectory[DirectoryRecord]):
    record_name = "augment.json"
    record_type = DirectoryRecord
    format_version = 1


def augment(
    dataset: Dataset,
    settings: Settings,
    out: Path,
    *,
    model: str | None,
    max_variants: int,
    max_swaps: int,
    keep_originals: bool,
    mark_variants: bool,
    on_progress: ProgressCallback,
) -> AugmentSummary:
    """Write each row, then its variants. Unfinished work is kept in the directory `out`.partial."""
    _check_absent(out)
    summary = AugmentSummary(marker_columns=_name_markers(dataset.table) if mark_variants else ())
    table = replace(dataset.table, columns=[*dataset.table.columns, *summary.marker_columns])
    with TemporaryDirectory() as temporary_directory:  # Fails early on an unknown format.
        write_table(Path(temporary_directory, out.name), table, [])
    settings = settings.bind_corpus(dataset)
    frozen_fields = find_frozen_fields(settings, dataset.columns.texts)
    recipe = create_augmentation_recipe(max_variants, is_strict=model is not None)
    resources, added_words = settings.load_resources(), AddedWordCounts()
    fingerprint = compute_fingerprint(settings, recipe) | describe_model(model)
    fingerprint |= {
        "data": dataset.compute_raw_digest(),
        "variants": max_variants,
        "swaps": max_swaps,
    }
    scorer = None if model is None else DifficultyModel(model, settings, dataset)

    def augment_record(row_id: int, record: Record) -> Step[list[Fields]]:
        fields, problem = dataset.read_fields(record)
        if problem:
            return resolve_step([])
        document = Document(fields)
        if is_foreign(document, resources.index.lexicon):
            return resolve_step([])
        context = RecipeContext(
            document, recipe, resources,
            seed=settings.seed, frozen_fields=frozen_fields, protect=settings.protect,
        )  # fmt: skip
        row = dataset.create_row(row_id, record)
        return generate_variants(
            context, max_variants, max_swaps,
            label=_read_label(dataset, record), added_words=added_words,
            measure_difficulty=partial(scorer.measure_difficulty, row) if scorer else None,
        )  # fmt: skip

    directory = _WorkDirectory(out.with_name(f"{out.name}.partial"))
    variants_path = directory.path / _VARIANTS_NAME
    with directory.lock():
        new_record = DirectoryRecord(settings=fingerprint, files={_VARIANTS_NAME: []})
        # An attempt that saved nothing does not bind the directory to its settings.
        if directory.owns(_VARIANTS_NAME) and not variants_path.stat().st_size:
            directory.write_record(new_record)
        directory.create_or_resume(new_record, require_empty=True)
        with variants_path.open("ab") as file:
            file.truncate(sum(map(len, read_complete_lines(variants_path))))
            row_count = _restore_added_words(dataset, variants_path, added_words)
            on_progress(row_count)
            for chunk in batched(islice(dataset.iter_records(), row_count, None), _CHUNK_SIZE):
                variants = run_all(augment_record(*item) for item in chunk)
                file.write(json.dumps(variants).encode() + b"\n")
                file.flush()
                on_progress(row_count := row_count + len(chunk))
        _check_absent(out)
        write_table(out, table, _merge_variants(dataset, variants_path, keep_originals, summary))
        variants_path.unlink()
        directory.record_path.unlink()
    # Only the lock file is left, unless the user added files.
    if all(path.suffix == ".lock" for path in directory.path.iterdir()):
        shutil.rmtree(directory.path)
    summary.unscored_rows = scorer.failed_row_count if scorer else 0
    return summary


def _check_absent(out: Path) -> None:
    if out.exists(follow_symlinks=False):
        raise SynbaError(f"{out} exists. Choose another --out, or delete it.")


def _name_markers(table: Table) -> tuple[str, ...]:
    """With the lowest suffix, such as _2, that no column of any record has."""
    keys = {*table.columns, *chain.from_iterable(table.iter_records())}
    used_names, names, number = set(map(normalize_name, keys)), list(_MARKER_COLUMNS), 1
    while not used_names.isdisjoint(names):
        number += 1
        names = [f"{name}_{number}" for name in _MARKER_COLUMNS]
    return tuple(names)


def _read_label(dataset: Dataset, record: Record) -> str:
    """As the corpus spells it; empty without a label column."""
    return normalize_label(record.get(dataset.columns.label)) if dataset.columns.label else ""


def _read_variants(path: Path) -> Iterable[list[list[str]]]:
    """The saved variants of each row."""
    return chain.from_iterable(map(json.loads, read_complete_lines(path)))


def _restore_added_words(dataset: Dataset, path: Path, added_words: AddedWordCounts) -> int:
    """Counts the saved variants' words, on which later rows depend. Returns the saved row count."""
    row_count = 0
    for variants, (_, record) in zip(_read_variants(path), dataset.iter_records(), strict=False):
        row_count += 1
        label, (original, _problem) = _read_label(dataset, record), dataset.read_fields(record)
        for fields in variants:
            added_words.add_variant(label, original, tuple(fields))
    return row_count


def _merge_variants(
    dataset: Dataset, variants_path: Path, keep_originals: bool, summary: AugmentSummary
) -> Iterator[Record]:
    saved = _read_variants(variants_path)
    for (row_id, record), variants in zip(dataset.iter_records(), saved, strict=True):
        summary.rows += 1
        summary.variants += len(variants)
        if PROBLEM_KEY in record:
            summary.malformed_rows += 1
            continue
        texts = [dict(zip(dataset.columns.texts, fields, strict=True)) for fields in variants]
        for number, cells in enumerate([{}, *texts]):
            if number or keep_originals:
                markers = zip(summary.marker_columns, (row_id, number), strict=False)
                yield record | cells | dict(markers)
