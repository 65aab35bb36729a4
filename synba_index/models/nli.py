"""Natural language inference."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from synba_index.errors import SynbaError
from synba_index.models.classifier import ClassifierRunner


class Inference(NamedTuple):
    entailment: float
    contradiction: float

    @property
    def contradicts(self) -> bool:
        return self.contradiction > max(self.entailment, 1 - self.entailment - self.contradiction)


class NliModel:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.runner = ClassifierRunner(model, tokenizer)
        self.runner.tokenizer.encode_special_tokens = True
        if model.config.model_type == "deberta-v2" and model.config.relative_attention:
            for layer in model.base_model.encoder.layer:
                layer.attention.self.register_forward_pre_hook(_crop_positions, with_kwargs=True)
        indices = {str(name).lower(): index for index, name in model.config.id2label.items()}
        if not set(Inference._fields) <= set(indices):
            raise SynbaError(
                f"The --nli-model has labels {list(indices)}. Name a three-way NLI model."
            )
        self._columns = [indices[name] for name in Inference._fields]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Probabilities for (premise, hypothesis) pairs."""
        logits = torch.from_numpy(self.runner.compute_logits(pairs)).double()
        if not logits.isfinite().all():
            raise ArithmeticError("the NLI model returned a score that is not a finite number")
        return [Inference(*row) for row in logits.softmax(dim=1)[:, self._columns].tolist()]


def _crop_positions(attention: Any, args: Any, kwargs: Any) -> Any:
    """Passes DeBERTa's attention only the relative positions that the batch has.

    It would otherwise project all 512 in every layer, which costs more than a short text does.
    """
    embeddings = kwargs["rel_embeddings"]
    centre = len(embeddings) // 2
    attention.pos_ebd_size = radius = min(args[0].shape[1], centre)
    return args, kwargs | {"rel_embeddings": embeddings[centre - radius : centre + radius]}
