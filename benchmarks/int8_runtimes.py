"""The rate of one linear layer in float32 and in each runtime's int8, on one thread.

It needs onnx, onnxruntime and openvino, which SynBA does not use. See docs/speed.md.
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
import onnxruntime
import openvino
import torch
from onnx import helper, numpy_helper
from openvino import opset13

from synba_index.models.quantization import Int8Linear

INPUT_WIDTH, OUTPUT_WIDTH = 768, 3072
BLOCK_SIZE = 256
TOKEN_COUNTS = (25, 200, 1000)

type Kernel = Callable[[torch.Tensor], object]


def create_onnx_kernel(operator: str, weight: np.ndarray, scales: np.ndarray, **options) -> Kernel:
    node = helper.make_node(operator, ["x", "w", "s"], ["y"], domain="com.microsoft", **options)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["tokens", width])]
        for name, width in (("x", INPUT_WIDTH), ("y", OUTPUT_WIDTH))
    )
    constants = [numpy_helper.from_array(weight, "w"), numpy_helper.from_array(scales, "s")]
    model = helper.make_model(
        helper.make_graph([node], "linear", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return lambda tokens: session.run(None, {"x": tokens.numpy()})


def create_openvino_kernel(levels: np.ndarray, scales: np.ndarray) -> Kernel:
    inputs = opset13.parameter([-1, INPUT_WIDTH], np.float32)
    bounds = [opset13.constant(np.float32(bound)) for bound in (0, 5.1, 0, 5.1)]
    weight = opset13.multiply(
        opset13.convert(opset13.constant(levels), np.float32), scales[:, None]
    )
    product = opset13.matmul(opset13.fake_quantize(inputs, *bounds, 256), weight, False, True)
    model = openvino.Core().compile_model(
        openvino.Model([product], [inputs]), "CPU", {"INFERENCE_NUM_THREADS": 1}
    )
    request = model.create_infer_request()
    return lambda tokens: request.infer([tokens.numpy()], share_inputs=True, share_outputs=True)


@torch.no_grad()
def main() -> None:
    torch.set_num_threads(1)
    linear = torch.nn.Linear(INPUT_WIDTH, OUTPUT_WIDTH, bias=False)
    scales = linear.weight.abs().amax(dim=1).numpy() / 63
    levels = (linear.weight.numpy() / scales[:, None]).round().astype(np.int8)
    blocks = (levels.astype(int) + 128).astype(np.uint8).reshape(OUTPUT_WIDTH, -1, BLOCK_SIZE)
    kernels = {
        "torch, float32": linear,
        "torch, a scale per token": Int8Linear([linear], None),
        "ONNX Runtime, a scale per batch": create_onnx_kernel(
            "DynamicQuantizeMatMul", levels.T, scales
        ),
        "ONNX Runtime, scales per token": create_onnx_kernel(
            "MatMulNBits", blocks, scales[:, None].repeat(blocks.shape[1], axis=1),
            K=INPUT_WIDTH, N=OUTPUT_WIDTH, bits=8, block_size=BLOCK_SIZE, accuracy_level=4,
        ),
        "OpenVINO, a static scale": create_openvino_kernel(levels, scales),
    }  # fmt: skip
    print(f"Billions of operations a second, at {TOKEN_COUNTS} tokens")
    for name, kernel in kernels.items():
        rates = []
        for count in TOKEN_COUNTS:
            call = partial(kernel, torch.rand(count, INPUT_WIDTH))
            seconds = min(timeit.repeat(call, number=1, repeat=10))
            rates.append(round(2 * count * linear.weight.numel() / seconds / 1e9))
        print(f"{name}: {rates}")


if __name__ == "__main__":
    main()
