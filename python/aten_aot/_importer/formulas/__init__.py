"""Our own decompositions, for operators where PyTorch has none, or one that differs from eager.

A formula takes every argument of the schema, by position. It may return NotImplemented, which leaves the call
to eager. It must not branch on a size that may be dynamic. It is traced as if such a size were at least 2,
and must hold for 0 and 1 too: so it takes no slice like `x[:1]`, and no maximum, along one.
"""

from aten_aot._importer.formulas import (
    bags,
    creation,
    elementwise,
    indexing,
    losses,
    patches,
    products,
    quantization,
    regions,
    sampling,
    searches,
    special,
)
from aten_aot._importer.formulas.common import FORMULAS, find

__all__ = [
    "FORMULAS",
    "bags",
    "creation",
    "elementwise",
    "find",
    "indexing",
    "losses",
    "patches",
    "products",
    "quantization",
    "regions",
    "sampling",
    "searches",
    "special",
]
