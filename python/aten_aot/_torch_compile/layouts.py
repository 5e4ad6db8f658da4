"""Images stay channels-last on their way from the forward graph to the backward one.

Convolutions work in that layout on a CPU. In eager's, each saved image would be transposed twice.
"""

import operator

import torch
from torch.fx import GraphModule, Node

from aten_aot._importer.meta import leaves
from aten_aot._torch import autograd, fakes, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.tensors import is_surely_contiguous, storage_id

aten = torch.ops.aten

_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def save_channels_last(forward: GraphModule, backward: GraphModule, first_saved: int) -> None:
    if autograd.has_saved_tensor_hooks():
        return  # a hook may count on eager's strides
    images = _convolved(forward)
    output = forward.graph.output_node()
    results = list(leaves(output.args[0]))
    storages = [_storage(result) for result in results]
    placeholders = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    for index, saved in enumerate(results[first_saved:], first_saved):
        if saved not in images or storages.count(storages[index]) > 1 or saved.name not in placeholders:
            continue
        example = saved.meta["val"]
        with forward.graph.inserting_before(output):
            results[index] = _copy(saved, _FORMATS[example.dim()])
        _receive(placeholders[saved.name], results[index].meta["val"])
    output.args = (tuple(results),)
    forward.recompile()
    backward.recompile()


def _storage(result: object) -> int | None:
    example = result.meta.get("val") if isinstance(result, Node) else None
    return storage_id(example) if isinstance(example, torch.Tensor) else None


def _convolved(module: GraphModule) -> set[Node]:
    """Return the contiguous images that are computed from a convolution's result, by no view."""
    derived: set[Node] = set()
    for node in module.graph.nodes:
        target = node.target
        follows = target is operator.getitem or (
            isinstance(target, OpOverload) and not schemas.viewed_argument(target)
        )
        if target is aten.convolution.default or (follows and derived.intersection(node.all_input_nodes)):
            derived.add(node)
    return {node for node in derived if _is_plain_image(node.meta.get("val"))}


def _is_plain_image(example: object) -> bool:
    if not isinstance(example, torch.Tensor) or example.layout != torch.strided:
        return False
    return example.is_cpu and example.dim() in _FORMATS and is_surely_contiguous(example)


def _copy(node: Node, memory_format: torch.memory_format) -> Node:
    copied = node.graph.call_function(aten.clone.default, (node,), {"memory_format": memory_format})
    example = node.meta["val"]
    with fakes.mode_of(example):
        copied.meta["val"] = torch.empty_like(example, memory_format=memory_format)
    return copied


def _receive(placeholder: Node, example: torch.Tensor) -> None:
    """The graph was traced for eager's strides. The compiler sees through the copy that restores them."""
    graph, users = placeholder.graph, list(placeholder.users)
    with graph.inserting_before(min(users, default=graph.output_node())):
        restored = _copy(placeholder, torch.contiguous_format)
    for user in users:
        user.replace_input_with(placeholder, restored)
    placeholder.meta["val"] = example
