"""A sentence encoder with a classification head, such as a SetFit model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from synba_index.models.runner import use_eval_mode


@dataclass
class EncoderWithHead:
    """`head` is a scikit-learn estimator, or a torch module that returns logits."""

    encoder: Any
    head: Any
    labels: Sequence[str] | None = None
    normalize_embeddings: bool = False

    def transform(self, texts: list[str]) -> Any:
        options = {"normalize_embeddings": True} if self.normalize_embeddings else {}
        encode = self.encoder.encode
        if not isinstance(self.encoder, torch.nn.Module):
            return encode(texts, **options)
        with use_eval_mode(self.encoder):
            return encode(texts, show_progress_bar=False, **options)

    def score_with_module(self, texts: list[str]) -> Any:
        """SetFit's own head module has `predict_proba`."""
        embeddings = torch.as_tensor(self.transform(texts)).to(next(self.head.parameters()))
        with use_eval_mode(self.head), torch.no_grad():
            return getattr(self.head, "predict_proba", self.head)(embeddings)


def find_encoder_with_head(model: Any) -> EncoderWithHead | None:
    """The parts of an (encoder, head) pair or of a SetFitModel."""
    if isinstance(model, tuple) and len(model) == 2 and hasattr(model[0], "encode"):
        return EncoderWithHead(*model)
    if hasattr(model, "model_body") and hasattr(model, "model_head"):
        return EncoderWithHead(
            model.model_body, model.model_head, model.labels, model.normalize_embeddings
        )
    return model if isinstance(model, EncoderWithHead) else None
