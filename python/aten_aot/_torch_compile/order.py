"""Keeps each collective and each random draw of a joint graph where the model has it.

Every rank must start the same collectives in the same order, and each draw moves the generator. But the
partitioner merges equal calls, moves into the forward graph what needs no incoming gradient, and repeats
in the backward graph what it does not save.
"""

import operator
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch._functorch import config, partitioners
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from aten_aot._importer import schemas
from aten_aot._importer.collectives import is_collective

Graphs = tuple[GraphModule, GraphModule]

_choose_saved_values = partitioners.choose_saved_values_set


def keep(joint: GraphModule, partition: Callable[[], Graphs]) -> Graphs:
    """Return what `partition` makes of `joint`."""
    nodes = joint.graph.nodes
    collectives = [n for n in nodes if isinstance(n.target, OpOverload) and is_collective(n.target)]
    draws = list(filter(schemas.node_draws, nodes))
    if any(map(_is_backward, collectives + draws)):
        _mark_start_of_backward(joint)
    for node in draws:
        if not _is_backward(node):  # a checkpoint would draw again, from a saved state of the generator
            for result in (node, *(user for user in node.users if user.target is operator.getitem)):
                result.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    for node in collectives + draws:
        if _is_backward(node):
            node.meta["partitioner_tag"] = "must_be_in_backward"
        elif not partitioners.must_recompute(node):  # a checkpoint communicates again in eager too
            node.meta["partitioner_tag"] = "must_be_in_forward"
    joint.recompile()
    with (
        config.patch(cse=config.cse and not collectives),
        mock.patch.object(partitioners, "choose_saved_values_set", _with_what_must_be_saved),
    ):
        forward, backward = partition()
    for node in list(backward.graph.nodes):
        if node.meta.get("starts_backward"):
            backward.graph.erase_node(node)
    backward.recompile()
    return forward, backward


def _with_what_must_be_saved(graph: Graph, roles: Any, memory_budget: float = 1) -> list[Node]:
    """With a budget of 0, the partitioner saves only the inputs."""
    saved = _choose_saved_values(graph, roles, memory_budget)
    return saved + [
        node
        for node in (graph.nodes if memory_budget == 0 else ())
        if node not in saved
        and node not in roles.required_bw_nodes
        and node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE
        and isinstance(node.meta.get("val"), torch.Tensor | torch.SymInt)
    ]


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
