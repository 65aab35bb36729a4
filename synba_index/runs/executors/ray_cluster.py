"""`--ray-address`: Ray Data actors on a running cluster.

SynBA never starts a Ray head, which requests cloud metadata addresses even with telemetry off.
"""

import logging
import math
import os
import pickle
from base64 import b64decode, b64encode
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from synba_index.engine.result import Row
from synba_index.errors import SynbaError, get_first_line, import_optional
from synba_index.runs.executors.blocks import (
    MAX_RETRIES,
    BlockExecutor,
    BlockOutput,
    BlockWorker,
    EngineArguments,
)


class RayWorker(BlockWorker):
    def __init__(self, arguments: EngineArguments, working_directory: Path) -> None:
        if working_directory.is_dir():
            os.chdir(working_directory)  # Relative paths resolve as they do for the user.
        super().__init__(arguments)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        return {"block": [_encode(self.attack_block(_decode(block))) for block in batch["block"]]}


class RayExecutor(BlockExecutor):
    def _attack_blocks(self, rows: Iterable[Row]) -> Generator[BlockOutput]:
        with _join_cluster(str(self._arguments.settings.ray_address)) as ray:
            try:
                outputs = self._build_pipeline(ray, rows)
                for batch in outputs.iter_batches(batch_size=None, prefetch_batches=0):
                    yield from map(_decode, batch["block"])
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise OSError(f"Ray failed after {MAX_RETRIES} retries ({cause})") from error

    def _build_pipeline(self, ray: Any, rows: Iterable[Row]) -> Any:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        settings, resources = self._arguments.settings, ray.cluster_resources()
        device = _choose_cluster_device(settings.device, resources.get("GPU", 0))
        gpu_count = int(resources["GPU"]) if device == "cuda" else 0
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        worker_count = settings.workers or gpu_count or len(nodes)
        if worker_count > resources["CPU"]:
            raise SynbaError(f"The cluster has {resources['CPU']:.0f} cores. Lower --workers.")
        min_node_cpus = min(node.get("CPU") or math.inf for node in nodes)
        blocks = [
            {"block": _encode(block)}
            for block in self._split_rows(rows, worker_count, gpu_count > 0)
        ]
        arguments = self._arguments._replace(settings=replace(settings, device=device))
        return ray.data.from_items(blocks, override_num_blocks=len(blocks)).map_batches(
            RayWorker,
            fn_constructor_args=(arguments, Path.cwd()),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(size=worker_count, max_tasks_in_flight_per_actor=2),
            num_cpus=1 if gpu_count else min(resources["CPU"] // worker_count, min_node_cpus),
            # Several workers may share a GPU, since one Python process cannot saturate it.
            num_gpus=1 / math.ceil(worker_count / gpu_count) if gpu_count else 0,
            max_restarts=MAX_RETRIES,
            max_task_retries=MAX_RETRIES,
        )


@contextmanager
def _join_cluster(address: str) -> Iterator[Any]:
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    # For these addresses, `ray.init` starts a head.
    if address == "local" or address.startswith("local://"):
        raise SynbaError(
            f"The Ray address {address!r} would start a cluster. Give the address of a running "
            "one, or use --workers alone on this machine."
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # Ray reads this on import.
    ray = import_optional("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise SynbaError(f"Cannot join Ray at {address} ({get_first_line(error)}).") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _choose_cluster_device(requested: str | None, gpu_count: float) -> str:
    device = str(requested or "auto")
    if device == "auto":
        return "cuda" if gpu_count else "cpu"
    if device.startswith("cuda:"):
        raise SynbaError(f"Ray assigns the GPUs, so --device cannot be {device}. Use cuda.")
    if device == "cuda" and not gpu_count:
        raise SynbaError("--device is cuda, but the cluster has no GPU. Use cpu.")
    return device


def _encode(value: object) -> str:
    """Ray Data stores blocks as Arrow columns, in which a string passes through unchanged."""
    return b64encode(pickle.dumps(value)).decode()


def _decode(text: str) -> Any:
    return pickle.loads(b64decode(text))
