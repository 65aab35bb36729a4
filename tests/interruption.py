"""Simulates Ctrl-C during training."""

from unittest.mock import patch

from synba_index.hardening.training import _ProgressCallback


def interrupt_after_step(step):
    def on_step_end(self, args, state, control, **_):
        if state.global_step == step:
            raise KeyboardInterrupt

    return patch.object(_ProgressCallback, "on_step_end", on_step_end)
