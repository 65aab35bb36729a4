"""Victims that read a Hugging Face classifier's logits differently: multi-label and zero-shot."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from synba_index.errors import SynbaError
from synba_index.text.document import Fields, Span
from synba_index.victims.huggingface_plain import PlainHuggingFaceVictim
from synba_index.victims.interface import Prediction, Victim, create_predictions
from synba_index.victims.labels import NO_LABEL
from synba_index.victims.multi_label import create_multi_label_predictions
from synba_index.victims.options import ModelOptions
from synba_index.victims.scores import THRESHOLD_MESSAGE
from synba_index.victims.screening import recheck_borderline
from synba_index.victims.templates import fill_template, find_placeholders

type LogitFunction = Callable[[Sequence[Fields]], np.ndarray]

# The default of the zero-shot pipeline in transformers.
_DEFAULT_HYPOTHESIS = "This example is {}."
_CLASS_PLACEHOLDERS = ("", "class", "label")


class _CheckpointVictim(Victim):
    _checkpoint: PlainHuggingFaceVictim
    _threshold: float | None

    def get_memory_size(self) -> int:
        return self._checkpoint.get_memory_size()

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._classify(self._checkpoint.compute_logits, texts)

    def predict_approximate(self, texts: Sequence[Fields]) -> list[Prediction]:
        predictions = self._classify(self._checkpoint.compute_approximate_logits, texts)
        margin = self._checkpoint.get_recheck_margin()
        return recheck_borderline(predictions, texts, self.predict, margin, self._threshold)

    def has_approximation(self) -> bool:
        return self._checkpoint.has_approximation()

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._classify(self._checkpoint.compute_reference_logits, texts)

    @abstractmethod
    def _classify(
        self, compute_logits: LogitFunction, texts: Sequence[Fields]
    ) -> list[Prediction]: ...


class ThresholdVictim(_CheckpointVictim):
    """Compares each label's sigmoid, or class 1's probability, with `threshold`."""

    def __init__(
        self, checkpoint: PlainHuggingFaceVictim, is_multi_label: bool, threshold: float | None
    ) -> None:
        self._checkpoint, self._threshold = checkpoint, threshold
        self.device, self.is_multi_label = checkpoint.device, is_multi_label
        self.labels = checkpoint.labels
        if is_multi_label:
            config = checkpoint.model.config
            self.labels = [*(str(config.id2label[i]) for i in range(config.num_labels)), NO_LABEL]
        elif threshold and len(self.labels) > 2:
            raise SynbaError(THRESHOLD_MESSAGE)

    def get_untruncated_spans(self, texts: Sequence[Fields]) -> list[list[Span] | None]:
        return self._checkpoint.get_untruncated_spans(texts)

    def _classify(self, compute_logits: LogitFunction, texts: Sequence[Fields]) -> list[Prediction]:
        create = create_multi_label_predictions if self.is_multi_label else create_predictions
        return create(compute_logits(texts), self._threshold)


class ZeroShotVictim(_CheckpointVictim):
    """An NLI model scores one hypothesis per class, as in the zero-shot pipeline."""

    def __init__(
        self,
        checkpoint: PlainHuggingFaceVictim,
        sample_texts: Sequence[Fields],
        options: ModelOptions,
        pipeline: Any = None,
    ) -> None:
        """A `pipeline` supplies the options that are not set."""
        defaults = pipeline._preprocess_params | pipeline._postprocess_params if pipeline else {}
        classes = list(options.classes or defaults.get("candidate_labels", ()))
        self.is_multi_label = options.multi_label or bool(defaults.get("multi_label"))
        if len(classes) < 2 - self.is_multi_label:
            raise SynbaError("A zero-shot model needs at least two --classes (classes= in Python).")
        if any(len(text) > 1 for text in sample_texts):
            raise SynbaError("A zero-shot model takes single texts. Give one --text-column.")
        if options.threshold and not self.is_multi_label and len(classes) > 2:
            raise SynbaError(THRESHOLD_MESSAGE)
        template = options.prompt or defaults.get("hypothesis_template", _DEFAULT_HYPOTHESIS)
        if find_placeholders(template).isdisjoint(_CLASS_PLACEHOLDERS):
            raise SynbaError(
                "For a zero-shot model, --prompt is the hypothesis, and must contain {class}."
            )
        self._hypotheses = [
            fill_template(template.strip(), dict.fromkeys(_CLASS_PLACEHOLDERS, name))
            for name in classes
        ]
        entailment_index = find_entailment_index(checkpoint.labels)
        self._entailment_index = -1 if entailment_index is None else entailment_index
        self._checkpoint, self._threshold = checkpoint, options.threshold
        self.labels = classes + [NO_LABEL] * self.is_multi_label
        self.device = checkpoint.device
        checkpoint.check_samples([(text, self._hypotheses[0]) for (text,) in sample_texts])

    def get_untruncated_spans(self, texts: Sequence[Fields]) -> list[list[Span] | None]:
        hypothesis = min(self._hypotheses, key=len)
        pairs = [(text, hypothesis) for (text,) in texts]
        return [spans and spans[:1] for spans in self._checkpoint.get_untruncated_spans(pairs)]

    def _classify(self, compute_logits: LogitFunction, texts: Sequence[Fields]) -> list[Prediction]:
        pairs = [(text, hypothesis) for (text,) in texts for hypothesis in self._hypotheses]
        logits = compute_logits(pairs).reshape(len(texts), len(self._hypotheses), -1)
        entailment = logits[..., self._entailment_index]
        if not self.is_multi_label:
            return create_predictions(entailment, self._threshold)
        contradiction = logits[..., -1 if self._entailment_index == 0 else 0]
        return create_multi_label_predictions(entailment - contradiction, self._threshold)


def find_entailment_index(labels: Sequence[str]) -> int | None:
    return next((i for i, name in enumerate(labels) if name.lower().startswith("entail")), None)
