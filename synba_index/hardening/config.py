"""The options of `synba harden` that are not attack settings. The command has their defaults."""

import math
from dataclasses import dataclass
from pathlib import Path

from synba_index.hardening.freelb import FreeLB


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int
    learning_rate: float
    batch_size: int


@dataclass(frozen=True)
class HardeningConfig:
    method: str
    training: TrainingConfig
    adversarial_share: float
    findings: Path | None
    freelb: FreeLB
    tie_rounds: int
    consistency_weight: float
    eval_data: str | None
    eval_limit: int
    check_recipe: str | None
    suite: Path | None
    max_accuracy_drop: float

    @property
    def trains_on_recipe(self) -> bool:
        """Whether --recipe generates training examples."""
        return self.uses_method("a2t") or (self.uses_method("vanilla") and not self.findings)

    @property
    def trains_on_swaps(self) -> bool:
        """Whether training draws on the index, apart from the user's own findings."""
        return self.trains_on_recipe or self.uses_method("tie") or self.uses_method("consistency")

    def count_extra(self, row_count: int) -> int:
        """The number of examples per epoch beyond the rows."""
        return math.ceil(self.adversarial_share * row_count)

    def uses_method(self, name: str) -> bool:
        return name in self.method.split("+")
