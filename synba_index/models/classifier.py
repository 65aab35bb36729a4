"""Batched inference with a Hugging Face sequence classifier."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from synba_index.models.runner import Inputs, ModelRunner, TokenIds, get_text_config, use_eval_mode


class ClassifierRunner(ModelRunner):
    def compute_logits(self, texts: Sequence[Sequence[str]], splice: bool = False) -> np.ndarray:
        ids, type_ids = self.splice(texts) if splice else self.get_token_ids(self.encode(texts))
        with use_eval_mode(self.model), self.use_pad_id(ids), torch.no_grad():
            return self.run(lambda inputs, _: self.forward(inputs), ids, type_ids)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False), self.restrict_last_layer(None):
            return get_logits(self.model(**inputs))

    @contextmanager
    def use_pad_id(self, ids: TokenIds) -> Iterator[None]:
        """Temporarily set `pad_token_id` in a config where it is None."""
        config = get_text_config(self.model)
        if getattr(config, "pad_token_id", 0) is not None:
            yield
            return
        # A decoder classifies at the last token that is not padding, so no text may end in it.
        last_ids = {sequence[-1] for sequence in ids if sequence}
        config.pad_token_id = self.pad_id = min(set(range(len(last_ids) + 1)) - last_ids)
        try:
            yield
        finally:
            config.pad_token_id = None


def get_logits(output: Any) -> torch.Tensor:
    """The output is a tuple if the config has `return_dict=False`."""
    logits: torch.Tensor = output[0] if isinstance(output, tuple) else output["logits"]
    return logits.float()


def expand_binary_logits(logits: torch.Tensor) -> torch.Tensor:
    """Convert a single sigmoid output to the logits of two classes."""
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


def get_word_embeddings(model: Any) -> Any:
    # BART's shared embedding module is never called.
    encoder = model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model
    return encoder.get_input_embeddings()
