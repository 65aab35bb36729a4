"""The Trainer settings, batching and resume logic of `harden`."""

from collections.abc import Callable, Sequence
from itertools import batched, chain
from pathlib import Path
from random import Random
from typing import Any

import torch
from transformers import (
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from synba_index.errors import SynbaError, import_optional
from synba_index.hardening.config import TrainingConfig
from synba_index.hardening.directory import TrainingFailedError
from synba_index.models.loading import choose_device, silence_transformers
from synba_index.utils.files import read_json
from synba_index.utils.progress import ProgressTracker

# Steps between checkpoints, by device type. A GPU step is short relative to writing a checkpoint.
_SAVE_STEPS = {"cpu": 100, "cuda": 1000}
# Conventional values for fine-tuning BERT-like models.
_WARMUP_FRACTION = 0.06
_WEIGHT_DECAY = 0.01
# The other processes wait at a barrier while the main process attacks.
_BARRIER_TIMEOUT_SECONDS = 86_400
# A random factor on each example's length, so that batches differ between epochs.
_LENGTH_JITTER = (0.8, 1.25)


class _SingleDeviceArguments(TrainingArguments):
    """Trains on the current CUDA device. The base class uses cuda:0, or all GPUs."""

    @property
    def device(self) -> torch.device:
        device: torch.device = super().device
        return torch.device("cuda", torch.cuda.current_device()) if self.n_gpu else device

    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)


def create_training_arguments(
    checkpoint_directory: Path, config: TrainingConfig, seed: int, device_name: str | None
) -> TrainingArguments:
    import_optional("accelerate", "train")
    device = choose_device(device_name)
    use_cuda = device.type == "cuda"
    gpu_index = device.index if use_cuda else None
    if gpu_index is not None:
        torch.cuda.set_device(gpu_index)
    arguments = _SingleDeviceArguments(
        str(checkpoint_directory),
        num_train_epochs=config.epochs,
        learning_rate=config.learning_rate,
        per_device_train_batch_size=config.batch_size,
        warmup_steps=_WARMUP_FRACTION,
        weight_decay=_WEIGHT_DECAY,
        seed=seed,
        use_cpu=not use_cuda,
        bf16=use_cuda and torch.cuda.is_bf16_supported(including_emulation=False),
        # `LengthGroupedDataset` orders the examples.
        train_sampling_strategy="sequential",
        save_steps=_SAVE_STEPS["cuda" if use_cuda else "cpu"],
        save_total_limit=2,
        ddp_timeout=_BARRIER_TIMEOUT_SECONDS,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        logging_strategy="no",
        disable_tqdm=True,
        report_to=[],
    )
    if gpu_index is not None:
        if arguments.world_size > 1:
            raise SynbaError("The launcher assigns each process a GPU. Use --device cuda.")
        # The constructor made cuda:0 the current device.
        torch.cuda.set_device(gpu_index)
    return arguments


class LengthGroupedDataset[T](TrainerCallback):
    """Reorders its examples before each epoch, so that a batch holds examples of similar length.

    The order depends only on the seed and the epoch. The Trainer's `group_by_length` sampler uses
    the global RNG, so it would give a resumed epoch another order.
    """

    def __init__(
        self, size: int, get_examples: Callable[[int], Sequence[T]], get_length: Callable[[T], int]
    ) -> None:
        """`get_examples(epoch)` returns `size` examples."""
        self._size, self._get_examples, self._get_length = size, get_examples, get_length

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        epoch = int(state.epoch + 1e-6)
        with args.main_process_first(local=False):
            examples = self._get_examples(epoch)
        random = Random(f"{args.seed} {epoch}")
        ordered = sorted(
            examples,
            key=lambda example: self._get_length(example) * random.uniform(*_LENGTH_JITTER),
        )
        # The last batch may be short, so it stays last to keep the others aligned.
        *batches, last_batch = batched(ordered, args.train_batch_size)
        self._examples = list(chain(*random.sample(batches, len(batches)), last_batch))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> T:
        return self._examples[index]


class _ProgressCallback(TrainerCallback):
    def __init__(self, task_name: str, track: ProgressTracker) -> None:
        self._task_name, self._track = task_name, track

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._on_progress = self._track(self._task_name, state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._on_progress(state.global_step)


class _DivergenceCheck(TrainerCallback):
    def on_step_end(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        if not torch.nn.utils.get_total_norm(objects["model"].parameters()).isfinite():
            raise TrainingFailedError(
                f"Training diverged: the weights are NaN or infinite at step {state.global_step}. "
                "Lower --learning-rate."
            )


class _WeightRestorer(TrainerCallback):
    """Reloads a checkpoint with `from_pretrained`, which converts legacy keys such as `gamma`.

    The Trainer saves such keys, but silently skips them when it resumes.
    """

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint = checkpoint

    def on_train_begin(self, args: Any, state: Any, control: Any, **objects: Any) -> None:
        model = objects["model"]
        if isinstance(model, PreTrainedModel):
            saved = type(model).from_pretrained(
                self._checkpoint, config=model.config, dtype=model.dtype
            )
            model.load_state_dict(saved.state_dict())


def train(trainer: Trainer, task_name: str, track: ProgressTracker) -> None:
    """Train on a `LengthGroupedDataset`, resuming from the last complete checkpoint, if any."""
    trainer.remove_callback(PrinterCallback)
    dataset: Any = trainer.train_dataset
    for callback in (dataset, _DivergenceCheck(), _ProgressCallback(task_name, track)):
        trainer.add_callback(callback)
    # The Trainer writes trainer_state.json last.
    state_paths = Path(str(trainer.args.output_dir)).glob("checkpoint-*/trainer_state.json")
    complete = [path for path in state_paths if path.read_text().endswith("}\n")]
    latest = max(complete, key=lambda path: read_json(path)["global_step"], default=None)
    if latest:
        trainer.add_callback(_WeightRestorer(latest.parent))
    with silence_transformers():
        trainer.train(resume_from_checkpoint=str(latest.parent) if latest else None)
