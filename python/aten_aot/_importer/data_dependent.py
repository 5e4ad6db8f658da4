"""Corrects what export recorded about results whose sizes depend on data.

Such calls cannot be traced again, so corrections.py never sees them.
"""

import dataclasses
from typing import Any

import torch

from aten_aot._importer.meta import dense_strides
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_UNIQUE = (aten.unique_dim.default, aten.unique_consecutive.default)


def _unique_slices(arguments: Arguments, results: list[Any]) -> list[Any]:
    """Eager stacks the slices, and moves the new axis into place. Export misreads a `dim` of -1."""
    source, dim = arguments["self"].meta, arguments["dim"]
    values, inverse, counts = results
    rank = len(source.sizes)
    sizes, dim = values.sizes[:rank], dim % rank
    order = [] if 0 in source.sizes else [dim, *(other for other in range(rank) if other != dim)]
    if counts.sizes != (0,):
        counts = dataclasses.replace(counts, sizes=(sizes[dim],))
    return [dataclasses.replace(values, sizes=sizes, strides=dense_strides(sizes, order)), inverse, counts]


def as_in_eager(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    if op in _UNIQUE and arguments.get("dim") is not None and arguments["self"].meta.sizes:
        return _unique_slices(arguments, results)
    return results
