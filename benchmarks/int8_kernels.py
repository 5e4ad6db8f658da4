"""Counts the convolutions and linear layers that a peer runs in integers.

Each peer silently computes in floats where it finds no int8 kernel, and beating that would prove nothing.
"""

import re
import zipfile
from pathlib import Path
from typing import Any

from torch import nn

from .precisions import quantized_weights

LEAST_SHARE = 0.9  # a peer may find floats faster for an odd layer
_ONNX_RUNTIME = {"QLinearConv", "QLinearMatMul", "QGemm", "MatMulInteger", "MatMulIntegerToFloat"}
_OPENVINO = {"Convolution", "GroupConvolution", "FullyConnected", "MatMul"}


class SimulatedError(Exception):
    """A runner computes a quantized model in floats."""


def require(found: int, model: nn.Module) -> str:
    """Say how many of the model's quantized layers were found. Raise if they are too few."""
    layers = len(quantized_weights(model))
    summary = f"{found} of {layers} layers run in int8"
    if found < max(1, LEAST_SHARE * layers):
        raise SimulatedError(summary)
    return summary


def in_inductor(package: Path) -> int:
    with zipfile.ZipFile(package) as archive:
        code = "".join(archive.read(name).decode() for name in archive.namelist() if name.endswith(".cpp"))
    # Autotuning may choose a generated kernel instead of oneDNN's, which is declared and then called.
    generated = set(re.findall(r"\bcpp_fused\w*qlinear\w*_\d+\b", code))
    return len(re.findall(r"aoti_torch_cpu__q(?:conv|linear)\w*\(", code)) + len(generated)


def in_onnx_runtime(optimized: Path) -> int:
    import onnx

    nodes = onnx.load(optimized, load_external_data=False).graph.node
    return sum(node.op_type in _ONNX_RUNTIME for node in nodes)


def in_openvino(compiled: Any) -> int:
    layers = (op.get_rt_info() for op in compiled.get_runtime_model().get_ops())
    return sum(
        layer["layerType"].astype(str) in _OPENVINO and layer["runtimePrecision"].astype(str) in ("u8", "i8")
        for layer in layers
    )
