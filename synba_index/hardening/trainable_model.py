"""What `synba harden` needs from each kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from synba_index.hardening.training_data import TrainingData
from synba_index.victims.interface import Victim


class TrainableModel(ABC):
    # The model as it was loaded. Valid until `train` is called.
    victim: Victim
    has_trained_head = True
    # False in the other processes of a launcher, which only train.
    is_main_process = True

    @abstractmethod
    def train(self, data: TrainingData, task_name: str) -> int:
        """Train or resume. Returns the number of optimizer steps, or of fits."""

    @abstractmethod
    def create_victim(self) -> Victim:
        """For the model in its current state."""

    @abstractmethod
    def save(self, directory: Path) -> None: ...

    def get_saved_path(self, directory: Path) -> Path:
        """The value of --model for what `save` wrote."""
        return directory

    @contextmanager
    def run_main_process_first(self) -> Iterator[None]:
        yield
