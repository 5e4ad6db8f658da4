"""Chooses among PyTorch's decompositions for operators that eager has a kernel for."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload

from aten_aot._importer import schemas
from aten_aot._importer.meta import map_leaves

aten = torch.ops.aten

# A recurrent layer would be unrolled, and has a library kernel as a whole.
RECURRENT = {aten.lstm, aten.gru, aten.rnn_tanh, aten.rnn_relu}


def _copy_of_view(view: OpOverload) -> Callable[..., Any]:
    def decomposition(*args: Any, **kwargs: Any) -> Any:
        copy = functools.partial(torch.clone, memory_format=torch.contiguous_format)
        return map_leaves(copy, view(*args, **kwargs))

    return decomposition


def differs_from_eager(op: OpOverload, arguments: schemas.Arguments) -> bool:
    """Where a scaled size may have been rounded down, some of eager's resizing kernels ignore the scale.
    PyTorch's decompositions never do."""
    if not schemas.base_name(op).lstrip("_").startswith("upsample_"):
        return False
    given = (arguments.get(p.name) for p in op._schema.arguments if p.name.startswith("scales"))
    scales = arguments.get("scale_factors") or given
    for size, scale in zip(next(iter(arguments.values())).sizes[2:], scales, strict=False):
        if isinstance(scale, float) and not (scale * size if isinstance(size, int) else scale).is_integer():
            return True
    return False


@functools.cache
def find(op: OpOverload) -> Callable[..., Any] | None:
    """Return a function that computes the operator from others."""
    if schemas.reads_storage(op) or op.overloadpacket in RECURRENT:
        return None
    if torch.Tag.view_copy in op.tags:
        view = schemas.overload_named(op, schemas.base_name(op).removesuffix("_copy"))
        if view is not None:
            return _copy_of_view(view)
    return decomposition_table.get(op)
