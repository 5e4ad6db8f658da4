"""Chooses a decomposition, ours or PyTorch's, for an operator that eager has a kernel for."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from aten_aot._importer import formulas
from aten_aot._importer.meta import map_leaves
from aten_aot._torch import operators, recurrent, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten


def _copy_of_view(view: OpOverload) -> Callable[..., Any]:
    def decomposition(*args: Any, **kwargs: Any) -> Any:
        copy = functools.partial(torch.clone, memory_format=torch.contiguous_format)
        return map_leaves(copy, view(*args, **kwargs))

    return decomposition


def _truncates(op: OpOverload, arguments: Arguments) -> bool:
    """Evenly spaced integers depend on the last bit of eager's arithmetic."""
    dtype = arguments.get("dtype") or torch.get_default_dtype()
    return op.overloadpacket in (aten.linspace, aten.logspace) and not dtype.is_floating_point


def find(op: OpOverload, arguments: Arguments) -> Callable[..., Any] | None:
    """Return a function that computes the call from other operators."""
    # A recurrent layer would be unrolled, and has a library kernel as a whole.
    if schemas.reads_storage(op) or op.overloadpacket in recurrent.LAYERS or _truncates(op, arguments):
        return None
    if torch.Tag.view_copy in op.tags:
        view = schemas.overload_named(op, schemas.base_name(op).removesuffix("_copy"))
        if view is not None:
            return _copy_of_view(view)
    return formulas.find(op) or operators.decomposition(op)
