"""Hashable descriptions of tensors and symbolic scalars, free of any fake mode or shape environment."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch

from aten_aot._torch.numbers import Symbolic, expression_of, kind_of
from aten_aot._torch.tensors import is_opaque

Size: TypeAlias = Any  # an int, or a sympy expression
Hints: TypeAlias = Mapping[sympy.Symbol, Any]

# Stands for a size that depends on data when dimensions are ordered. Any number above 1 gives the same order.
_UNKNOWN_SIZE = 8


@dataclass(frozen=True)
class Scalar:
    """A SymInt, SymFloat or SymBool."""

    expr: sympy.Basic
    kind: type


@dataclass(frozen=True)
class Meta:
    """All that eager knows about a tensor, apart from its data."""

    dtype: torch.dtype
    device: torch.device
    sizes: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size = 0
    is_conj: bool = False
    is_neg: bool = False
    # Sparse, quantized or nested: only eager calls can read it, and it has no strides.
    opaque: bool = False
    # Opaque, although export took it for a plain tensor (opaque.py).
    misjudged: bool = False

    @property
    def dynamic_sizes(self) -> list[Size]:
        return [] if self.opaque else [size for size in self.sizes if not isinstance(size, int)]


def simplest(size: Size) -> Size:
    return int(size) if isinstance(size, sympy.Integer) else size


def _size_of(value: int | torch.SymInt) -> Size:
    return simplest(expression_of(value))


def meta_of(tensor: torch.Tensor) -> Meta:
    if is_opaque(tensor):
        return Meta(tensor.dtype, tensor.device, (), (), opaque=True)
    return Meta(
        tensor.dtype,
        tensor.device,
        tuple(map(_size_of, tensor.shape)),
        tuple(map(_size_of, tensor.stride())),
        _size_of(tensor.storage_offset()),
        tensor.is_conj(),
        tensor.is_neg(),
    )


def describe(value: Any) -> Any:
    """Return a Meta for a tensor, a Scalar for a symbolic number, and anything else as it is."""
    if isinstance(value, torch.Tensor):
        return meta_of(value)
    if isinstance(value, Symbolic):
        expr, kind = expression_of(value), kind_of(value)
        return Scalar(expr, kind) if expr.free_symbols else kind(expr)
    return value


def scalar_of(size: Size) -> int | Scalar:
    size = simplest(size)
    return size if isinstance(size, int) else Scalar(size, int)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to an operator's arguments or results, through lists and dicts."""
    if isinstance(value, list | tuple):
        return [map_leaves(function, item) for item in value]
    if isinstance(value, dict):
        return {name: map_leaves(function, item) for name, item in value.items()}
    return function(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def refill(structure: Any, values: Sequence[Any]) -> Any:
    """Return `structure` with its leaves replaced by `values`."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), structure)


def estimate(size: Size, hints: Hints) -> int:
    """Return the size in the example."""
    if isinstance(size, int):
        return size
    return int(size.xreplace({s: hints.get(s, sympy.Integer(_UNKNOWN_SIZE)) for s in size.free_symbols}))


def described_arguments(arguments: Any) -> Any:
    """Replace each node by a description of its value."""
    return map_leaves(lambda a: describe(a.meta.get("val")) if isinstance(a, torch.fx.Node) else a, arguments)


def sample(described: Any, values: Hints, device: Any = None) -> Any:
    """Return the number, or the zeros, that a description stands for at these values of its symbols."""
    if isinstance(described, Scalar):
        is_size = described.kind is int
        return (
            estimate(described.expr, values) if is_size else described.kind(described.expr.xreplace(values))
        )
    if not isinstance(described, Meta):
        return described
    (sizes, strides), offset = _example(described, values), estimate(described.offset, values)
    memory = torch.zeros(
        offset + extent(described, values), dtype=described.dtype, device=device or described.device
    )
    return memory.as_strided(sizes, strides, offset).detach()


def _example(meta: Meta, hints: Hints) -> tuple[list[int], list[int]]:
    return [estimate(size, hints) for size in meta.sizes], [estimate(step, hints) for step in meta.strides]


def dim_order(meta: Meta, hints: Hints) -> list[int]:
    """Return the dimensions from outermost to innermost, or [] if that is their natural order."""
    sizes, strides = _example(meta, hints)
    telling = [stride for size, stride in zip(sizes, strides, strict=True) if size > 1 and stride]
    if 0 in sizes or telling == sorted(telling, reverse=True):
        return []
    # A broadcast dimension says nothing about the order, so it keeps its place.
    stepping = (dim for dim, stride in enumerate(strides) if stride)
    ranked = iter(sorted(stepping, key=lambda dim: (-strides[dim], sizes[dim] == 1)))
    return [next(ranked) if stride else dim for dim, stride in enumerate(strides)]


def dense_strides(sizes: Sequence[Size], order: Sequence[int]) -> tuple[Size, ...]:
    strides: list[Size] = [1] * len(sizes)
    step: Size = 1
    for dim in reversed(order or range(len(sizes))):
        strides[dim] = step
        step = step * (sizes[dim] or 1)
    return tuple(strides)


def dense_like(meta: Meta, sizes: Sequence[Size]) -> Meta:
    """Describe a new contiguous tensor with the dtype and the device of `meta`."""
    return Meta(meta.dtype, meta.device, tuple(sizes), dense_strides(sizes, []))


def densified(meta: Meta, hints: Hints) -> Meta:
    """Return what a copy that preserves the order of dimensions looks like."""
    if meta.opaque:
        return meta
    strides = meta.strides if is_dense(meta, hints) else dense_strides(meta.sizes, dim_order(meta, hints))
    return dataclasses.replace(meta, strides=strides, offset=0, is_conj=False, is_neg=False)


def _steps(meta: Meta, hints: Hints) -> list[tuple[int, int]]:
    """Return the stride and size of each dimension that matters, innermost first."""
    sizes, strides = _example(meta, hints)
    return [] if 0 in sizes else sorted(step for step in zip(strides, sizes, strict=True) if step[1] > 1)


def is_dense(meta: Meta, hints: Hints) -> bool:
    """Tell whether the elements fill a block of memory, each once."""
    expected = 1
    for stride, size in _steps(meta, hints):
        if stride != expected:
            return False
        expected *= size
    return True


def may_overlap(meta: Meta, hints: Hints) -> bool:
    reach = 0
    for stride, size in _steps(meta, hints):
        if stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


def extent(meta: Meta, hints: Hints) -> int:
    """Return the number of elements from the first to the last, gaps included."""
    if any(estimate(size, hints) == 0 for size in meta.sizes):
        return 0
    return 1 + sum(stride * (size - 1) for stride, size in _steps(meta, hints))


def share_memory(left: Meta, right: Meta, hints: Hints) -> bool:
    """Tell whether two windows on one storage have a byte in common, in the example."""
    starts = [estimate(meta.offset, hints) * meta.dtype.itemsize for meta in (left, right)]
    ends = [
        at + extent(meta, hints) * meta.dtype.itemsize for at, meta in zip(starts, (left, right), strict=True)
    ]
    if max(starts) >= min(ends):
        return False
    marks = torch.zeros(max(ends) - min(starts), dtype=torch.bool, device="cpu")

    def bytes_of(meta: Meta, start: int) -> torch.Tensor:
        (sizes, strides), width = _example(meta, hints), meta.dtype.itemsize
        return marks.as_strided(
            [*sizes, width], [*(step * width for step in strides), 1], start - min(starts)
        )

    bytes_of(left, starts[0]).fill_(True)
    return bool(bytes_of(right, starts[1]).any())
