"""Refits a scikit-learn pipeline, or the head of a sentence encoder, on rows and their variants."""

import copy
import pickle
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import joblib
import numpy as np
import torch

from synba_index.data.dataset import Dataset
from synba_index.errors import SynbaError, get_first_line
from synba_index.hardening.directory import TrainingFailedError
from synba_index.hardening.examples import Example, to_examples
from synba_index.hardening.trainable_model import TrainableModel
from synba_index.hardening.training_data import TrainingData
from synba_index.models.classifier import expand_binary_logits
from synba_index.runs.settings import Settings
from synba_index.utils.object_loader import is_file_reference
from synba_index.victims import serialized
from synba_index.victims.encoder_head import EncoderWithHead, find_encoder_with_head
from synba_index.victims.interface import Victim
from synba_index.victims.loading import load_named, load_victim

_VARIANTS_PER_ROW = 8
# For a head that is a torch module: Adam on all embeddings at once.
_HEAD_STEP_COUNT = 300
_HEAD_LEARNING_RATE = 1e-2


class RefittedModel(TrainableModel):
    def __init__(self, name: str, dataset: Dataset, settings: Settings) -> None:
        self._original = self._model = load_named(name, settings)
        self._dataset, self._settings = dataset, settings
        self._file_name = None
        if is_file_reference(name):
            self._file_name = "model.joblib"
        elif Path(name).is_file():
            self._file_name = f"model{Path(name).suffix.lower()}"
        self.victim = self.create_victim()
        encoder_with_head = find_encoder_with_head(self._model)
        if not encoder_with_head and not hasattr(self._model, "get_params"):
            raise SynbaError(
                f"{name} is neither a scikit-learn estimator nor an encoder with a head. Give a "
                "Hugging Face model by its directory, and for other models use synba augment."
            )
        if is_file_reference(name):
            _check_picklable(name, self._model)

    def train(self, data: TrainingData, task_name: str) -> int:
        """Every method fits as many examples, since their number scales the regularization."""
        config, random = data.config, Random(data.settings.seed)
        rows = to_examples(data.rows)
        examples = rows * (1 + _VARIANTS_PER_ROW)
        if config.uses_method("consistency"):
            examples[len(rows) :] = (
                Example(data.sampler.sample_variant(row.fields, random), row.label)
                for row in examples[len(rows) :]
            )
        fit_count = config.training.epochs if config.uses_method("a2t") else 1
        extra_count = config.count_extra(len(examples))
        on_progress, findings = data.track(task_name, fit_count), list[Example]()
        for epoch in range(fit_count):
            findings += data.get_findings(lambda: self._model, epoch, config.count_extra(len(rows)))
            extra = findings or random.sample(examples, len(examples))
            self._model = _refit(self._original, [*examples, *islice(cycle(extra), extra_count)])
            on_progress(epoch + 1)
        return fit_count

    def create_victim(self) -> Victim:
        dataset, settings = self._dataset, self._settings
        return load_victim(
            self._model, sample_texts=dataset.sample_texts, options=settings,
            known_classes=dataset.get_known_classes(settings.label_map),
        )  # fmt: skip

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        if self._file_name is None:
            serialized.save_setfit(self._model, directory)
        elif self._file_name.endswith(".joblib"):
            joblib.dump(self._model, directory / self._file_name)
        else:  # `pickle.load` cannot read joblib's arrays
            (directory / self._file_name).write_bytes(pickle.dumps(self._model))

    def get_saved_path(self, directory: Path) -> Path:
        return directory / (self._file_name or "")


def _check_picklable(name: str, model: Any) -> None:
    try:
        pickle.dumps(model)
    except Exception as error:  # Pickling can raise anything.
        raise SynbaError(
            f"{name} cannot be saved ({get_first_line(error)}). Replace its lambdas with "
            "functions of an importable module, or use synba augment."
        ) from error


def _refit(model: Any, examples: Sequence[Example]) -> Any:
    """A new object of the same type as `model`."""
    texts: list[Any] = [text[0] if len(text) == 1 else text for text, *_ in examples]
    labels = np.array([example.label for example in examples])
    if (parts := find_encoder_with_head(model)) is None:
        return _refit_estimator(model, texts, labels)
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    embeddings = np.asarray(parts.transform(list(rows)))[[rows[text] for text in texts]]
    refit = _refit_module if isinstance(parts.head, torch.nn.Module) else _refit_estimator
    head = refit(parts.head, embeddings, labels)
    if isinstance(model, EncoderWithHead):
        return replace(model, head=head)
    if isinstance(model, tuple):
        return model[0], head
    model = copy.copy(model)
    model.model_head = head
    return model


def _refit_estimator(estimator: Any, inputs: Any, labels: np.ndarray) -> Any:
    from sklearn.base import clone

    # A new search would validate on variants of its own training rows.
    if hasattr(estimator, "best_estimator_"):
        search = copy.copy(estimator)
        search.best_estimator_ = _refit_estimator(estimator.best_estimator_, inputs, labels)
        return search
    try:
        return clone(estimator).fit(inputs, np.asarray(estimator.classes_)[labels])
    except Exception as error:  # The user's estimator may raise anything.
        raise TrainingFailedError(
            f"Refitting the model failed ({get_first_line(error)}). Use synba augment, and fit "
            "it with your own code."
        ) from error


def _refit_module(head: torch.nn.Module, embeddings: Any, labels: np.ndarray) -> torch.nn.Module:
    head = copy.deepcopy(head).eval()
    inputs = torch.as_tensor(embeddings).to(next(head.parameters()))
    targets = torch.as_tensor(labels, device=inputs.device)
    optimizer = torch.optim.Adam(head.requires_grad_().parameters(), _HEAD_LEARNING_RATE)
    for _ in range(_HEAD_STEP_COUNT):
        optimizer.zero_grad()
        outputs = head(inputs)
        # SetFit's own head returns logits and probabilities.
        logits = expand_binary_logits(outputs[0] if isinstance(outputs, tuple) else outputs)
        torch.nn.functional.cross_entropy(logits, targets).backward()
        optimizer.step()
    return head
