"""Keeps resizes whole. AOTAutograd would make gathers of them, and so scatters of their gradients."""

import contextlib
from collections.abc import Iterator

import torch
from torch._C import DispatchKey
from torch._ops import OpOverload
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import has_free_symbols
from torch.utils._pytree import tree_leaves

_NAMES = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d
    upsample_trilinear3d upsample_bicubic2d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d"""


def _is_static(module: GraphModule) -> bool:
    examples = tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    return not any(has_free_symbols(x) for x in examples if isinstance(x, torch.Tensor | torch.SymInt))


@contextlib.contextmanager
def _without_decomposition(op: OpOverload) -> Iterator[None]:
    keys = DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd
    removed = {key: op.py_kernels.pop(key) for key in keys if key in op.py_kernels}
    op._dispatch_cache.clear()
    try:
        yield
    finally:
        op.py_kernels.update(removed)
        op._dispatch_cache.clear()


@contextlib.contextmanager
def kept_whole(module: GraphModule) -> Iterator[None]:
    """Only the decompositions take dynamic sizes, so a graph that has any keeps them."""
    with contextlib.ExitStack() as stack:
        for name in _NAMES.split() if _is_static(module) else ():
            packet = getattr(torch.ops.aten, name)
            for op in (packet.default, packet.vec):
                stack.enter_context(_without_decomposition(op))
        yield
