"""No test here starts Ray, since a Ray head requests cloud metadata addresses."""

import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import psutil
import pytest
import tiny
import torch

from synba_index import Results, SynbaError, attack
from synba_index.runs.executors import processes
from synba_index.runs.run_directory import RunDirectory

TEXTS = [f"A {('dull', 'superb', 'awful dull')[n % 3]} story, part {n}." for n in range(48)]
TIMEOUT_SECONDS = 240
# It has no main guard. In a worker, its closure dies once, and blocks on the last row.
SCRIPT = """
import os, sys, time
from pathlib import Path
from synba_index import attack

def create_model(parent_id):
    def model(texts):
        if os.getpid() != parent_id:
            if any("part 40." in text for text in texts) and not Path("died").exists():
                Path("died").touch()
                os._exit(9)
            if any("part 47." in text for text in texts):
                Path("blocked").touch()
                time.sleep(600)
        return [[2.0 * ("dull" in text) - 1, -0.5] for text in texts]
    return model

attack(create_model(os.getpid()), Path("rows.txt"), recipe="pwws", out="out", workers=2)
"""


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_workers_retry_lost_block_and_exit_with_parent(tmp_path, signal_number):
    (tmp_path / "rows.txt").write_text("\n".join(TEXTS))
    (tmp_path / "script.py").write_text(SCRIPT)
    if signal_number == signal.SIGINT:
        (tmp_path / "died").touch()  # Saves the time of a restart.
    directory = RunDirectory(tmp_path / "out")
    process = subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        # A test run in the background would pass on its SIG_IGN.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until(
            lambda: (
                process.poll() is not None
                or ((tmp_path / "blocked").exists() and len(list(directory.read_results())) == 42)
            )
        )
        assert process.poll() is None and (tmp_path / "died").exists()
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == -signal_number
    finally:
        process.kill()
        process.wait()
    assert children
    wait_until(lambda: all(map(has_exited, children)))

    def model(texts):
        return [[2.0 * ("dull" in text) - 1, -0.5] for text in texts]

    resumed = attack(model, tmp_path / "rows.txt", recipe="pwws", out=directory.path)
    assert resumed == attack(model, tmp_path / "rows.txt", recipe="pwws")
    assert Results.load(directory.path).summary["succeeded"] == 32


def test_workers_match_single_process_on_live_model():
    model = tiny.balanced_classifier()
    options = {"recipe": "pwws", "query_budget": 20, "device": "cpu"}
    results = attack(model, tiny.TEXTS[:8], workers=1, **options)
    expected = attack(model, tiny.TEXTS[:8], **options)
    assert [(r.status, r.adversarial) for r in results] == [
        (r.status, r.adversarial) for r in expected
    ]
    assert results.summary["attack_seconds"] > 0


def test_unpicklable_model_raises_synba_error():
    generator = (number for number in range(3))
    with pytest.raises(SynbaError, match="Cannot pickle"):
        attack(
            lambda texts: [[-1.0, len(text)] for text in texts if generator],
            TEXTS[:2],
            recipe="pwws",
            workers=2,
        )


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cuda", [0, 1, 2, 0]), ("cuda:1", [1] * 4), ("cpu", [None] * 4), ("mps", [None] * 4)],
)
def test_workers_share_requested_gpus_evenly(monkeypatch, device, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert processes.assign_gpus(torch.device(device), 4) == expected


@pytest.mark.parametrize(("affinity", "quota", "expected"), [(64, 8, 4), (6, 64, 3), (1, 1, 1)])
def test_thread_count_respects_affinity_and_quota(monkeypatch, affinity, quota, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: affinity)
    monkeypatch.setattr(processes.loky, "cpu_count", lambda: quota)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert processes.compute_thread_count(2) == expected


@pytest.fixture
def ray(monkeypatch):
    """A mock of Ray, whose data set runs the actor class in this process."""

    def from_items(items, **_):
        def map_batches(actor_type, fn_constructor_args, **_):
            actor = actor_type(*fn_constructor_args)
            batches = (actor({"block": [item["block"]]}) for item in items)
            return SimpleNamespace(iter_batches=lambda **_: batches)

        return SimpleNamespace(map_batches=map_batches)

    mock = MagicMock()
    mock.is_initialized.return_value = False
    mock.cluster_resources.return_value = {"CPU": 4}
    mock.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 4}}]
    mock.data.from_items = from_items
    monkeypatch.setitem(sys.modules, "ray", mock)
    return mock


def test_ray_executor_joins_given_address(ray, keyword_model):
    results = attack(keyword_model, TEXTS[:9], recipe="pwws", ray_address="127.0.0.1:6379")
    assert results == attack(keyword_model, TEXTS[:9], recipe="pwws")
    assert ray.init.call_args.args == ("127.0.0.1:6379",)
    ray.shutdown.assert_called_once()


@pytest.mark.parametrize("address", ["local", "auto"])
def test_ray_executor_never_starts_cluster(ray, keyword_model, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(SynbaError, match="would start a cluster"):
        attack(keyword_model, TEXTS[:1], recipe="pwws", ray_address=address)
    ray.init.assert_not_called()
