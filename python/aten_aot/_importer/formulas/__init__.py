"""Our own decompositions, for operators where PyTorch has none, or one that differs from eager.

A formula takes every argument of the schema, by position. It may return NotImplemented, which leaves the call
to eager. It must not branch on a size that may be dynamic.
"""

from aten_aot._importer.formulas import (
    attention,
    bags,
    creation,
    elementwise,
    indexing,
    losses,
    patches,
    products,
    sampling,
    searches,
    special,
)
from aten_aot._importer.formulas.common import FORMULAS

__all__ = [
    "FORMULAS",
    "attention",
    "bags",
    "creation",
    "elementwise",
    "indexing",
    "losses",
    "patches",
    "products",
    "sampling",
    "searches",
    "special",
]
