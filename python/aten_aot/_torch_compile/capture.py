"""Makes AOTAutograd trace what eager does.

It would use Python versions of some operators, and believe fake tensors about dtypes, strides and devices.
The backward graph's inputs, and the order in which a mask is drawn, depend on all of these.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from aten_aot._importer import corrections
from aten_aot._torch import aot_autograd, dynamo, export, operators, shapes
from aten_aot._torch.trees import tree_leaves
from aten_aot._torch_compile import draws

aten = torch.ops.aten

# Their Python versions are gathers, whose gradients are scatters. But only those take dynamic sizes.
_RESIZES = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d
    upsample_trilinear3d upsample_bicubic2d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d"""


@contextlib.contextmanager
def as_in_eager(module: GraphModule, example_inputs: Sequence[Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(export.keeping_unused_draws())
        stack.enter_context(
            aot_autograd.correcting_results(example_inputs, corrections.applies_to, corrections.as_in_eager)
        )
        stack.enter_context(operators.traced_as(aten.dropout.default, None))
        stack.enter_context(operators.traced_as(aten.bernoulli_.float, draws.bernoulli_))
        for name in _RESIZES.split() if _is_static(module) else ():
            packet = getattr(aten, name)
            for op in (packet.default, packet.vec):
                stack.enter_context(operators.traced_as(op, None))
        yield


def _is_static(module: GraphModule) -> bool:
    return not any(map(shapes.is_dynamic, tree_leaves([*map(dynamo.example_of, module.graph.nodes)])))
