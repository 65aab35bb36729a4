"""An earlier run that a new one is compared with."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from synba_index.data.dataset import Dataset
from synba_index.data.labels import normalize_label
from synba_index.engine.result import Result, to_fields
from synba_index.errors import SynbaError
from synba_index.reporting.comparison import compare_results
from synba_index.reporting.labels import get_label
from synba_index.reporting.metrics import RunStatistics
from synba_index.reporting.records import Comparison, RunMetadata
from synba_index.reporting.summary import compute_summary
from synba_index.runs.job import Job
from synba_index.runs.run_directory import RunDirectory
from synba_index.utils.output_directory import find_changed_settings

# The settings that decide how strong the attack is. Those of the model under attack may differ.
_ATTACK_SETTINGS = (
    "recipe", "search", "weights", "query_budget", "protect", "frozen_fields", "index_checksum",
    "recipe_digest", "recipe_config_digest", "recipe_code_digest", "recipe_file_digest",
    "search_file_digest", "corpus_digest", "synonyms_digest", "generator_digest",
)  # fmt: skip
_AUXILIARY_MODELS = ("mlm", "sentence_model", "nli_model")


class Baseline:
    def __init__(self, path: str | Path, job: Job, output_path: Path | None) -> None:
        """Raises unless the run in `path` is conclusive, and has `job`'s rows and attack."""
        self._directory = RunDirectory(path)
        self._record = self._directory.read_record()
        if output_path and output_path.exists() and output_path.samefile(path):
            raise SynbaError(f"The baseline {path} is this run's directory. Give another --out.")
        statistics = RunStatistics(self._directory.read_results())
        if problems := compute_summary(statistics, self._record)["problems"]:
            raise SynbaError(f"The baseline {path} is inconclusive. {problems[0]}")
        self._check_texts(job.dataset)  # first, since the other checks query the model
        self._check_labels(job)
        self._check_settings(job.metadata)

    def compare(
        self, results: Iterable[Result], statistics: RunStatistics, metadata: RunMetadata
    ) -> Comparison:
        """`results` are in row order, and `statistics` and `metadata` describe them."""
        return compare_results(
            _pair_results(self._directory.read_results(), results),
            str(self._directory.path),
            self._record.classes,
            compute_summary(statistics, metadata),
        )

    def _check_texts(self, dataset: Dataset) -> None:
        if self._record.labelled != (dataset.columns.label is not None):
            raise self._create_error("rows, since only one of the runs has labels")
        if self._record.rows != dataset.row_count:
            raise self._create_error(f"rows ({self._record.rows:,}, not {dataset.row_count:,})")
        for result, row in zip(self._directory.read_results(), dataset.iter_rows(), strict=True):
            if (result.id, to_fields(result.original)) != (row.id, row.fields):
                raise self._create_error(f"rows, starting with row {min(result.id, row.id)}")

    def _check_labels(self, job: Job) -> None:
        # By class name, the ids of the rows with that label.
        old_ids, new_ids = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        classes = job.metadata.classes
        for result, row in zip(
            self._directory.read_results(), job.dataset.iter_rows(), strict=True
        ):
            if result.label is not None and row.label is not None:
                for index in get_label(result):
                    old_ids[normalize_label(self._record.classes[index])].append(row.id)
                for index in get_label(row):
                    new_ids[normalize_label(classes[index])].append(row.id)
        # A class may be renamed, but not split, merged or given another class's name.
        shared_names = (name for name in old_ids.keys() & new_ids.keys() if not _is_index(name))
        if Counter(map(tuple, old_ids.values())) != Counter(map(tuple, new_ids.values())) or any(
            old_ids[name] != new_ids[name] for name in shared_names
        ):
            raise self._create_error("labels for the same rows")

    def _check_settings(self, metadata: RunMetadata) -> None:
        stored = _select_attack_settings(self._record, self._record.settings)
        current = _select_attack_settings(metadata, self._record.settings)
        if changed := find_changed_settings(stored, current):
            raise self._create_error(f"attack settings ({', '.join(changed)})")

    def _create_error(self, difference: str) -> SynbaError:
        return SynbaError(
            f"The baseline {self._directory.path} has other {difference}. Use its data and flags, "
            "or attack the earlier model again with these."
        )


def _select_attack_settings(record: RunMetadata, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of `record` that a baseline with the settings `stored` is compared on."""
    settings = record.settings
    selected = {key: settings[key] for key in _ATTACK_SETTINGS if key in settings}
    for name in _AUXILIARY_MODELS:  # A local model may have moved, so its digest comes first.
        selected[name] = settings.get(f"{name}_digest" if stored.get(f"{name}_digest") else name)
    target = settings.get("target")
    selected["target"] = None if target is None else normalize_label(record.classes[target])
    return selected


def _is_index(name: str) -> bool:
    """Whether `name` is a default one, which two models may give to different classes."""
    return name.removeprefix("label_").isdecimal()


def _pair_results(
    old_results: Iterable[Result], new_results: Iterable[Result]
) -> Iterable[tuple[Result, Result]]:
    """Both are in row order. An incomplete run lacks some of the baseline's rows."""
    remaining = iter(old_results)
    for new in new_results:
        for old in remaining:
            if old.id == new.id:
                yield old, new
                break
