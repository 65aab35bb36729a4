"""A linear layer in 8-bit integers, for x86 processors.

Each token has its own activation scale and the products are exact, so a token's output does not
depend on the rest of its batch.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import nn

_MAX_INPUT_LEVEL = 255
# Also bounds the sum of two adjacent weights. Without VNNI, their products with the inputs are
# added in 16 bits, which hold 255 * 128.
_MAX_WEIGHT_LEVEL = 127
_MIN_RANGE = 1e-20


def supports_int8() -> bool:
    return torch.backends.mkldnn.is_available() and (
        torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


class Int8Linear(nn.Module):
    """The concatenated outputs of `linears`. Only the input has a gradient, in int8 too."""

    def __init__(self, linears: Sequence[nn.Linear], sample_inputs: torch.Tensor | None) -> None:
        """With `sample_inputs`, large input channels are scaled into the weights (SmoothQuant)."""
        super().__init__()
        self._weights = [linear.weight.detach() for linear in linears]
        biases = [linear.bias.detach() for linear in linears if linear.bias is not None]
        self._bias = torch.cat(biases) if biases else None
        self._input_scales = None
        weight = torch.cat(self._weights)
        if sample_inputs is not None:
            magnitudes = sample_inputs.flatten(0, -2).square().mean(dim=0).sqrt()
            self._input_scales = (magnitudes / magnitudes.median()).clamp(min=1).rsqrt()
            weight /= self._input_scales
        self._matrix = _Int8Matrix(weight)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if inputs.requires_grad:
            outputs: torch.Tensor = _Int8Function.apply(inputs, self)
            return outputs
        if self._input_scales is not None:
            inputs = inputs * self._input_scales
        outputs = self._matrix.multiply(inputs)
        return outputs if self._bias is None else outputs.add_(self._bias)

    def release_weights(self) -> None:
        """Afterwards, the layer has no gradient."""
        self._weights = []

    @cached_property
    def transposed(self) -> _Int8Matrix:
        return _Int8Matrix(torch.cat([weight.T for weight in self._weights], dim=1))


class _Int8Matrix:
    def __init__(self, weight: torch.Tensor) -> None:
        """Overwrites `weight`."""
        pair_sums = weight[:, :-1:2] + weight[:, 1::2]
        bounds = [weight.amax(1), -weight.amin(1), pair_sums.amax(1), -pair_sums.amin(1)]
        self._scales = torch.stack(bounds).amax(0).clamp(min=_MIN_RANGE) / _MAX_WEIGHT_LEVEL
        levels = weight.div_(self._scales[:, None]).round_()
        self._row_sums = levels.sum(dim=1) * self._scales
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        # torch has no public int8 product with a kernel for AVX2.
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)

    def multiply(self, inputs: torch.Tensor) -> torch.Tensor:
        """`inputs @ weight.T`."""
        rows = inputs.reshape(-1, inputs.shape[-1])
        minimums = rows.amin(dim=1, keepdim=True)
        steps = (rows.amax(dim=1, keepdim=True) - minimums).clamp_(min=_MIN_RANGE)
        steps /= _MAX_INPUT_LEVEL
        # The conversion truncates, so half a step more rounds.
        levels = (rows - (minimums - steps / 2)).mul_(steps.reciprocal()).to(torch.uint8)
        products: torch.Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._packed, self._scales, self._zero_points, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        products.mul_(steps).addcmul_(minimums, self._row_sums)
        return products.view(*inputs.shape[:-1], -1)


class _Int8Function(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, linear: Int8Linear) -> torch.Tensor:
        context.linear = linear
        return linear.forward(inputs.detach())

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.linear.transposed.multiply(gradient), None
