"""Splits a joint graph into a forward and a backward one."""

from typing import Any

from torch.fx import GraphModule

from aten_aot._torch_compile import batch_norms, draws, layouts, order


def partition(
    joint: GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any
) -> tuple[GraphModule, GraphModule]:
    batch_norms.recompute_results(joint)
    draws.convert_masks(joint)
    forward, backward = order.split(joint, inputs, num_fwd_outputs=num_fwd_outputs, **options)
    layouts.save_channels_last(forward, backward, num_fwd_outputs)
    return forward, backward
