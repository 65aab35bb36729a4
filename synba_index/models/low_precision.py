"""Faster copies of Hugging Face models: int8 on an x86 CPU, and float16 on a CUDA device."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from synba_index.models.packed_encoder import LAYER_PATHS, LinearFactory, PackedEncoder
from synba_index.models.quantization import Int8Linear, supports_int8
from synba_index.models.runner import ModelRunner, get_text_config, use_eval_mode

# In a narrower model, quantizing the activations costs as much as it saves.
_MIN_INT8_WIDTH = 256
# Fixed, so that a copy does not depend on the data. The text only has to show which channels of
# the hidden states are large, and those are the same for any text.
_CALIBRATION_TEXT = "The hinge snapped after two days, so why isn't my refund here? A warm story."
# Of different lengths, so that packing and padding are checked.
CHECK_TEXTS = (
    "Fine.", "I love it!", "Where is my new card?", "The hinge broke, and nobody replied.",
    "Shares rose by 4% on Monday.",
)  # fmt: skip


def convert_runner[R: ModelRunner](runner: R, is_accurate: Callable[[R], bool]) -> R | None:
    """A runner of a low-precision copy, or None if there is none that passes `is_accurate`."""
    try:
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            model = copy_model(runner, use_float16=runner.device.type == "cuda")
            converted = None if model is None else runner.with_model(model)
            return converted if converted and is_accurate(converted) else None
    except Exception:  # An unsupported architecture may fail with any exception.
        return None


def release_original(model: Any) -> None:
    """Drop a copy's references to the original's weights, so that their file mapping is closed."""
    for module in model.modules():
        if isinstance(module, Int8Linear):
            module.release_weights()
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()


@torch.no_grad()
def copy_model(runner: ModelRunner, use_float16: bool) -> Any:
    """In float16, or else in int8 if possible. It shares the parameters that stay unchanged."""
    model, config = runner.model, get_text_config(runner.model)
    linears = [module for module in model.base_model.modules() if type(module) is nn.Linear]
    create_linear: LinearFactory = _concatenate_linears
    if use_float16:
        copies = {
            id(parameter): nn.Parameter(parameter.half(), requires_grad=False)
            for parameter in model.parameters()
        }
        linears = []
    elif (
        runner.device.type == "cpu"
        and supports_int8()
        and linears
        and config.hidden_size >= _MIN_INT8_WIDTH
    ):
        copies = {id(parameter): parameter for parameter in model.parameters()}
        linears += filter(None, [model.get_output_embeddings()])
        # The wider inputs follow an activation function, and have no consistently large channels.
        narrow = [linear for linear in linears if linear.in_features == config.hidden_size]
        samples = _record_inputs(runner, narrow)

        def create_linear(modules: Sequence[Any]) -> nn.Module:
            return Int8Linear(modules, samples.get(modules[0]))
    else:
        return None
    replacements: dict[nn.Module, nn.Module] = {}
    if paths := runner.is_built_in and LAYER_PATHS.get(config.model_type):
        stack = model.base_model.get_submodule(paths.stack)
        encoder = PackedEncoder(stack, paths, config.num_attention_heads, create_linear)
        replacements[stack] = encoder.half() if use_float16 else encoder
        linears = [linear for linear in linears if linear not in set(stack.modules())]
    replacements |= {linear: create_linear([linear]) for linear in linears}
    copy = deepcopy(model, copies | {id(old): new for old, new in replacements.items()})
    if paths:
        copy.base_model.register_forward_pre_hook(_remove_attention_mask, with_kwargs=True)
    return copy.eval()


def _record_inputs(runner: ModelRunner, linears: list[Any]) -> dict[nn.Module, torch.Tensor]:
    samples: dict[nn.Module, torch.Tensor] = {}

    def record_input(linear: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        samples.setdefault(linear, inputs[0])

    with ExitStack() as hooks, use_eval_mode(runner.model):
        for linear in linears:
            hooks.enter_context(linear.register_forward_pre_hook(record_input))
        runner.model(input_ids=runner.to_tensor([runner.encode([(_CALIBRATION_TEXT,)])[0].ids]))
    return samples


def _concatenate_linears(linears: Sequence[Any]) -> nn.Module:
    merged = nn.Linear(1, 1, device="meta")
    merged.weight, merged.bias = (
        nn.Parameter(torch.cat([getattr(linear, name) for linear in linears]), requires_grad=False)
        for name in ("weight", "bias")
    )
    return merged


def _remove_attention_mask(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    """`PackedEncoder` needs none, and transformers waits for the device to inspect one."""
    return args, kwargs | {"attention_mask": None}
