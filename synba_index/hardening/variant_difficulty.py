"""Measures how hard the user's model finds a row's variants."""

from collections.abc import Sequence
from typing import Any

from synba_index.data.dataset import Dataset
from synba_index.engine.context import Context
from synba_index.engine.goal import Goal, create_goal
from synba_index.engine.result import Row
from synba_index.engine.scheduler import Step, ask
from synba_index.errors import SynbaError
from synba_index.runs.engine_factory import open_victim
from synba_index.runs.settings import Settings
from synba_index.text.variant import Variant
from synba_index.utils.hashing import compute_content_digest
from synba_index.victims.interface import Prediction
from synba_index.victims.options import get_endpoint_identity, get_model_name, is_url


class DifficultyModel:
    def __init__(self, model: str, settings: Settings, dataset: Dataset) -> None:
        known_classes = dataset.get_known_classes(settings.label_map)
        self._victim = open_victim(model, settings, dataset.sample_texts, known_classes)
        dataset.match_labels(self._victim.labels, settings.label_map)
        if not settings.label_map and not settings.is_metered(model):
            dataset.check_label_order(self._victim)
        # The rows on which the model raised an exception. They get variants as without a model.
        self.failed_row_count = 0

    def measure_difficulty(
        self, row: Row, context: Context, variants: Sequence[Variant]
    ) -> Step[list[float]]:
        """The change in the log-odds against the row's label, scaled to a maximum size of 1."""
        texts = [context.original.fields, *(variant.fields for variant in variants)]
        try:
            predictions = yield from ask("victim", self._victim.predict, texts)
        except SynbaError:
            raise
        except Exception:
            self.failed_row_count += 1
            return [0.0] * len(variants)
        goal = create_goal(row, predictions[0])
        start, *scores = (_compute_score(goal, prediction) for prediction in predictions)
        scale = max(abs(score - start) for score in scores) or 1.0
        return [(score - start) / scale for score in scores]


def describe_model(model: str | None) -> dict[str, Any]:
    """The model's part of the fingerprint. It holds no credential."""
    if model is None:
        return {"model": None}
    if is_url(model):
        return {"model": get_endpoint_identity(model)}
    return {"model": compute_content_digest(model) or get_model_name(model)}


def _compute_score(goal: Goal, prediction: Prediction) -> float:
    """Without scores, 1 for a wrong decision and 0 for a right one."""
    if len(prediction.log_probs):
        return goal.compute_progress(prediction).score
    return float(goal.is_satisfied(prediction))
