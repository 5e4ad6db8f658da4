"""Puts a statically quantized model into the form that ONNX Runtime's own quantizer would give it.

Otherwise it would run in floats each convolution that is added to a shortcut, and each Gemm with a bias.
"""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, fx, nn

aten = torch.ops.aten
_CLAMPS = (aten.relu.default, aten.relu_.default, aten.hardtanh.default, aten.hardtanh_.default)


def for_onnx_runtime(model: nn.Module, calibration: Iterable[tuple[Tensor, ...]]) -> nn.Module:
    assert isinstance(model, fx.GraphModule)
    model = copy.deepcopy(model)
    _quantize_convolution_results(model, calibration)
    _separate_biases(model.graph)
    model.recompile()
    return model


def _separate_biases(graph: fx.Graph) -> None:
    """QGemm takes no bias in floats."""
    for node in graph.find_nodes(op="call_function", target=aten.linear.default):
        if len(node.args) == 3 and node.args[2] is not None:
            with graph.inserting_before(node):
                product = graph.call_function(aten.linear.default, node.args[:2])
            node.target, node.args = aten.add.Tensor, (product, node.args[2])


def _quantize_convolution_results(model: fx.GraphModule, calibration: Iterable[tuple[Tensor, ...]]) -> None:
    """QLinearConv only writes 8 bits, so this adds a rounding where PT2E leaves floats."""
    from torchao.quantization.pt2e import MinMaxObserver

    ops = torch.ops.quantized_decomposed
    observers = {}
    for node in model.graph.find_nodes(op="call_function", target=aten.conv2d.default):
        if len(node.users) == 1 and (user := next(iter(node.users))).target in _CLAMPS:
            node = user
        if any(user.target != ops.quantize_per_tensor.default for user in node.users):
            observers[node] = MinMaxObserver()

    class Observing(fx.Interpreter):
        def run_node(self, n: fx.Node) -> Any:
            result = super().run_node(n)
            return observers[n](result) if n in observers else result

    with torch.no_grad():
        for args in calibration if observers else ():
            Observing(model).run(*args)

    for node, observer in observers.items():
        scale, zero_point = observer.calculate_qparams()
        grid, users = (float(scale), int(zero_point), 0, 255, torch.uint8), list(node.users)
        with model.graph.inserting_before(node.next):
            narrow = model.graph.call_function(ops.quantize_per_tensor.default, (node, *grid))
            wide = model.graph.call_function(ops.dequantize_per_tensor.default, (narrow, *grid))
        for user in users:
            user.replace_input_with(node, wide)
