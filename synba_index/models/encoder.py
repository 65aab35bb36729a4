"""Sentence embeddings."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from synba_index.models.low_precision import CHECK_TEXTS, convert_runner
from synba_index.models.runner import Inputs, ModelRunner, get_max_length

# Above the rounding error of float16 in a unit vector's components.
_TOLERANCE = 2e-3
# Between a text's vectors from the model and from its low-precision copy.
_MIN_COPY_COSINE = 0.995


class SentenceEncoder:
    """A sentence-transformers model, run on batches with less padding than its own."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.runner: ModelRunner | None = None
        # A static model has no transformer, and only `encode` applies a prompt.
        transformer = getattr(model[0], "auto_model", None)
        if transformer is not None and model.tokenizer.is_fast and not model.default_prompt_name:
            expected = self.embed(CHECK_TEXTS)
            max_length = min(model.max_seq_length, get_max_length(transformer, model.tokenizer))
            self.runner = ModelRunner(transformer, model.tokenizer, max_length)
            actual = self.embed(CHECK_TEXTS)
            if np.shape(actual) != np.shape(expected) or not np.allclose(
                actual, expected, atol=_TOLERANCE
            ):
                self.runner = None

    def lower_precision(self) -> None:
        """Switch to a low-precision copy of the model, if there is an accurate one."""
        if (original := self.runner) is None:
            return
        model, expected = self._model, self.embed(CHECK_TEXTS)

        def is_accurate(runner: ModelRunner) -> bool:
            self._model, self.runner = deepcopy(model, {id(original.model): runner.model}), runner
            return bool(np.vecdot(self.embed(CHECK_TEXTS), expected).min() >= _MIN_COPY_COSINE)

        if not convert_runner(original, is_accurate):
            self._model, self.runner = model, original

    def embed(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Unit vectors."""
        if self.runner is None:
            vectors = self._model.encode(
                list(texts), normalize_embeddings=True, show_progress_bar=False
            )
            return list(vectors.astype(np.float32))

        def forward(inputs: Inputs, _: list[int]) -> torch.Tensor:
            return torch.nn.functional.normalize(self._model(inputs)["sentence_embedding"].float())

        ids, _ = self.runner.splice([(text.strip(),) for text in texts])
        with torch.no_grad():
            return list(self.runner.run(forward, ids))
