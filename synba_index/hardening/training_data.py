"""What a method trains on besides the rows: findings and sampled variants."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from synba_index.candidates.contextual import ContextualParaphrases, OfflineParaphrases
from synba_index.data.dataset import Dataset
from synba_index.engine.engine import Engine
from synba_index.engine.interfaces import Recipe
from synba_index.engine.result import Row
from synba_index.hardening.config import HardeningConfig
from synba_index.hardening.examples import Example
from synba_index.hardening.findings import FindingGenerator
from synba_index.hardening.held_out_swaps import NoHeldOutSwaps
from synba_index.hardening.sampling import VariantSampler
from synba_index.recipes.synba import SYNBA_OFFLINE
from synba_index.runs.engine_factory import build_engine, find_frozen_fields
from synba_index.runs.settings import Settings
from synba_index.utils.progress import ProgressTracker

# The offline recipe, with the candidates that the default recipe considers.
_SAMPLING_RECIPE = SYNBA_OFFLINE.replace(
    candidates=OfflineParaphrases(min_trust=ContextualParaphrases.min_trust)
)


@dataclass(frozen=True)
class TrainingData:
    rows: Sequence[Row]
    # From --findings.
    run_findings: Sequence[Example]
    holds_out_swaps: bool
    dataset: Dataset
    settings: Settings
    config: HardeningConfig
    cache_directory: Path
    track: ProgressTracker

    def get_findings(
        self, get_model: Callable[[], Any], epoch: int, count: int
    ) -> Sequence[Example]:
        """The method's findings for an epoch. `get_model` returns the current model."""
        if not self.config.trains_on_recipe:
            return self.run_findings

        def create_engine() -> Engine:
            columns, samples = self.dataset.columns.texts, self.dataset.sample_texts
            engine = build_engine(get_model(), self.settings, columns, samples)
            engine.recipe = self._restrict_swaps(engine.recipe)
            return engine

        generator = FindingGenerator(
            create_engine, self.rows, self.settings.seed, self.cache_directory, self.track
        )
        if self.config.uses_method("a2t"):
            return generator.generate(epoch, count)
        return generator.generate(0, len(self.rows))

    @cached_property
    def sampler(self) -> VariantSampler:
        return VariantSampler(
            [row.fields for row in self.rows],
            self._restrict_swaps(_SAMPLING_RECIPE),
            self.settings.bind_corpus(self.dataset),
            find_frozen_fields(self.settings, self.dataset.columns.texts),
            self.track("Finding swaps", len(self.rows)),
        )

    def _restrict_swaps(self, recipe: Recipe) -> Recipe:
        if not self.holds_out_swaps:
            return recipe
        return recipe.replace(constraints=(*recipe.constraints, NoHeldOutSwaps()))
