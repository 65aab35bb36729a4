"""Chooses the number of processes for a GPU, which one process's searches cannot keep busy."""

from dataclasses import replace
from pathlib import Path

import cloudpickle
import psutil
import torch

from synba_index.engine.engine import Engine
from synba_index.runs.executors.blocks import EngineArguments
from synba_index.runs.executors.processes import get_cpu_count
from synba_index.victims.loading import is_checkpoint_name

# In characters of text. One process attacks this much in about the time that workers take to start.
_MIN_TOTAL_LENGTH = 400_000
_MIN_LENGTH_PER_WORKER = 60_000
_MAX_WORKER_COUNT = 16
# Bytes for a worker's runtime, auxiliary models and batches, on the GPU and in host memory.
_WORKER_MEMORY = 4 * 2**30
# The victim, its half-precision copy, and its activations, in units of the victim's size.
_VICTIM_MEMORY_FACTOR = 3


def add_gpu_workers(arguments: EngineArguments, engine: Engine, row_count: int) -> EngineArguments:
    """The arguments with `workers` set, if that is faster and runs none of the user's code."""
    model, settings, samples = arguments.model, arguments.settings, arguments.sample_texts
    device = engine.victim.device
    is_named = isinstance(model, str | Path)
    if (
        device.type != "cuda"
        or arguments.ledger
        or engine.recipe.compute_code_digest()
        or (is_named and not is_checkpoint_name(str(model)))
    ):
        return arguments
    total_length = row_count * sum(len("".join(text)) for text in samples) // (len(samples) or 1)
    victim_memory = _VICTIM_MEMORY_FACTOR * engine.victim.get_memory_size()
    free_memory = min(torch.cuda.mem_get_info(device)[0], psutil.virtual_memory().available)
    worker_count = min(
        _MAX_WORKER_COUNT,
        get_cpu_count() - 1,
        total_length // _MIN_LENGTH_PER_WORKER,
        free_memory // (_WORKER_MEMORY + victim_memory),
    )
    if total_length < _MIN_TOTAL_LENGTH or worker_count < 2 or not _can_pickle(arguments):
        return arguments
    # With the device's index, the workers leave the machine's other GPUs alone.
    return arguments._replace(settings=replace(settings, workers=worker_count, device=str(device)))


def _can_pickle(arguments: EngineArguments) -> bool:
    try:
        cloudpickle.dumps(arguments)
    except Exception:  # Pickling can raise anything.
        return False
    return True
