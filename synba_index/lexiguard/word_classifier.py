"""A linear classifier on word vectors, which smooths the counts of rare words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from synba_index.hardening.config import TrainingConfig
from synba_index.hardening.directory import TrainingFailedError

# The classifier's prediction weighs as much as this many occurrences of the word.
_PREDICTION_WEIGHT = 4.0
# The classes' overall frequencies make up this fraction of it, which bounds the log ratios.
_SMOOTHING = 0.1
# A word's weight in the loss is its count up to this bound, since rare words need the classifier.
_MAX_WORD_WEIGHT = 5.0


class Estimate(NamedTuple):
    """Probabilities of shape (word, class)."""

    # From the word's vector alone.
    predicted: np.ndarray
    # From its counts, too.
    smoothed: np.ndarray


@dataclass(frozen=True)
class WordClassifier:
    vectors: Mapping[str, np.ndarray]
    config: TrainingConfig
    seed: int

    def fit(self, words: Sequence[str], counts: np.ndarray) -> Estimate:
        """`counts` is (word, class). A word's row may be all zeros."""
        vectors = torch.from_numpy(np.stack([self.vectors[word] for word in words]))
        features = (vectors - vectors.mean(dim=0)) / vectors.std()
        frequencies = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
        bias = torch.from_numpy(np.log(frequencies)).float()
        weights = self._train(features, bias, torch.from_numpy(counts).float())
        predicted = (features @ weights + bias).softmax(dim=1).numpy()
        if not np.isfinite(predicted).all():
            raise TrainingFailedError(
                "Training diverged: the weights are NaN or infinite. Lower --learning-rate."
            )
        predicted = (1 - _SMOOTHING) * predicted + _SMOOTHING * frequencies
        smoothed = counts + _PREDICTION_WEIGHT * predicted
        return Estimate(predicted, smoothed / smoothed.sum(axis=1, keepdims=True))

    def _train(
        self, features: torch.Tensor, bias: torch.Tensor, counts: torch.Tensor
    ) -> torch.Tensor:
        totals = counts.sum(dim=1, keepdim=True)
        (seen_rows,) = totals[:, 0].nonzero(as_tuple=True)
        targets = counts / totals.clamp(min=_MAX_WORD_WEIGHT)
        weights = torch.zeros(features.shape[1], counts.shape[1], requires_grad=True)
        optimizer = torch.optim.AdamW([weights], self.config.learning_rate)
        random = torch.Generator().manual_seed(self.seed)
        for _ in range(self.config.epochs):
            shuffled_rows = seen_rows[torch.randperm(len(seen_rows), generator=random)]
            for rows in shuffled_rows.split(self.config.batch_size):
                optimizer.zero_grad()
                cross_entropy(features[rows] @ weights + bias, targets[rows]).backward()
                optimizer.step()
        return weights.detach()
