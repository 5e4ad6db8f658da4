"""Finds the integer weights that a quantization recipe keeps within a small range."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.fx import GraphModule, Node

from aten_aot._importer.meta import leaves
from aten_aot._importer.weights import Range, has_data
from aten_aot._torch import schemas
from aten_aot._torch.operators import HigherOrderOperator, OpOverload

_DEQUANTIZERS = ("torchao.dequantize_affine", "quantized_decomposed.dequantize_")
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def find(module: GraphModule, weights: Mapping[Node, Any]) -> Iterator[tuple[torch.Tensor, Range]]:
    """`weights` has the tensor behind each placeholder that has one."""
    sources = {node: tensor for node, tensor in weights.items() if _holds_integers(tensor)}
    for node in module.graph.nodes if sources else ():
        if isinstance(node.target, HigherOrderOperator):
            yield from _find_in_bodies(module, node, sources)
        if not isinstance(node.target, OpOverload):
            continue
        if schemas.viewed_argument(node.target) and node.args[0] in sources:
            sources[node] = sources[node.args[0]]
        elif str(node.target).startswith(_DEQUANTIZERS):
            yield from _find_in_call(schemas.bind(node.target, node.args, node.kwargs), sources)


def _holds_integers(tensor: Any) -> bool:
    return has_data(tensor) and tensor.dtype in _INTEGERS


def _find_in_bodies(
    module: GraphModule, call: Node, sources: Mapping[Node, torch.Tensor]
) -> Iterator[tuple[torch.Tensor, Range]]:
    """The weights are the last operands of a body."""
    operands = list(leaves(call.args))
    for attribute in (each for each in call.all_input_nodes if each.op == "get_attr"):
        if isinstance(body := getattr(module, str(attribute.target), None), GraphModule):
            pairs = zip(reversed(body.graph.find_nodes(op="placeholder")), reversed(operands), strict=False)
            yield from find(
                body, {own: sources.get(given) for own, given in pairs if isinstance(given, Node)}
            )


def _find_in_call(
    arguments: schemas.Arguments, sources: Mapping[Node, torch.Tensor]
) -> Iterator[tuple[torch.Tensor, Range]]:
    quantized = next(iter(arguments.values()))
    zero_point: Any = arguments.get("zero_point", arguments.get("zero_points"))
    values, zero = sources.get(quantized), sources.get(zero_point)
    if quantized.meta["val"].dtype not in (torch.uint8, torch.int8):
        return
    limits = torch.iinfo(quantized.meta["val"].dtype)
    ends = (arguments.get("quant_min"), limits.min), (arguments.get("quant_max"), limits.max)
    least, most = (given if isinstance(given, int) else default for given, default in ends)
    # The recipe is symmetric then. A single zero point may be 0 by chance.
    if values is not None and zero is not None and zero.numel() > 1 and not zero.any():
        yield zero, (0, 0)
        zero = None
    for tensor in (values, zero):
        # A range only helps if it fits in fewer bits: 4 for a tensor of bytes, or 8 for a wider one.
        if tensor is not None and (most - least < 16 or tensor.itemsize > 1):
            lowest, highest = torch.aminmax(tensor)
            if least <= int(lowest) and int(highest) <= most:
                yield tensor, (least, most)
