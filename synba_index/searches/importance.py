"""The published rankings of a text's words."""

from enum import Enum

import numpy as np

from synba_index.engine.attempt import Attempt
from synba_index.engine.goal import compute_goal_probability
from synba_index.engine.scheduler import Step


class Importance(Enum):
    """Stored recipe digests hash the values."""

    GRADIENT = "by_gradient"
    DELETION = "by_deletion"
    UNKNOWN_TOKEN = "by_unknown"
    WEIGHTED_SALIENCY = "by_weighted_saliency"


def compute_importance(attempt: Attempt, method: Importance) -> Step[np.ndarray]:
    """One value per editable position. A victim without gradients is ranked by deletion."""
    context = attempt.context
    if method is Importance.GRADIENT and attempt.victim.supports_gradients:
        return (yield from attempt.saliency(context.original, context.positions)).importance
    if method is Importance.WEIGHTED_SALIENCY:
        return (yield from _compute_weighted_saliency(attempt))
    placeholder = "[UNK]" if method is Importance.UNKNOWN_TOKEN else ""
    return (yield from attempt.compute_occlusion_scores(context.positions, placeholder))


def _compute_weighted_saliency(attempt: Attempt) -> Step[np.ndarray]:
    """PWWS: the softmax of each word's saliency, times the score of its best swap."""
    context = attempt.context
    increases = yield from compute_importance(attempt, Importance.UNKNOWN_TOKEN)
    saliency = np.exp(compute_goal_probability(increases + attempt.start.score))
    candidates = yield from context.candidates(context.original, context.positions)
    variants = list(map(context.original.with_swaps, candidates))
    variants = yield from context.passing(variants, "before_query")
    best_scores = dict.fromkeys(context.positions, -np.inf)
    for outcome in (yield from attempt.query(variants, "importance")):
        (position,) = outcome.variant.positions
        best_scores[position] = max(best_scores[position], outcome.score)
    probabilities = compute_goal_probability(np.array(list(best_scores.values())))
    return np.asarray(saliency / saliency.sum() * probabilities)
