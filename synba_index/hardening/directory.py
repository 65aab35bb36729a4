"""The output directories of training commands."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from synba_index.errors import SynbaError
from synba_index.models.loading import silence_transformers
from synba_index.utils.output_directory import DirectoryRecord, OutputDirectory

_CHECKPOINTS = "checkpoints"
# These recipes made single-word swaps in release 0.1.0, which wrote format 1.
_REDESIGNED_RECIPES = ("synba", "synba-offline")


class TrainingFailedError(SynbaError):
    """Training produced an unusable model."""


class TrainingRecord(DirectoryRecord, kw_only=True, omit_defaults=True):
    @property
    def is_finished(self) -> bool:
        raise NotImplementedError


class TrainingDirectory[R: TrainingRecord](OutputDirectory[R]):
    """Holds checkpoints during training, and a model only after training succeeded."""

    @property
    def checkpoint_path(self) -> Path:
        return self.path / _CHECKPOINTS

    def migrate_record(self, record: R) -> R:
        if not record.is_finished:
            record.files[_CHECKPOINTS] = []
        return record

    @contextmanager
    def open_for_training(self, record: R) -> Iterator[R]:
        """Lock the directory, and create or resume it. Failed training leaves nothing in it."""
        with self.lock():
            # An attempt that saved nothing does not bind the directory to its settings.
            if self.record_path.exists() and not any(self.checkpoint_path.glob("*")):
                self._discard_unfinished()
            record.files[_CHECKPOINTS] = []
            try:
                yield self.create_or_resume(record, require_empty=True)
            except TrainingFailedError:
                self._discard_unfinished()
                raise

    def finish_training(self, save_model: Callable[[Path], object], **record_fields: object) -> R:
        """Install the files that `save_model` writes, update the record and remove checkpoints."""
        staging_path = self.checkpoint_path / "final"
        with silence_transformers():
            save_model(staging_path)
        names = [path.name for path in staging_path.iterdir()]
        self.check_writable(*names)
        for name in names:
            if (staging_path / name).is_dir():
                shutil.copytree(staging_path / name, self.claim(name), dirs_exist_ok=True)
            else:
                with self.write_file(name) as temporary_path:
                    (staging_path / name).replace(temporary_path)
        files = self.read_record().files
        del files[_CHECKPOINTS]
        record = self.update_record(files=files, **record_fields)
        shutil.rmtree(self.checkpoint_path)
        return record

    def _discard_unfinished(self) -> None:
        if not self.read_record().is_finished:
            shutil.rmtree(self.checkpoint_path, ignore_errors=True)
            self.record_path.unlink()


class AttackMetrics(msgspec.Struct):
    original_accuracy: float | None
    accuracy_under_attack: float | None
    attack_success_rate: float | None
    attack_success_interval: tuple[float, float] | None


class HardeningRecord(TrainingRecord, kw_only=True):
    steps: int | None = None
    # False for a directory of an older format, whose report keeps its columns and its attacks.
    has_control: bool = True
    # Keyed by "before", "control" or "after", then by the attack's name.
    results: dict[str, dict[str, AttackMetrics]] | None = None
    # By the same stages: the fraction of the suite's cases that the model passes.
    suite_accuracy: dict[str, float] | None = None

    @property
    def is_finished(self) -> bool:
        return self.steps is not None


class HardeningDirectory(TrainingDirectory[HardeningRecord]):
    record_name = "hardening.json"
    record_type = HardeningRecord
    format_version = 3

    def read_started_record(self) -> HardeningRecord:
        """An empty record if the directory holds neither a model nor a checkpoint."""
        if self.record_path.is_file():
            record = self.read_record()
            if record.is_finished or any(self.checkpoint_path.glob("*")):
                return record
        return HardeningRecord()

    def migrate_record(self, record: HardeningRecord) -> HardeningRecord:
        settings, title = record.settings, b"Before and after hardening"
        settings["holds_out_swaps"] = record.has_control = False
        if record.format_version == 2:
            return record
        settings["recipe_digest"] = settings.pop("recipe")
        settings["protect"] = sorted(settings["protect"])
        settings |= {"synonyms_digest": "", "corpus": False}
        if record.is_finished:
            record.files["attacks"] = []
            self.claim_matching(record, {"hardening.txt": title, "hardening.html": title})
        return super().migrate_record(record)

    def create_or_resume(
        self, record: HardeningRecord, *, require_empty: bool = False
    ) -> HardeningRecord:
        if self.record_path.exists() and _is_redesigned(
            self.read_record().settings, record.settings
        ):
            # The record keeps the digest of the recipe that the work began with.
            self.check_settings(self.read_record().settings, record.settings)
            return self.update_record()
        return super().create_or_resume(record, require_empty=require_empty)

    def check_settings(self, stored: Mapping[str, Any], current: Mapping[str, Any]) -> None:
        is_redesigned = _is_redesigned(stored, current)
        # Format 1 digested users' components differently.
        has_user_components = current["recipe_file_digest"] or current["search_file_digest"]
        if is_redesigned or (_is_format_1(stored) and has_user_components):
            stored = {key: value for key, value in stored.items() if key != "recipe_digest"}
        super().check_settings(stored, current)
        if not is_redesigned:
            return
        record, name = self.read_record(), current["recipe"]
        if record.results:  # The first result is that of --recipe.
            super().check_settings({"recipe": next(iter(record.results["after"]))}, current)
        if current["trains_on_recipe"] and not record.is_finished:
            raise SynbaError(
                f"{self.path} is partly trained on findings by a recipe of SynBA 0.1.0 that "
                f"differs from the current {name}. Finish it with 0.1.0, or choose another --out."
            )


def _is_format_1(settings: Mapping[str, Any]) -> bool:
    return "search" not in settings


def _is_redesigned(stored: Mapping[str, Any], current: Mapping[str, Any]) -> bool:
    return _is_format_1(stored) and current["recipe"] in _REDESIGNED_RECIPES
