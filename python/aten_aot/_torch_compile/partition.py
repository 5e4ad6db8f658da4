"""Splits a joint graph into a forward and a backward one."""

from typing import Any

import torch
from torch.fx import GraphModule, Node

from aten_aot._importer.formulas import attention
from aten_aot._torch import schemas
from aten_aot._torch_compile import batch_norms, draws, layouts, order

aten = torch.ops.aten

_LIBRARY = torch.library.Library("aten_aot", "FRAGMENT")
_LIBRARY.define(
    "attention_backward(Tensor gradient, Tensor query, Tensor key, Tensor value, bool is_causal,"
    " Tensor? mask, float? scale) -> (Tensor, Tensor, Tensor)"
)
_LIBRARY.impl("attention_backward", attention.attention_backward, "CompositeImplicitAutograd")


def partition(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any
) -> tuple[GraphModule, GraphModule]:
    flash = aten._scaled_dot_product_flash_attention_for_cpu_backward.default
    for node in joint.graph.find_nodes(op="call_function", target=flash):
        _forget_logsumexp(node)
    batch_norms.recompute_results(joint)
    draws.convert_masks(joint)
    forward, backward = order.split(joint, inputs, num_fwd_outputs=num_fwd_outputs, **options)
    layouts.save_channels_last(forward, backward, num_fwd_outputs)
    return forward, backward


def _forget_logsumexp(node: Node) -> None:
    """The forward pass is fastest when it keeps no statistics of the scores."""
    given = schemas.bind(node.target, node.args, node.kwargs)  # type: ignore[arg-type]
    origin = given["logsumexp"]
    while origin.target in (aten.alias.default, aten.detach.default):
        origin = origin.args[0]
    forward = next(iter(origin.all_input_nodes), origin)
    if forward.target is not aten._scaled_dot_product_flash_attention_for_cpu.default:
        return
    if forward.args[:3] != node.args[1:4]:
        return
    mask, is_causal = given.get("attn_mask"), given["is_causal"]
    query, key = (given[name].meta["val"] for name in ("query", "key"))
    if attention.is_plain(query, key, given["dropout_p"], is_causal, mask):
        node.target = torch.ops.aten_aot.attention_backward.default
        node.args, node.kwargs = (*node.args[:4], is_causal, mask, given.get("scale")), {}
