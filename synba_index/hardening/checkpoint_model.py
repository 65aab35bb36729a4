"""Fine-tunes a Hugging Face classifier, or a base model with a new head."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from synba_index.data.dataset import Dataset
from synba_index.errors import SynbaError
from synba_index.hardening.config import TrainingConfig
from synba_index.hardening.examples import Example, to_examples
from synba_index.hardening.trainable_model import TrainableModel
from synba_index.hardening.trainer import ClassifierTrainer, create_training_set
from synba_index.hardening.training import create_training_arguments, train
from synba_index.hardening.training_data import TrainingData
from synba_index.hardening.tying import tie_synonyms
from synba_index.models.loading import MissingHeadError, load_pretrained
from synba_index.runs.settings import Settings
from synba_index.victims.interface import Victim
from synba_index.victims.loading import load_victim

_AUTO_CLASS = "AutoModelForSequenceClassification"


class CheckpointModel(TrainableModel):
    def __init__(
        self,
        name: str,
        dataset: Dataset,
        settings: Settings,
        config: TrainingConfig,
        checkpoint_directory: Path,
    ) -> None:
        self._arguments = create_training_arguments(
            checkpoint_directory, config, settings.seed, settings.device
        )
        self.is_main_process = self._arguments.process_index == 0
        self._sample_texts = dataset.sample_texts
        options: dict[str, Any] = {
            "trust_remote_code": settings.trust_remote_code,
            "dtype": torch.float32,
        }
        try:
            model, tokenizer = load_pretrained(_AUTO_CLASS, name, head="classification", **options)
        except MissingHeadError:
            self.has_trained_head = False
            torch.manual_seed(settings.seed)
            options |= _create_label_options(dataset, settings)
            model, tokenizer = load_pretrained(_AUTO_CLASS, name, head=None, **options)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        text_config = model.config.get_text_config()
        if getattr(text_config, "pad_token_id", None) not in range(len(tokenizer)):
            text_config.pad_token_id = tokenizer.pad_token_id
        self._model, self._tokenizer = model.to(self._arguments.device), tokenizer
        self.victim = self.create_victim()

    def train(self, data: TrainingData, task_name: str) -> int:
        config, settings = data.config, data.settings

        def get_findings(epoch: int, count: int) -> Sequence[Example]:
            if config.uses_method("a2t") and not (epoch or self.has_trained_head):
                return []
            return data.get_findings(lambda: (self._model, self._tokenizer), epoch, count)

        if config.uses_method("vanilla"):
            with self.run_main_process_first():
                get_findings(0, 0)  # before training changes the model
        if config.uses_method("tie"):
            tie_synonyms(
                self._model, self._tokenizer, settings.load_resources(), config.tie_rounds,
                settings.protect, data.holds_out_swaps,
            )  # fmt: skip
        sampler = data.sampler if config.uses_method("consistency") else None
        training_set = create_training_set(
            to_examples(data.rows),
            config.count_extra(len(data.rows)),
            settings.seed,
            get_findings,
            sampler,
        )
        trainer = ClassifierTrainer(
            self._model, self._tokenizer, training_set, self._arguments,
            config.freelb if config.uses_method("freelb") else None, config.consistency_weight,
        )  # fmt: skip
        train(trainer, task_name, data.track)
        self._model = trainer.accelerator.unwrap_model(self._model, keep_fp32_wrapper=False)
        return int(trainer.state.global_step)

    def create_victim(self) -> Victim:
        return load_victim(self._model, self._tokenizer, sample_texts=self._sample_texts)

    def save(self, directory: Path) -> None:
        self._model.save_pretrained(directory)
        self._tokenizer.save_pretrained(directory)

    @contextmanager
    def run_main_process_first(self) -> Iterator[None]:
        with self._arguments.main_process_first(local=False):
            yield


def _create_label_options(dataset: Dataset, settings: Settings) -> dict[str, Any]:
    classes = list(dict.fromkeys(map(str, settings.label_map.values())))
    classes = classes or dataset.infer_class_names()
    if len(classes) < 2:
        raise SynbaError("The data has a single label. A classifier needs two.") from None
    return {
        "id2label": dict(enumerate(classes)),
        "label2id": {label: index for index, label in enumerate(classes)},
    }
