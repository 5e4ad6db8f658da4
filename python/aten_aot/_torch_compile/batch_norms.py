"""The backward pass normalizes again, instead of keeping a batch norm's result and its activation.

It needs the norm's input and statistics anyway. The partitioner cannot see that the rest follows from them,
because one op computes both.
"""

import operator
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.fx.node import map_arg
from torch.utils.checkpoint import CheckpointPolicy

aten = torch.ops.aten

_ALIASES = aten.alias.default, aten.detach.default


def recompute_results(joint: GraphModule) -> None:
    for norm in joint.graph.find_nodes(
        op="call_function", target=aten._native_batch_norm_legit_functional.default
    ):
        source, weight, bias, _, _, training = norm.args[:6]
        parts = {user.args[1]: user for user in norm.users if user.target is operator.getitem}
        is_saved = any(user.target is aten.native_batch_norm_backward.default for user in source.users)
        if not (training and is_saved and parts.keys() >= {0, 1, 2}) or "recompute" in norm.meta:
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

    def call(op: torch._ops.OpOverload, *args: Any, **kwargs: Any) -> Node:
        node = result.graph.call_function(op, args, kwargs)
        node.meta.update(result.meta)
        node.meta.pop("tensor_meta", None)
        with example.fake_mode:
            node.meta["val"] = op(*map_arg(args, lambda given: given.meta["val"]), **kwargs)
        _recompute(node)
        return node

    def per_channel(values: Node) -> Node:
        return call(aten.view.default, values, [-1] + [1] * (example.dim() - 2))

    scale = inverse_deviation if weight is None else call(aten.mul.Tensor, inverse_deviation, weight)
    normalized = call(aten.mul.Tensor, call(aten.sub.Tensor, source, per_channel(mean)), per_channel(scale))
    if bias is not None:
        # Eager's backward pass does not read the bias, so it may have been written by then.
        kept = call(aten.clone.default, bias)
        kept.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        normalized = call(aten.add.Tensor, normalized, per_channel(kept))
    if normalized.meta["val"].dtype != example.dtype:
        normalized = call(aten._to_copy.default, normalized, dtype=example.dtype)
    if not _same_strides(normalized.meta["val"], example):
        normalized = call(aten.clone.default, normalized, memory_format=suggest_memory_format(example))
    return normalized


def _same_strides(first: torch.Tensor, second: torch.Tensor) -> bool:
    return statically_known_true(sym_eq(first.stride(), second.stride()))


def _recompute_activations(node: Node) -> None:
    for user in node.users:
        is_pointwise = torch.Tag.pointwise in getattr(user.target, "tags", ())
        if (is_pointwise or user.target in _ALIASES) and user.all_input_nodes == [node]:
            _recompute(user)
            _recompute_activations(user)


def _recompute(node: Node) -> None:
    node.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)
