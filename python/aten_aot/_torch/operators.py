"""The dispatcher's operators: which there are, which kernels they have, and what stands in for a kernel."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch
from torch._C import DispatchKey
from torch._decomp import decomposition_table
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket

__all__ = ["HigherOrderOperator", "OpOverload", "OpOverloadPacket"]

_COMPOSITE = DispatchKey.CompositeImplicitAutograd


def overload_schemas(library: str, name: str) -> dict[str, torch.FunctionSchema]:
    """Return the schema of each overload by its name, or nothing if there is no such operator."""
    found = torch._C._jit_get_schemas_for_operator(f"{library}::{name}")
    return {schema.overload_name or "default": schema for schema in found}


def overload_for(library: str, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """Name the overload that takes these arguments."""
    try:
        return torch._C._jit_resolve_packet(f"{library}::{name}", *args, **kwargs) or "default"
    except RuntimeError:
        return None


def lacks_kernel(op: OpOverload, device_type: str) -> bool:
    """A build without CUDA cannot tell what a build with it has."""
    if device_type == "cuda" and torch.version.cuda is None:
        return False
    if not torch._C._dispatch_has_kernel(op.name()):
        return False
    keys = (kind + device_type.upper() for kind in ("", "Sparse", "SparseCsr", "Quantized"))
    return not any(torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), key) for key in keys)


@functools.cache
def is_composite(op: OpOverload) -> bool:
    """Tell whether eager has no kernel for the operator, and only calls others."""
    if not torch._C._dispatch_has_kernel(op.name()):
        return False
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, op.name())
    own = (DispatchKey.CPU, DispatchKey.CompositeExplicitAutograd)
    return has_kernel(_COMPOSITE) and not any(map(has_kernel, own))


def python_composite(op: OpOverload) -> Callable[..., Any] | None:
    """Return the Python version of a composite, which tracers use in place of the C++ one."""
    return op.py_kernels.get(_COMPOSITE)


def composite(op: OpOverload, *, prefer_python: bool) -> Callable[..., Any]:
    """Return a function that calls what the operator is made of. Eager runs the C++ version."""
    return op.decompose if prefer_python else functools.partial(op._op_dk, _COMPOSITE)


def eager_form(op: OpOverload) -> Callable[..., Any] | None:
    """Return what eager runs for one of the primitives that decompositions are written in."""
    return getattr(op, "impl_aten", None) if op.namespace == "prims" else None


def decomposition(op: OpOverload) -> Any:
    """Return PyTorch's function that computes the operator from others, or None."""
    return decomposition_table.get(op)


@contextlib.contextmanager
def traced_as(
    op: OpOverload, kernel: Callable[..., Any] | None, *, below_autograd: bool = False
) -> Iterator[None]:
    """Replace the Python version of an operator. Without one, tracing follows eager's C++."""
    with mock.patch.dict(op.py_kernels):
        op.py_kernels.pop(_COMPOSITE, None)
        op.py_kernels.pop(DispatchKey.Autograd, None)
        if kernel is not None:
            keys = [DispatchKey.Autograd, *[_COMPOSITE] * below_autograd]
            op.py_kernels.update(dict.fromkeys(keys, kernel))
        op._dispatch_cache.clear()
        try:
            yield
        finally:
            op._dispatch_cache.clear()
