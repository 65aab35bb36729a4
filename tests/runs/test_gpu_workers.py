"""The choice of workers for a GPU, on a mock device."""

from types import SimpleNamespace

import pytest
import tiny
import torch

from synba_index import Constraint, choose_recipe
from synba_index.runs.executors import gpu_workers
from synba_index.runs.executors.blocks import EngineArguments
from synba_index.runs.settings import Settings

GIGABYTE = 2**30


class Permissive(Constraint):
    def allows(self, context, candidate):
        return True


@pytest.fixture
def choose_settings(monkeypatch):
    def choose(
        model="name", row_count=50_000, free=80, device="cuda:1", constraints=(), ledger=None
    ):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free * GIGABYTE, 0))
        monkeypatch.setattr(gpu_workers, "get_cpu_count", lambda: 12)
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**40))
        victim = SimpleNamespace(device=torch.device(device), get_memory_size=lambda: GIGABYTE // 3)
        recipe = choose_recipe("synba").replace(constraints=constraints)
        samples = [(text,) for text in tiny.TEXTS]
        arguments = EngineArguments(model, Settings(), ("text",), samples, ledger=ledger)
        engine = SimpleNamespace(victim=victim, recipe=recipe)
        return gpu_workers.add_gpu_workers(arguments, engine, row_count).settings

    return choose


def test_large_run_gets_workers_on_its_own_gpu_within_cores_and_memory(choose_settings):
    assert (choose_settings().workers, choose_settings().device) == (11, "cuda:1")
    assert choose_settings(free=16).workers == 3


@pytest.mark.parametrize(
    "options",
    [
        {"row_count": 500},
        {"free": 8},
        {"device": "cpu"},
        {"model": "model.py:classify"},
        {"model": (line for line in ())},
        {"constraints": (Permissive(),)},
        {"ledger": object()},
    ],
)
def test_run_stays_in_one_process(choose_settings, options):
    assert choose_settings(**options).workers is None
