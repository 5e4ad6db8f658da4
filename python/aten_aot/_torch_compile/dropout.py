"""Leaves only the draw of a dropout to eager, so that its products fuse with their neighbours."""

import copy
import operator

import torch
from torch.fx import GraphModule, Node

aten = torch.ops.aten


def split(module: GraphModule) -> GraphModule:
    """Return a graph that draws as eager's dropout does on the CPU. On a GPU, that has a fused kernel."""
    graph = copy.deepcopy(module.graph)
    for node in graph.find_nodes(op="call_function", target=aten.native_dropout.default):
        source, p, train = node.args
        if train is not False and isinstance(p, float) and 0 < p < 1 and source.meta["val"].is_cpu:
            _split(node, source, 1 - p)
    return GraphModule(module, graph)


def _split(node: Node, source: Node, kept: float) -> None:
    graph = node.graph

    def call(op: torch._ops.OpOverload, *args: object, **kwargs: object) -> Node:
        added = graph.call_function(op, args, kwargs)  # type: ignore[arg-type]
        added.meta["stack_trace"] = node.meta.get("stack_trace")
        return added

    with graph.inserting_before(node):
        mask = call(aten.bernoulli_.float, call(aten.empty_like.default, source, dtype=torch.bool), kept)
        results = call(aten.mul.Tensor, call(aten.mul.Tensor, source, mask), 1 / kept), mask
    for user in list(node.users):
        assert user.target is operator.getitem and isinstance(user.args[1], int)
        user.replace_all_uses_with(results[user.args[1]])
        graph.erase_node(user)
    graph.erase_node(node)
