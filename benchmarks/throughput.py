"""Times one `attack(...)` after a warm-up on other rows, and prints its metrics as JSON.

It uses only the documented API, so that PYTHONPATH can select an earlier release. See
docs/speed.md.
"""

import json
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import torch

from synba_index import attack, defaults

WARM_UP_TEXTS = (
    "A warm and clever story, although the ending is a little slow.",
    "The plot is silly, but the cast is charming.",
    "It is not a bad film, just an ordinary one.",
    "A strange, uneven and sometimes moving picture.",
)


class ModelTimer:
    """Times this process's forward and backward passes: on the host, and with CUDA events."""

    def __init__(self, uses_cuda: bool) -> None:
        self.seconds, self.events = 0.0, []
        self._uses_cuda, self._is_timing = uses_cuda, False
        torch.nn.Module.__call__ = self._wrap(torch.nn.Module.__call__)
        torch.autograd.grad = self._wrap(torch.autograd.grad)
        # A copy to the host waits for the passes before it.
        torch.Tensor.cpu = self._wrap(torch.Tensor.cpu)

    def _wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            if self._is_timing:
                return function(*arguments, **options)
            self._is_timing, start_time = True, time.perf_counter()
            self._record_event()
            try:
                return function(*arguments, **options)
            finally:
                self._record_event()
                self._is_timing = False
                self.seconds += time.perf_counter() - start_time

        return call

    def _record_event(self) -> None:
        if self._uses_cuda:
            self.events.append(torch.cuda.Event(enable_timing=True))
            self.events[-1].record()


@click.command()
@click.option("--data", type=Path, required=True, help="JSON Lines with text and label.")
@click.option("--model", default=defaults.DEMO_MODEL)
@click.option("--recipe", default=defaults.RECIPE)
@click.option("--limit", type=int)
@click.option("--device", default="cuda")
@click.option("--workers", type=int)
@click.option("--full-precision", is_flag=True, default=None)
@click.option("--findings", "findings_path", type=Path, help="Write the findings here, as JSON.")
def main(data: Path, model: str, findings_path: Path | None, **values: Any) -> None:
    options = {name: value for name, value in values.items() if value is not None}
    attack(model, list(WARM_UP_TEXTS), **options | {"workers": None})
    timer, start_time = ModelTimer(options["device"] != "cpu"), time.perf_counter()
    results = attack(model, data, label_map={0: 0, 1: 1}, **options)
    wall_seconds, summary = time.perf_counter() - start_time, results.summary
    attacked = summary["succeeded"] + summary["failed"]
    metrics = {
        "rows": len(results),
        "attacked": attacked,
        "success": summary["attack_success_rate"],
        "queries": summary["avg_queries"],
        # Without loading models and starting workers, which `wall_seconds` includes.
        "seconds": summary["attack_seconds"],
        "wall_seconds": wall_seconds,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        # These mean nothing if workers ran the models.
        "model_ms": 1000 * timer.seconds / attacked,
        "host_ms": 1000 * (summary["attack_seconds"] - timer.seconds) / attacked,
    }
    if events := timer.events:
        torch.cuda.synchronize()
        durations = map(torch.cuda.Event.elapsed_time, events[::2], events[1::2], strict=True)
        metrics["device_ms"] = sum(durations) / attacked
    if findings_path:
        findings_path.write_text(json.dumps({r.id: r.adversarial for r in results.findings}))
    print(json.dumps(metrics))


if __name__ == "__main__":
    main()
