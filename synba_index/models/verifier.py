"""Compares a swap's old and new wording in context, with an adapted NLI model.

The adapter is a low-rank update (Hu et al. 2021) of `defaults.VERIFIER_MODEL`, and a head on the
states of both wordings. build/fit_scores.py fits it. It is applied through hooks, so that the
cached model itself stays unchanged.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib import resources
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load
from scipy.special import expit, logit
from torch import nn

from synba_index.models.nli import NliModel
from synba_index.models.runner import Inputs

_RANK = 16
_ADAPTED_MODULES = ("query_proj", "value_proj", "intermediate.dense")
_HEAD_WIDTH = 64
WEIGHTS_FILE = resources.files(__package__) / "verifier.safetensors"


class SwapPair(NamedTuple):
    """The texts before the swap differ only in a repaired article."""

    old_before: str
    old: str
    new_before: str
    new: str
    after: str

    @property
    def texts(self) -> tuple[str, str]:
        return self.old_before + self.old + self.after, self.new_before + self.new + self.after


class Adapter(nn.Module):
    def __init__(self, encoder: nn.Module, width: int) -> None:
        super().__init__()
        self._targets = [
            module for name, module in encoder.named_modules() if name.endswith(_ADAPTED_MODULES)
        ]
        self.updates = nn.ModuleList(
            nn.Sequential(
                nn.Linear(module.in_features, _RANK, bias=False),
                nn.Linear(_RANK, module.out_features, bias=False),
            )
            for module in self._targets
        )
        self.head = nn.Sequential(
            nn.Linear(4 * width, _HEAD_WIDTH), nn.GELU(), nn.Linear(_HEAD_WIDTH, 1)
        )
        # The weights of the head's output and of the fused score's log-odds, and a bias.
        self.calibration = nn.Parameter(torch.tensor([1.0, 0.0, 0.0]), requires_grad=False)

    def forward(self, encoder: nn.Module, inputs: Inputs, bounds: torch.Tensor) -> torch.Tensor:
        """`bounds` has the shape (batch, 2, 2): the token ranges of the old and new wording."""
        with self._attach():
            states = encoder(**inputs).last_hidden_state
        indices = torch.arange(states.shape[1], device=states.device)
        masks = ((bounds[..., :1] <= indices) & (indices < bounds[..., 1:])).to(states.dtype)
        old, new = (masks @ states / masks.sum(dim=2, keepdim=True).clamp(min=1)).unbind(dim=1)
        output: torch.Tensor = self.head(torch.cat([states[:, 0], old, new, old * new], dim=1))
        return output[:, 0].float()

    @contextmanager
    def _attach(self) -> Iterator[None]:
        def add_update(
            update: nn.Module, _: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor
        ) -> torch.Tensor:
            return output.add_(update(*inputs))

        with ExitStack() as hooks:
            for module, update in zip(self._targets, self.updates, strict=True):
                hooks.enter_context(module.register_forward_hook(partial(add_update, update)))
            yield


class EntailmentVerifier:
    """For the user's own NLI model, which has no adapter: entailment in both directions."""

    def __init__(self, nli: NliModel) -> None:
        self._nli = nli

    def compare(self, pairs: Sequence[SwapPair]) -> list[float]:
        """The log-odds that each swap keeps the meaning."""
        texts = [pair.texts for pair in pairs]
        inferences = self._nli.infer([*texts, *((new, old) for old, new in texts)])
        probabilities = np.reshape([inference.entailment for inference in inferences], (2, -1))
        return list(logit(probabilities.min(axis=0)).tolist())

    def compute_trust(self, log_odds: float, prior_log_odds: float) -> float:
        return float(expit(log_odds) * expit(prior_log_odds))


class AdaptedVerifier(EntailmentVerifier):
    def __init__(self, nli: NliModel, adapter: Adapter) -> None:
        super().__init__(nli)
        self._adapter = adapter
        self._calibration: list[float] = adapter.calibration.tolist()

    def compare(self, pairs: Sequence[SwapPair]) -> list[float]:
        runner = self._nli.runner
        token_ids, bounds = encode_pairs(self._nli, pairs)

        def forward(inputs: Inputs, rows: list[int]) -> torch.Tensor:
            output: torch.Tensor = self._adapter(
                runner.model.base_model, inputs, runner.to_tensor(bounds[rows])
            )
            return output

        with torch.no_grad():
            return list(runner.run(forward, token_ids).tolist())

    def compute_trust(self, log_odds: float, prior_log_odds: float) -> float:
        weight, prior_weight, bias = self._calibration
        return float(expit(weight * log_odds + prior_weight * prior_log_odds + bias))


def encode_pairs(nli: NliModel, pairs: Sequence[SwapPair]) -> tuple[list[list[int]], np.ndarray]:
    """The token ids of each pair of texts, and the token ranges of the old and new wording."""
    encodings = nli.runner.encode([pair.texts for pair in pairs], offsets=True)
    bounds = np.zeros((len(pairs), 2, 2), dtype=np.int64)
    for row, (pair, encoding) in enumerate(zip(pairs, encodings, strict=True)):
        tokens = list(enumerate(zip(encoding.sequence_ids, encoding.offsets, strict=True)))
        for side, (before, text) in enumerate(
            ((pair.old_before, pair.old), (pair.new_before, pair.new))
        ):
            indices = [
                index
                for index, (sequence, (start, end)) in tokens
                if sequence == side and end > len(before) and start < len(before) + len(text)
            ]
            bounds[row, side] = (indices[0], indices[-1] + 1) if indices else 0
    return [encoding.ids for encoding in encodings], bounds


def create_adapter(nli: NliModel) -> Adapter:
    model = nli.runner.model
    return Adapter(model.base_model, model.config.hidden_size)


@lru_cache(maxsize=1)
def create_verifier(nli: NliModel, adapted: bool) -> EntailmentVerifier:
    if not adapted:
        return EntailmentVerifier(nli)
    with torch.random.fork_rng([]):  # initialising the layers must not advance the caller's seed
        adapter = create_adapter(nli)
    adapter.load_state_dict(load(WEIGHTS_FILE.read_bytes()))
    verifier = AdaptedVerifier(nli, adapter)
    adapter.to(nli.runner.device, nli.runner.model.dtype).eval()
    return verifier
