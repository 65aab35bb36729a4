"""Advances many searches at once and merges their model calls into batches.

A search is a generator written for one text. It gets a model's outputs with
`outputs = yield from ask(stage, batch_function, items)`.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from synba_index.errors import SynbaError

type BatchFunction[Item, Output] = Callable[[Sequence[Item]], Sequence[Output]]


class Request(NamedTuple):
    stage: str
    function: BatchFunction[Any, Any]
    items: Sequence[Any]


type Step[T] = Generator[Request, Any, T]


def ask[Item, Output](
    stage: str, function: BatchFunction[Item, Output], items: Sequence[Item]
) -> Step[list[Output]]:
    """`function(items)`, run together with other rows' calls to the same function.

    Its time is reported under `stage`.
    """
    if not items:
        return []
    return list((yield Request(stage, function, items)))


def ask_cached[Item, Output](
    stage: str,
    function: BatchFunction[Item, Output],
    items: Sequence[Item],
    cache: dict[Item, Output],
) -> Step[list[Output]]:
    """As `ask`, but only items that are not in `cache` are computed."""
    missing = [item for item in dict.fromkeys(items) if item not in cache]
    cache.update(zip(missing, (yield from ask(stage, function, missing)), strict=True))
    return [cache[item] for item in items]


@overload
def resolve_step[T](value: Step[T]) -> Step[T]: ...
@overload
def resolve_step[T](value: T) -> Step[T]: ...
def resolve_step(value: Any) -> Step[Any]:
    """The result of a hook, which may be a generator or may return its value directly."""
    if isinstance(value, Generator):
        return (yield from value)
    return value


class Scheduler[T]:
    def __init__(self, capacity: float) -> None:
        """`capacity` bounds the total weight of the active searches."""
        self._capacity = capacity
        self.seconds: dict[str, float] = defaultdict(float)

    def run(self, jobs: Iterable[tuple[float, Step[T]]]) -> Iterator[T]:
        """Start (weight, search) pairs as capacity allows; yield results as the searches end."""
        pending = iter(jobs)
        queues: dict[tuple[str, Any], list[tuple[Step[T], Sequence[Any]]]] = defaultdict(list)
        weights: dict[Step[T], float] = {}
        load = 0.0

        def advance(search: Step[T], response: Any) -> Iterator[T]:
            nonlocal load
            try:
                resume = search.throw if isinstance(response, Exception) else search.send
                request = resume(response)
            except StopIteration as stop:
                load -= weights.pop(search)
                yield stop.value
                return
            if not isinstance(request, Request):
                raise SynbaError(
                    f"A hook yielded a {type(request).__name__}. Return its result, and use "
                    "`yield from` only for ask(...) and other steps."
                )
            queues[request.stage, request.function].append((search, request.items))

        while True:
            while load < self._capacity and (job := next(pending, None)):
                weight, search = job
                weights[search] = weight
                load += weight
                yield from advance(search, None)
            if not queues:
                return
            # Serving the longest queue lets the others grow into full batches.
            stage, function = key = max(queues, key=lambda key: len(queues[key]))
            searches, requests = zip(*queues.pop(key), strict=True)
            start_time = time.perf_counter()
            responses = _call_merged(function, requests)
            self.seconds[stage] += time.perf_counter() - start_time
            for search, response in zip(searches, responses, strict=True):
                yield from advance(search, response)


def _call_merged(function: BatchFunction[Any, Any], requests: Sequence[Sequence[Any]]) -> list[Any]:
    """One response per request. Bisects a failed call to find the requests that raise."""
    try:
        items = [item for request in requests for item in request]
        outputs = function(items)
        if len(outputs) != len(items):
            raise SynbaError(f"{function!r} gave {len(outputs)} outputs for {len(items)} items.")
    except SynbaError:
        raise
    except Exception as error:
        if len(requests) == 1:
            return [error]
    else:
        remaining = iter(outputs)
        return [[next(remaining) for _ in request] for request in requests]
    middle = len(requests) // 2
    return _call_merged(function, requests[:middle]) + _call_merged(function, requests[middle:])


def run_all[T](steps: Iterable[Step[T]], capacity: int = 256) -> list[T]:
    """The steps' results, in their order."""

    def attach_index(index: int, step: Step[T]) -> Step[tuple[int, T]]:
        return index, (yield from step)

    jobs = ((1, attach_index(index, step)) for index, step in enumerate(steps))
    results = dict(Scheduler[tuple[int, T]](capacity).run(jobs))
    return [results[index] for index in range(len(results))]
