"""Makes AOTAutograd trace what eager does.

It would use Python versions of some operators, and believe fake tensors about dtypes, strides and devices.
The backward graph's inputs, and the order in which a mask is drawn, depend on all of these.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._inductor.config
from torch._C import DispatchKey
from torch._functorch import config
from torch._ops import OpOverload
from torch._subclasses import FakeTensorMode
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, has_free_symbols
from torch.utils._pytree import tree_leaves

from aten_aot._importer import corrections, schemas
from aten_aot._torch_compile import draws

aten = torch.ops.aten

# Their Python versions are gathers, whose gradients are scatters. But only those take dynamic sizes.
_RESIZES = """
    upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d
    upsample_trilinear3d upsample_bicubic2d _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d"""


@contextlib.contextmanager
def as_in_eager(module: GraphModule, fake_mode: FakeTensorMode) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # Otherwise an unused draw is dropped, which changes all later ones.
        stack.enter_context(torch._inductor.config.patch(fallback_random=True))
        if config.backward_pass_autocast == "same_as_forward":  # but backward() is called outside autocast
            stack.enter_context(config.patch(backward_pass_autocast="off"))
        stack.enter_context(_corrected(fake_mode))
        stack.enter_context(_python_kernel(aten.dropout.default, None))
        stack.enter_context(_python_kernel(aten.bernoulli_.float, draws.bernoulli_))
        for name in _RESIZES.split() if _is_static(module) else ():
            packet = getattr(aten, name)
            for op in (packet.default, packet.vec):
                stack.enter_context(_python_kernel(op, None))
        yield


def _is_static(module: GraphModule) -> bool:
    examples = tree_leaves([node.meta.get("example_value") for node in module.graph.nodes])
    return not any(has_free_symbols(x) for x in examples if isinstance(x, torch.Tensor | torch.SymInt))


@contextlib.contextmanager
def _python_kernel(op: OpOverload, kernel: Callable[..., Any] | None) -> Iterator[None]:
    """Replace the Python version of an operator. Without one, tracing follows eager's C++."""
    with mock.patch.dict(op.py_kernels):
        op.py_kernels.pop(DispatchKey.CompositeImplicitAutograd, None)
        op.py_kernels.pop(DispatchKey.Autograd, None)
        if kernel is not None:
            op.py_kernels[DispatchKey.Autograd] = kernel
        op._dispatch_cache.clear()
        try:
            yield
        finally:
            op._dispatch_cache.clear()


def _corrected(mode: FakeTensorMode) -> contextlib.AbstractContextManager[Any]:
    dispatch, is_nested = mode.dispatch, False

    def corrected(op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        nonlocal is_nested
        if is_nested or not corrections.applies_to(op):
            return dispatch(op, types, args, kwargs or {})
        is_nested = True
        try:
            results = dispatch(op, types, args, kwargs or {})
            if results is not NotImplemented:
                with mode, contextlib.suppress(GuardOnDataDependentSymNode):
                    return corrections.as_in_eager(op, schemas.bind(op, args, kwargs or {}), results)
            return results
        finally:
            is_nested = False

    return mock.patch.object(mode, "dispatch", corrected)
