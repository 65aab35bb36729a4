"""Grouping sequences into batches with little padding."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

# torch raises a plain RuntimeError on the CPU (POSIX, then Windows) and on Apple's GPU.
_OUT_OF_MEMORY_MESSAGES = ("can't allocate memory", "not enough memory", "out of memory")
# Enough to saturate a large GPU, and small enough for several processes to share it.
_MAX_GPU_TOKENS = 32_768


class BatchLimits(NamedTuple):
    max_tokens: int
    # The fixed cost of a batch, in tokens: with more padding, a second batch is faster.
    max_padding: int


def get_batch_limits(device: torch.device) -> BatchLimits:
    if device.type != "cuda":
        return BatchLimits(max_tokens=1536, max_padding=48)
    free_bytes, _ = torch.cuda.mem_get_info(device)
    # A backward pass through a base-size model holds about 0.6 MB a token.
    max_tokens = min(max(free_bytes // 1_000_000, 1024), _MAX_GPU_TOKENS)
    return BatchLimits(max_tokens, max_padding=12_000)


def plan_batches(lengths: Sequence[int], limits: BatchLimits) -> Iterator[list[int]]:
    """Lists of indices, longest sequences first."""
    batch: list[int] = []
    width = padding = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        padding += width - lengths[index]
        if batch and (padding > limits.max_padding or (len(batch) + 1) * width > limits.max_tokens):
            yield batch
            batch = []
        if not batch:
            width, padding = lengths[index], 0
        batch.append(index)
    if batch:
        yield batch


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError)
        and any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES)
    )


def run_with_oom_retry[Item, Output](
    run: Callable[[list[Item]], Output], batch: list[Item]
) -> list[tuple[list[Item], Output]]:
    """Run a batch, halving it recursively on out-of-memory errors."""
    try:
        return [(batch, run(batch))]
    except Exception as error:
        if len(batch) == 1 or not is_out_of_memory(error):
            raise
    # Outside the handler, so that the failed pass's tensors are freed.
    middle = len(batch) // 2
    return run_with_oom_retry(run, batch[:middle]) + run_with_oom_retry(run, batch[middle:])
