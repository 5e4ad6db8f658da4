"""Finds the results that fake tensors take for plain ones, although they are not.

A fake quantized tensor is a tensor of floats, an operator forgets that its fake argument is in oneDNN's
layout, and a fake sparse tensor has no elements. Such values, and all that is computed from them, are left to
eager without a look at their sizes.
"""

from typing import Any

import torch

from aten_aot._importer.meta import Meta, leaves, map_leaves
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_QUANTIZED = (torch.qint8, torch.quint8, torch.qint32, torch.quint4x2, torch.quint2x4)
_SPARSE_PARTS = (aten.values, aten._values, aten.indices, aten._indices, aten.col_indices, aten.row_indices)
# These give a plain tensor with their argument's sizes.
_WAYS_OUT = (aten.dequantize, aten.to_dense, aten._to_dense)


def is_misjudged(op: OpOverload, arguments: Arguments) -> bool:
    if op.overloadpacket in (aten.to_mkldnn, *_SPARSE_PARTS):
        return True
    if op.overloadpacket in _WAYS_OUT:
        return False
    return any(
        leaf.misjudged if isinstance(leaf, Meta) else isinstance(leaf, torch.dtype) and leaf in _QUANTIZED
        for leaf in leaves(arguments)
    )


def hide(results: Any) -> Any:
    """Return a description of the results that promises nothing."""
    return map_leaves(
        lambda r: Meta(r.dtype, r.device, (), (), opaque=True, misjudged=True) if isinstance(r, Meta) else r,
        results,
    )
