"""Draws the mask of every kind of dropout as eager does, and keeps it in a byte for each element.

Eager's bernoulli_ goes through memory in order. The functional form that AOTAutograd would put in its place
goes by index, so a graph holds an operator of ours until it is compiled.
"""

from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from aten_aot._torch import shapes

aten = torch.ops.aten

_LIBRARY = torch.library.Library("aten_aot", "FRAGMENT")
_LIBRARY.define(
    "draw_mask(Tensor like, float p, *, ScalarType dtype, Generator? generator=None) -> Tensor",
    tags=(torch.Tag.nondeterministic_seeded,),
)
_LIBRARY.impl(
    "draw_mask",
    lambda like, p, *, dtype, generator=None: torch.empty_like(like, dtype=dtype).bernoulli_(
        p, generator=generator
    ),
    "CompositeExplicitAutograd",
)
_DRAW_MASK = torch.ops.aten_aot.draw_mask.default


def bernoulli_(tensor: Tensor, p: float = 0.5, **options: Any) -> Tensor:
    """On a GPU, the numbers depend on the dtype."""
    dtype = torch.bool if tensor.is_cpu else tensor.dtype
    return tensor.copy_(_DRAW_MASK(tensor.detach(), p, dtype=dtype, **options))


def convert_masks(joint: GraphModule) -> None:
    """Turn each copy of a mask into a conversion, which the partitioner recomputes instead of saving."""
    for mask in joint.graph.find_nodes(op="call_function", target=_DRAW_MASK):
        for user in list(mask.users):
            if user.target is aten.copy.default and user.args[1] is mask:
                copied = user.meta["val"]
                if shapes.are_surely_equal(copied.stride(), mask.meta["val"].stride()):
                    user.target, user.args, user.kwargs = (
                        aten._to_copy.default,
                        (mask,),
                        {"dtype": copied.dtype},
                    )


def restore(module: GraphModule) -> None:
    """Draw with eager's operator again."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=_DRAW_MASK):
        (like, p), options = node.args, dict(node.kwargs)
        with graph.inserting_before(node):
            blank = graph.call_function(aten.empty_like.default, (like,), {"dtype": options.pop("dtype")})
        blank.meta.update(node.meta)
        node.target, node.args, node.kwargs = aten.bernoulli_.float, (blank, p), options
