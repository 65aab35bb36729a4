"""The entry point of a local worker. It imports torch only after its signal handler is set."""

import gc
import os
import pickle
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from synba_index.errors import SynbaError, get_first_line
from synba_index.victims.errors import VictimUnavailableError

# Allocations between collections. Searches create many objects, and nearly no cycles.
_GC_THRESHOLD = 200_000


def serve_blocks(
    connection: Connection, parent_sentinel: Connection, gpu_index: int | None
) -> None:
    """Receive pickled `EngineArguments`, then answer each block with its output or an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent stops the workers.
    threading.Thread(target=_exit_with_parent, args=(parent_sentinel,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        payload, worker = connection.recv_bytes(), None
        while rows := connection.recv():
            try:
                import torch

                from synba_index.runs.executors.blocks import BlockOutput, BlockWorker

                if worker is None:
                    if gpu_index is not None:
                        torch.cuda.set_device(gpu_index)
                    worker = BlockWorker(pickle.loads(payload))
                    gc.freeze()  # The collector need not scan the models and the index.
                    gc.set_threshold(_GC_THRESHOLD)
                reply: object = worker.attack_block(rows)
            except VictimUnavailableError as error:
                reply = BlockOutput([], {}, error=error)
            except SynbaError as error:
                reply = SynbaError(str(error))
            except BaseException as error:
                reply = OSError(f"A worker raised {type(error).__name__}: {get_first_line(error)}")
            connection.send(reply)


def _exit_with_parent(parent_sentinel: Connection) -> None:
    """Nothing is sent on the sentinel. It reaches end of file when the parent exits."""
    with suppress(EOFError, OSError):
        parent_sentinel.recv_bytes()
    os._exit(0)
