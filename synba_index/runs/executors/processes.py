"""`--workers`: spawned processes on this machine.

loky starts them without importing `__main__`, and cloudpickle serializes functions by value. So
lambdas and live models work from a notebook, and from a script that has no main guard.
"""

import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe, wait

import cloudpickle
import loky
import psutil
import torch

from synba_index.engine.result import Row
from synba_index.errors import SynbaError, get_first_line
from synba_index.models.loading import choose_device
from synba_index.runs.executors.blocks import MAX_RETRIES, BlockExecutor, BlockOutput
from synba_index.runs.executors.worker_process import serve_blocks

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS",
)  # fmt: skip


def get_cpu_count() -> int:
    """`loky.cpu_count` respects a container's CPU quota."""
    return int(min(os.process_cpu_count() or 1, loky.cpu_count()))


def compute_thread_count(worker_count: int) -> int:
    """Threads per worker."""
    return max(1, min(get_cpu_count() // int(worker_count), torch.get_num_threads()))


def assign_gpus(device: torch.device, worker_count: int) -> list[int | None]:
    """Each worker's current CUDA device, which is what the device name `cuda` refers to."""
    if device.type != "cuda":
        return [None] * worker_count
    gpu_indices = range(torch.cuda.device_count()) if device.index is None else [device.index]
    return [gpu_indices[index % len(gpu_indices)] for index in range(worker_count)]


class ProcessExecutor(BlockExecutor):
    def _attack_blocks(self, rows: Iterable[Row]) -> Generator[BlockOutput]:
        try:
            payload = cloudpickle.dumps(self._arguments)
        except Exception as error:
            raise SynbaError(
                f"Cannot pickle the model or the recipe for workers ({get_first_line(error)}). "
                "Pass it as file.py:name, or omit workers."
            ) from error
        settings = self._arguments.settings
        device, worker_count = choose_device(settings.device), settings.workers or 1
        worker_count = min(worker_count, self._row_count)
        blocks = self._split_rows(rows, worker_count, device.type == "cuda")
        thread_count = compute_thread_count(worker_count)
        workers: list[_Worker] = []
        try:
            for gpu_index, block in zip(assign_gpus(device, worker_count), blocks, strict=False):
                workers.append(worker := _Worker(payload, gpu_index, thread_count))
                worker.submit(block)
            while active := {worker.connection: worker for worker in workers if worker.block}:
                ready = wait(list(active))
                for worker in (active[connection] for connection in active if connection in ready):
                    if output := worker.receive():
                        yield output
                        worker.submit(next(blocks, ()))
        finally:
            for worker in workers:
                worker.stop()


class _Worker:
    """One process, which is restarted with the same block if it dies."""

    def __init__(self, payload: bytes, gpu_index: int | None, thread_count: int) -> None:
        self._payload, self._gpu_index = payload, gpu_index
        self._environment = dict.fromkeys(_THREAD_VARIABLES, str(thread_count))
        self.block: Sequence[Row] = ()
        self._retry_count = 0
        self._start()

    def submit(self, block: Sequence[Row]) -> None:
        """An empty block makes the process exit."""
        self.block = block
        with suppress(ConnectionError):  # `receive` detects the dead process.
            self.connection.send(block)

    def receive(self) -> BlockOutput | None:
        """The block's output, or None if the process died and the block is being retried."""
        try:
            reply: BlockOutput | Exception = self.connection.recv()
        except (EOFError, OSError) as error:
            self.stop()
            if self._retry_count == MAX_RETRIES:
                raise OSError(
                    f"A worker died {MAX_RETRIES + 1} times on rows {self.block[0].id} to "
                    f"{self.block[-1].id} (exit code {self._process.exitcode})"
                ) from error
            self._retry_count += 1
            self._start()
            self.submit(self.block)
            return None
        if isinstance(reply, Exception):
            raise reply
        self._retry_count = 0
        return reply

    def stop(self) -> None:
        self.connection.close()
        self._sentinel.close()
        if self._process.is_alive():
            # A model that holds the GIL would keep the worker from seeing the closed sentinel.
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self._process.pid).kill()
        self._process.join()

    def _start(self) -> None:
        self.connection, child_connection = Pipe()
        child_sentinel, self._sentinel = Pipe(duplex=False)
        self._process = loky.backend.get_context("loky").Process(
            target=serve_blocks,
            args=(child_connection, child_sentinel, self._gpu_index),
            env=self._environment,
        )
        with child_connection, child_sentinel:
            self._process.start()
        with suppress(ConnectionError):
            self.connection.send_bytes(self._payload)
