"""Eager's tensors, which share memory and change, in terms of SSA values, which do neither.

A Storage holds the current value of its root tensor. A view remembers the call that made it, and repeats
that call when it is read after a write. A write to a view goes the other way, through the inverse of each
call, and gives the root a new value.
"""

import functools
from dataclasses import dataclass, field
from typing import Any

from aten_aot._importer.meta import Meta, leaves, map_leaves
from aten_aot._importer.syntax import Value
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments


@dataclass(eq=False)
class Storage:
    meta: Meta
    value: Value
    # The input or global that owns the memory. Without one, the memory belongs to this call.
    owner: Value | None = None
    is_input: bool = False
    version: int = 0  # counts writes
    # The program depends on the strides that the example had.
    layout_matters: bool = False
    # It also depends on where the example began in its storage.
    offset_matters: bool = False
    # Why a write could not reach all tensors that may see it, if that is so.
    unwritable: str = ""
    # The larger storage that took its place when resize_ needed more room.
    moved_to: "Storage | None" = None

    @functools.cached_property
    def root(self) -> "Tensor":
        return Tensor(self.meta, self)


@dataclass(eq=False)
class ViewCall:
    op: OpOverload
    arguments: Arguments
    source: "Tensor"
    results: list[Meta]
    # The results as they were at this version of the storage.
    values: list[Value] = field(default_factory=list)
    version: int = -1


@dataclass(frozen=True, eq=False)
class Tensor:
    meta: Meta
    storage: Storage
    view: ViewCall | None = None
    index: int = 0  # among the results of `view`


def fresh(description: Any, value: Value) -> Any:
    """Return a tensor with storage of its own. A scalar result is found by its expression instead."""
    return Storage(description, value).root if isinstance(description, Meta) else description


def flat_results(op: OpOverload, results: Any) -> list[Any]:
    return list(leaves(results)) if schemas.result_count(op) else []


def tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]


def metas(value: Any) -> Any:
    """Replace each tensor by its description."""
    return map_leaves(lambda leaf: leaf.meta if isinstance(leaf, Tensor) else leaf, value)
