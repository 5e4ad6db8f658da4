"""The backward pass normalizes again, instead of keeping a batch norm's result and its activation.

It needs the norm's input and statistics anyway. The partitioner cannot see that the rest follows from them,
because one op computes both.
"""

import operator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from aten_aot._torch import fakes, partitioner, shapes
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.tensors import memory_format_of

aten = torch.ops.aten

_ALIASES = aten.alias.default, aten.detach.default


def recompute_results(joint: GraphModule) -> None:
    for norm in joint.graph.find_nodes(
        op="call_function", target=aten._native_batch_norm_legit_functional.default
    ):
        source, weight, bias, _, _, training = norm.args[:6]
        parts = {user.args[1]: user for user in norm.users if user.target is operator.getitem}
        is_saved = any(user.target is aten.native_batch_norm_backward.default for user in source.users)
        if not (training and is_saved and parts.keys() >= {0, 1, 2}) or partitioner.has_policy(norm):
            continue
        result, mean, inverse_deviation = parts[0], parts[1], parts[2]
        # Statistics in half precision are rounded, which those that made the result were not.
        if mean.meta["val"].element_size() < 4:
            continue
        with joint.graph.inserting_before(max(parts.values()).next):
            normalized = _normalize(result, source, weight, bias, mean, inverse_deviation)
        result.replace_all_uses_with(normalized)
        joint.graph.erase_node(result)
        _recompute_activations(normalized)


def _normalize(
    result: Node, source: Node, weight: Node | None, bias: Node | None, mean: Node, inverse_deviation: Node
) -> Node:
    example = result.meta["val"]

    def call(op: OpOverload, *args: Any, **kwargs: Any) -> Node:
        node = result.graph.call_function(op, args, kwargs)
        node.meta.update(result.meta)
        node.meta.pop("tensor_meta", None)
        with fakes.mode_of(example):
            node.meta["val"] = op(*map_arg(args, lambda given: given.meta["val"]), **kwargs)
        partitioner.prefer_to_recompute(node)
        return node

    def per_channel(values: Node) -> Node:
        return call(aten.view.default, values, [-1] + [1] * (example.dim() - 2))

    scale = inverse_deviation if weight is None else call(aten.mul.Tensor, inverse_deviation, weight)
    normalized = call(aten.mul.Tensor, call(aten.sub.Tensor, source, per_channel(mean)), per_channel(scale))
    if bias is not None:
        # Eager's backward pass does not read the bias, so it may have been written by then.
        kept = call(aten.clone.default, bias)
        partitioner.save(kept)
        normalized = call(aten.add.Tensor, normalized, per_channel(kept))
    if normalized.meta["val"].dtype != example.dtype:
        normalized = call(aten._to_copy.default, normalized, dtype=example.dtype)
    if not shapes.are_surely_equal(normalized.meta["val"].stride(), example.stride()):
        normalized = call(aten.clone.default, normalized, memory_format=memory_format_of(example))
    return normalized


def _recompute_activations(node: Node) -> None:
    for user in node.users:
        is_pointwise = torch.Tag.pointwise in getattr(user.target, "tags", ())
        if (is_pointwise or user.target in _ALIASES) and user.all_input_nodes == [node]:
            partitioner.prefer_to_recompute(user)
            _recompute_activations(user)
