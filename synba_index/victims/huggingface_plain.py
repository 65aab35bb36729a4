"""A Hugging Face classifier, called as its user calls it: one text at a time."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from synba_index.errors import SynbaError
from synba_index.models.classifier import get_logits
from synba_index.models.runner import get_max_length, use_eval_mode
from synba_index.text.document import Fields
from synba_index.victims.interface import Prediction, Victim, create_predictions, get_probe_texts
from synba_index.victims.scores import REGRESSION_MESSAGE

# A one-logit classifier is confident of each class on some texts: sigmoid(2) is 0.88. A regression
# target such as a rating, a similarity or a fraction does not pass -2.
_CONFIDENT_LOGIT = 2.0


class PlainHuggingFaceVictim(Victim):
    """The reference for the fast path, and the victim for a tokenizer without offsets."""

    def __init__(self, model: Any, tokenizer: Any, pipeline: Any = None) -> None:
        config = model.config
        if config.num_labels > 1 and config.problem_type == "regression":
            raise SynbaError(REGRESSION_MESSAGE)
        labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        self.labels = labels if len(labels) > 1 else ["0", "1"]
        self.model = model
        self.device = torch.device(model.device)
        # A copy, since each call stores its truncation settings in the tokenizer.
        self.tokenizer = copy.deepcopy(tokenizer)
        self._pipeline = copy.copy(pipeline)
        self.tokenizer_options: dict[str, Any] = {}
        self._may_be_regression = config.problem_type == "regression"
        if pipeline is not None:
            vars(self._pipeline).update(model=model, tokenizer=self.tokenizer, device=self.device)
            self.tokenizer_options = dict(pipeline._preprocess_params)
            activation = pipeline._postprocess_params.get("function_to_apply")
            self._may_be_regression &= getattr(activation, "value", None) != "sigmoid"
        # The log-probabilities of the probe texts, which each `attack` call needs.
        self.probe_cache: dict[tuple[Fields, ...], list[Sequence[float]]] = {}
        self.max_length = get_max_length(model, tokenizer)

    def check_samples(self, sample_texts: Sequence[Fields]) -> None:
        """Refuse a one-output "regression" model, unless its outputs are clearly logits."""
        if not self._may_be_regression:
            return
        logits = self.compute_reference_logits([*sample_texts, *get_probe_texts(sample_texts)])
        if logits.min() > -_CONFIDENT_LOGIT or logits.max() < _CONFIDENT_LOGIT:
            raise SynbaError(
                f'The model\'s problem_type is "regression". {REGRESSION_MESSAGE} If its output '
                "is a logit, set problem_type to null in its config."
            )
        self._may_be_regression = False

    def get_memory_size(self) -> int:
        return int(self.model.get_memory_footprint())

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self.verify(texts)

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        return create_predictions(self.compute_reference_logits(texts))

    def compute_logits(self, texts: Sequence[Fields]) -> np.ndarray:
        """Batched where that is possible, at the model's own precision."""
        return self.compute_reference_logits(texts)

    def compute_approximate_logits(self, texts: Sequence[Fields]) -> np.ndarray:
        """For screening."""
        return self.compute_logits(texts)

    def get_recheck_margin(self) -> float:
        """In log-odds: how far `compute_approximate_logits` may err at the decision boundary."""
        return 0.0

    def with_full_precision(self) -> Self:
        """A victim that screens at the model's own precision."""
        return self

    def compute_reference_logits(self, texts: Sequence[Fields]) -> np.ndarray:
        logits = []
        with use_eval_mode(self.model), torch.no_grad():
            for text in texts:
                inputs = self.tokenize(text)
                if self._pipeline is None:
                    output = self.model(**inputs.to(self.device))
                else:
                    output = self._pipeline.forward(inputs, **self._pipeline._forward_params)
                logits.append(get_logits(output).cpu())
        return torch.cat(logits).numpy()

    def tokenize(self, text: Fields) -> Any:
        """Tokenize with the user's options, and truncate only if the model's limit requires it."""

        def encode(options: dict[str, Any]) -> Any:
            if self._pipeline is None:
                return self.tokenizer(*text, return_tensors="pt", **options)
            pair = dict(zip(("text", "text_pair"), text, strict=False))
            return self._pipeline.preprocess(text[0] if len(text) == 1 else pair, **options)

        options = {"verbose": False} | self.tokenizer_options
        inputs = encode(options)
        if inputs["input_ids"].shape[1] > self.max_length:
            inputs = encode(options | {"truncation": True, "max_length": self.max_length})
        return inputs
