"""Fuses the index's scores with the masked LM's log-probabilities, for many spans at once.

Tensors have the shape (spans, replacements), and -inf marks an unknown log-probability.
"""

import json
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import torch
from scipy.special import logit

from synba_index.candidates.weights import Weights

# Fitted to labelled swaps by build/fit_scores.py.
COEFFICIENTS = json.loads((resources.files(__package__) / "swap_scores.json").read_text())
FITTED_WEIGHTS = Weights(*COEFFICIENTS["weights"])
# The nats per Zipf unit that a log-probability owes to frequency alone.
_FREQUENCY_SLOPE = 1.6
_MIN_LOG_PROB = -16.0


class MaskScores(NamedTuple):
    """Column 0 is the original word, and the others are its replacements."""

    log_probs: torch.Tensor
    zipfs: torch.Tensor
    senses: torch.Tensor


def compute_component_score(component: str, columns: Mapping[str, Any]) -> Any:
    """A score from 0 to 1 from the component's features, which are arrays or tensors."""
    coefficients = COEFFICIENTS[component]
    total = sum(coefficients[name] * column for name, column in columns.items())
    return (total + coefficients["bias"]).clip(0, 1)


def get_mlm_features(scores: MaskScores) -> dict[str, torch.Tensor]:
    is_known = scores.log_probs.isfinite()
    log_probs = scores.log_probs.clamp(min=_MIN_LOG_PROB)
    # How much better than its frequency predicts a word fits the sentence.
    fits = (log_probs - _FREQUENCY_SLOPE * scores.zipfs + 14).masked_fill(~is_known, -torch.inf)
    same_sense = scores.senses[:, 1:, None] == scores.senses[:, None, 1:]
    sense_fits = fits[:, None, 1:].masked_fill(~same_sense, -torch.inf).amax(dim=2)
    best_fits = fits[:, 1:].amax(dim=1, keepdim=True)
    known, original_known = is_known[:, 1:], is_known[:, :1].expand_as(sense_fits)
    both_known, sense_known = known & original_known, sense_fits.isfinite()

    def select(condition: torch.Tensor, values: torch.Tensor, low: int, high: int) -> torch.Tensor:
        return torch.where(condition, values.clamp(low, high), 0)

    return {
        "known": known.float(),
        "log_prob": select(known, log_probs[:, 1:] + 8, -8, 8),
        "fit": select(known, fits[:, 1:], -8, 8),
        "relative_log_prob": select(both_known, log_probs[:, 1:] - log_probs[:, :1], -10, 2),
        "original_known": original_known.float(),
        "original_log_prob": select(original_known, log_probs[:, :1] + 4, -8, 4),
        "sense_fit": select(sense_known, sense_fits, -8, 8),
        "unknown_sense_fit": select(sense_known & ~known, sense_fits, -8, 8),
        "relative_sense_fit": select(sense_known & original_known, sense_fits - fits[:, :1], -8, 3),
        "sense_lead": select(sense_known, sense_fits - best_fits, -6, 0),
    }


def fuse_scores(weights: Weights, mlm: Any, thesaurus: Any, embedding: Any) -> Any:
    """The weighted mean of the three components, which are arrays or tensors."""
    return weights.fuse(mlm, thesaurus, embedding) / sum(weights)


def compute_log_odds(score: Any) -> Any:
    """The log-odds that a reader accepts a swap, from its fused score alone."""
    return COEFFICIENTS["slope"] * (score - COEFFICIENTS["midpoint"])


def compute_score(trust: float) -> float:
    """The fused score at which the estimated trust equals `trust`."""
    return float(logit(trust) / COEFFICIENTS["slope"] + COEFFICIENTS["midpoint"])
