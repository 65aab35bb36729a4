"""`synba harden`: train, validate and save a model and its control, then evaluate them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from synba_index.errors import SynbaError
from synba_index.hardening.config import HardeningConfig
from synba_index.hardening.directory import HardeningDirectory, HardeningRecord
from synba_index.hardening.evaluation import Evaluation, to_records, trust_own_pickle
from synba_index.hardening.findings import read_findings
from synba_index.hardening.refitted_model import RefittedModel
from synba_index.hardening.splits import open_labelled_dataset, split_dataset
from synba_index.hardening.trainable_model import TrainableModel
from synba_index.hardening.training_data import TrainingData
from synba_index.hardening.validation import ModelValidator
from synba_index.reporting.tables import TextTable
from synba_index.runs.engine_factory import learn_domain, open_victim
from synba_index.runs.fingerprint import compute_fingerprint
from synba_index.runs.settings import Settings
from synba_index.utils.hashing import compute_content_digest, hash_text
from synba_index.utils.progress import ProgressTracker
from synba_index.victims.loading import is_checkpoint_name
from synba_index.victims.options import is_url
from synba_index.victims.serialized import is_setfit_model

_CONTROL_DIRECTORY = "control"


class HardeningJob:
    """The constructor validates the inputs and writes nothing."""

    def __init__(
        self, model_name: str, data: Any, out: Path, settings: Settings, config: HardeningConfig
    ) -> None:
        _check_options(model_name, out, config)
        self._model_name, self._config = model_name, config
        self._directory = HardeningDirectory(out)
        self._dataset = dataset = open_labelled_dataset(data, settings)
        self._has_user_corpus = settings.corpus is not None
        self._settings = learn_domain(settings, dataset)
        self._model = self._load_model(self._directory)
        self.saved_path = self._model.get_saved_path(out)
        self._classes = self._model.victim.labels
        if config.uses_method("vanilla") and not (self._model.has_trained_head or config.findings):
            raise SynbaError(
                f"{model_name} has no classification head to attack. Run --method clean first."
            )
        self._split = split_dataset(dataset, self._model, settings, config)
        self._run_findings = config.findings and read_findings(
            config.findings, self._classes, self._split.held_out_rows
        )
        # A directory keeps its first choice, whatever --eval-limit is later.
        stored = self._directory.read_started_record()
        self._holds_out_swaps: bool = stored.settings.get("holds_out_swaps", config.eval_limit > 0)
        self._has_control = stored.has_control and config.method != "clean"
        self._evaluation = Evaluation(
            settings, config, dataset, self._classes, self._split.report_rows,
            self._has_control and (self._holds_out_swaps or not config.trains_on_swaps),
            self._run_findings.edits if self._run_findings else (),
        )  # fmt: skip

    def run(self, track: ProgressTracker) -> list[TextTable] | None:
        """Train unless that is done, then evaluate. Other processes of a launcher get None."""
        model, directory, config = self._model, self._directory, self._config
        with self._open_directory(model, directory, config) as is_finished:
            if model.is_main_process:
                self._train_and_validate(is_finished, track)
            elif not is_finished:
                self._train(model, directory, config, "Training", track)
            models = {"before": self._model_name} if model.has_trained_head else {}
            if config.eval_limit and self._has_control:
                models["control"] = str(self._train_control(track))
            models["after"] = str(self.saved_path)
            if not model.is_main_process:
                return None
            return self._evaluation.run(models, directory, track) if config.eval_limit else []

    def _load_model(self, directory: HardeningDirectory) -> TrainableModel:
        name, dataset, settings = self._model_name, self._dataset, self._settings
        model: TrainableModel
        if is_checkpoint_name(name) and not is_setfit_model(name):
            # Imported late, since the Trainer takes seconds to load.
            from synba_index.hardening.checkpoint_model import CheckpointModel

            training = self._config.training
            model = CheckpointModel(name, dataset, settings, training, directory.checkpoint_path)
        elif self._config.uses_method("tie") or self._config.uses_method("freelb"):
            raise SynbaError(
                f"--method {self._config.method} needs a Hugging Face classifier. Omit --method."
            )
        else:
            model = RefittedModel(name, dataset, settings)
        if model.victim.is_multi_label:
            raise SynbaError(f"{name} is multi-label. Only single-label models can be hardened.")
        return model

    @contextmanager
    def _open_directory(
        self, model: TrainableModel, directory: HardeningDirectory, config: HardeningConfig
    ) -> Iterator[bool]:
        """Yields whether the directory already holds the trained model."""
        record = HardeningRecord(settings=self._compute_fingerprint(config))
        with ExitStack() as stack:
            with model.run_main_process_first():
                if model.is_main_process:
                    stack.enter_context(directory.open_for_training(record))
                stored = directory.read_record()
                directory.check_settings(stored.settings, record.settings)
            yield stored.is_finished

    def _train_and_validate(self, is_finished: bool, track: ProgressTracker) -> None:
        model, directory, config = self._model, self._directory, self._config
        validator = ModelValidator(model, self._split, config.max_accuracy_drop)
        if is_finished:
            # An older release, or a higher --max-accuracy-drop, may have accepted this model.
            name, samples = str(self.saved_path), self._dataset.sample_texts
            settings = trust_own_pickle(self._settings, name)
            validator.validate(lambda: open_victim(name, settings, samples, self._classes))
        else:
            steps = self._train(model, directory, config, "Training", track)
            validator.validate(model.create_victim)
            directory.finish_training(model.save, steps=steps)

    def _train_control(self, track: ProgressTracker) -> Path:
        """The input model, trained as long on the rows alone."""
        config = replace(self._config, method="clean", findings=None)
        directory = HardeningDirectory(self._directory.path / _CONTROL_DIRECTORY)
        if self._model.is_main_process:
            self._directory.claim(_CONTROL_DIRECTORY)
        model = self._load_model(directory)
        with self._open_directory(model, directory, config) as is_finished:
            if not is_finished:
                steps = self._train(model, directory, config, "Training the control", track)
                if model.is_main_process:
                    directory.finish_training(model.save, steps=steps)
        return model.get_saved_path(directory.path)

    def _train(
        self,
        model: TrainableModel,
        directory: HardeningDirectory,
        config: HardeningConfig,
        task_name: str,
        track: ProgressTracker,
    ) -> int:
        findings = config.findings and self._run_findings
        data = TrainingData(
            self._split.training_rows, list(findings.unrejected.values()) if findings else [],
            self._holds_out_swaps, self._dataset, self._settings, config,
            directory.checkpoint_path, track,
        )  # fmt: skip
        return model.train(data, task_name)

    def _compute_fingerprint(self, config: HardeningConfig) -> dict[str, Any]:
        attack = compute_fingerprint(self._settings)
        # Stored records hold the digest of this exact representation.
        report_records = to_records(self._split.report_rows, self._classes)
        run_findings = self._run_findings
        findings = run_findings and [example[:2] for example in run_findings.all.values()]
        rejected_ids = run_findings and sorted(run_findings.all.keys() - run_findings.unrejected)
        rows = ", ".join(
            f"Row(id={row.id}, fields={row.fields!a}, label={row.label}, problem=None)"
            for row in self._split.training_rows
        )
        examples = f"[[{rows}], {report_records!a}, {findings!a}]"
        model_digest, _, dependency_digest = compute_content_digest(self._model_name).partition("+")
        is_tied = config.uses_method("tie")
        return attack | {
            "model": model_digest or self._model_name,
            "model_dependencies": dependency_digest,
            "classes": self._classes,
            "data": hash_text(examples),
            "rejected_findings": rejected_ids,
            "corpus": self._has_user_corpus,
            "method": config.method,
            "trains_on_recipe": config.trains_on_recipe,
            "holds_out_swaps": self._holds_out_swaps,
            "adversarial_share": config.adversarial_share,
            "freelb": asdict(config.freelb) if config.uses_method("freelb") else None,
            "tie": [config.tie_rounds, attack["index_checksum"]] if is_tied else None,
            "consistency": config.consistency_weight if config.uses_method("consistency") else None,
            **asdict(config.training),
        }


def _check_options(model_name: str, out: Path, config: HardeningConfig) -> None:
    if is_url(model_name):
        raise SynbaError("A model behind a URL cannot be trained. For it, use synba augment.")
    if Path(model_name).exists() and out.resolve().is_relative_to(Path(model_name).resolve()):
        raise SynbaError(
            "--out is in the input model's directory, which is never written to. Choose another."
        )
    if config.findings and not config.uses_method("vanilla"):
        raise SynbaError("--findings requires vanilla in --method.")
