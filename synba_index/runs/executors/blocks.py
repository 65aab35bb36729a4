"""What all executors share: blocks of rows, the worker that attacks one, and stage times."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import batched, takewhile
from typing import Any, NamedTuple

from synba_index.engine.result import Result, Row
from synba_index.runs.engine_factory import build_engine
from synba_index.runs.settings import Settings
from synba_index.text.document import Fields
from synba_index.victims.errors import VictimUnavailableError
from synba_index.victims.ledger import Ledger

MAX_RETRIES = 3
# A lost worker's whole block is redone, but an engine needs enough rows to fill its batches.
_MAX_CPU_BLOCK_SIZE = 48
_MAX_GPU_BLOCK_SIZE = 1024
# Several blocks per worker balance rows of unequal cost.
_MIN_BLOCKS_PER_WORKER = 4


class EngineArguments(NamedTuple):
    """The parameters of `build_engine`."""

    model: Any
    settings: Settings
    text_columns: tuple[str, ...]
    sample_texts: Sequence[Fields]
    known_classes: Sequence[str] = ()
    ledger: Ledger | None = None


class BlockOutput(NamedTuple):
    results: list[Result]
    seconds: dict[str, float]
    # The names of the class indices in `results`.
    labels: Sequence[str] = ()
    # Why the block's other rows have no result.
    error: VictimUnavailableError | None = None


class BlockWorker:
    def __init__(self, arguments: EngineArguments) -> None:
        self._engine = build_engine(*arguments)

    def attack_block(self, rows: Sequence[Row]) -> BlockOutput:
        previous = self._engine.seconds
        results, error = [], None
        try:
            for result in self._engine.run(rows):
                results.append(result)
        except VictimUnavailableError as unavailable:
            error = unavailable
        totals = self._engine.seconds
        seconds = {name: totals[name] - previous.get(name, 0) for name in totals}
        return BlockOutput(results, seconds, list(self._engine.labels), error)


class BlockExecutor(ABC):
    """Has the `run`, `seconds` and `labels` of an `Engine`."""

    def __init__(self, arguments: EngineArguments, row_count: int) -> None:
        self._arguments, self._row_count = arguments, row_count
        # The workers' stage times, scaled to the wall time since the first block started.
        self.seconds: dict[str, float] = {}
        self.labels: Sequence[str] = ()
        self._error: VictimUnavailableError | None = None

    def run(self, rows: Iterable[Row]) -> Generator[Result]:
        worker_seconds: Counter[str] = Counter()
        start_time = None
        with closing(self._attack_blocks(rows)) as outputs:
            for output in outputs:
                start_time = start_time or time.perf_counter() - sum(output.seconds.values())
                worker_seconds.update(output.seconds)
                scale = (time.perf_counter() - start_time) / (worker_seconds.total() or 1)
                self.seconds = {name: value * scale for name, value in worker_seconds.items()}
                self.labels, self._error = output.labels, self._error or output.error
                yield from output.results
        if self._error:
            raise self._error

    @abstractmethod
    def _attack_blocks(self, rows: Iterable[Row]) -> Generator[BlockOutput]: ...

    def _split_rows(
        self, rows: Iterable[Row], worker_count: int, uses_gpu: bool
    ) -> Iterator[Sequence[Row]]:
        max_size = _MAX_GPU_BLOCK_SIZE if uses_gpu else _MAX_CPU_BLOCK_SIZE
        size = min(max_size, self._row_count // (worker_count * _MIN_BLOCKS_PER_WORKER))
        # After an error no block starts, but the running ones deliver their results.
        return takewhile(lambda _: not self._error, batched(rows, max(size, 1)))
