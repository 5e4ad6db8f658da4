"""Keeps each collective and each random draw of a joint graph where the model has it.

Every rank must start the same collectives in the same order, and each draw moves the generator. But the
partitioner merges equal calls, moves into the forward graph what needs no incoming gradient, and repeats
in the backward graph what it does not save.
"""

import operator
from typing import Any

import torch
from torch.fx import GraphModule

from aten_aot._importer.collectives import is_collective
from aten_aot._torch import partitioner, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.partitioner import is_backward

Graphs = tuple[GraphModule, GraphModule]


def split(joint: GraphModule, inputs: Any, **options: Any) -> Graphs:
    """`options` are the partitioner's."""
    nodes = joint.graph.nodes
    collectives = [n for n in nodes if isinstance(n.target, OpOverload) and is_collective(n.target)]
    draws = list(filter(schemas.node_draws, nodes))
    if any(map(is_backward, collectives + draws)):
        _mark_start_of_backward(joint)
    for node in draws:
        if not is_backward(node):  # a checkpoint would draw again, from a saved state of the generator
            for result in (node, *(user for user in node.users if user.target is operator.getitem)):
                partitioner.save(result)
    for node in collectives + draws:
        if is_backward(node):
            partitioner.keep_in_backward(node)
        elif not partitioner.must_recompute(node):  # a checkpoint communicates again in eager too
            partitioner.keep_in_forward(node)
    joint.recompile()
    forward, backward = partitioner.split(joint, inputs, merges_equal_calls=not collectives, **options)
    for node in list(backward.graph.nodes):
        if node.meta.get("starts_backward"):
            backward.graph.erase_node(node)
    backward.recompile()
    return forward, backward


def _mark_start_of_backward(joint: GraphModule) -> None:
    """The partitioner delays, or drops, all that precedes the first use of a gradient. So use one first."""
    graph = joint.graph
    given = partitioner.incoming_gradients(graph)
    gradient = next((node for node in given if isinstance(node.meta.get("val"), torch.Tensor)), None)
    if gradient is None:
        return
    with graph.inserting_before(next(n for n in graph.nodes if n.op == "call_function" and is_backward(n))):
        mark = graph.call_function(torch.ops._c10d_functional.wait_tensor.default, (gradient,))
    mark.meta.update(val=gradient.meta["val"], starts_backward=True)
    partitioner.keep_in_backward(mark)
