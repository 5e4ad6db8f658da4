"""Keeps each collective of a joint graph where the model has it.

Every rank must start the same collectives in the same order, even if their graphs differ otherwise. But the
partitioner merges equal calls, and moves into the forward graph what needs no incoming gradient.
"""

from collections.abc import Callable

import torch
from torch._functorch import config
from torch._functorch.partitioners import must_recompute
from torch._ops import OpOverload
from torch.fx import GraphModule, Node

from aten_aot._importer.collectives import is_collective

Graphs = tuple[GraphModule, GraphModule]


def keep_order(joint: GraphModule, partition: Callable[[], Graphs]) -> Graphs:
    """Return what `partition` makes of `joint`."""
    calls = [n for n in joint.graph.nodes if isinstance(n.target, OpOverload) and is_collective(n.target)]
    if not calls:
        return partition()
    if any(map(_is_backward, calls)):
        _mark_start_of_backward(joint)
    for node in calls:
        if _is_backward(node):
            node.meta["partitioner_tag"] = "must_be_in_backward"
        elif not must_recompute(node):  # a checkpoint communicates again in eager too
            node.meta["partitioner_tag"] = "must_be_in_forward"
    joint.recompile()
    with config.patch(cse=False):
        forward, backward = partition()
    for node in list(backward.graph.nodes):
        if node.meta.get("starts_backward"):
            backward.graph.erase_node(node)
    backward.recompile()
    return forward, backward


def _is_backward(node: Node) -> bool:
    """What a custom autograd function's backward pass calls has no tag at all."""
    return node.meta.get("partitioner_tag") not in ("is_forward", "must_be_in_forward")


def _mark_start_of_backward(joint: GraphModule) -> None:
    """The partitioner delays, or drops, all that precedes the first use of a gradient. So use one first."""
    graph = joint.graph
    given = (node for node in graph.find_nodes(op="placeholder") if str(node.target).startswith("tangents"))
    gradient = next((node for node in given if isinstance(node.meta.get("val"), torch.Tensor)), None)
    if gradient is None:
        return
    with graph.inserting_before(next(n for n in graph.nodes if n.op == "call_function" and _is_backward(n))):
        mark = graph.call_function(torch.ops._c10d_functional.wait_tensor.default, (gradient,))
    mark.meta.update(val=gradient.meta["val"], partitioner_tag="must_be_in_backward", starts_backward=True)
