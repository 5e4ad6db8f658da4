"""A strided window on a storage, as a chain of views.

A value has no memory around it, so the window is taken from a flat run of the root's elements that starts
where the window does.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from aten_aot._errors import CompileError
from aten_aot._importer.meta import (
    Hints,
    Meta,
    Size,
    dim_order,
    estimate,
    extent,
    is_dense,
    scalar_of,
    simplest,
)
from aten_aot._torch.arithmetic import floor_divide
from aten_aot._torch.operators import OpOverload

aten = torch.ops.aten


class Step(NamedTuple):
    """A view of the step before."""

    op: OpOverload
    options: dict[str, Any]
    result: Meta


def in_units(count: Size, old: torch.dtype, new: torch.dtype) -> Size:
    if old.itemsize >= new.itemsize:
        return count * (old.itemsize // new.itemsize)
    return simplest(floor_divide(count, new.itemsize // old.itemsize))


def contains(root: Meta, window: Meta, hints: Hints) -> bool:
    first, count = (in_units(size, root.dtype, window.dtype) for size in (root.offset, math.prod(root.sizes)))
    room = estimate(count, hints) - extent(window, hints)
    return is_dense(root, hints) and 0 <= estimate(window.offset - first, hints) <= room


def steps_to(root: Meta, window: Meta, hints: Hints) -> list[Step]:
    """The root must be dense, and contain the window."""
    flat = [*flattening(root, window.dtype, hints)]
    run = flat[-1].result
    start = window.offset - run.offset
    return [*flat, *_part(run, start, run.sizes[0] - start), as_strided(window)]


def as_strided(window: Meta, **options: Any) -> Step:
    shape = {"size": [*map(scalar_of, window.sizes)], "stride": [*map(scalar_of, window.strides)]}
    return Step(aten.as_strided.default, shape | options, window)


def flattening(root: Meta, dtype: torch.dtype, hints: Hints) -> Iterator[Step]:
    """Lead to the memory of a dense tensor as one run of elements."""
    count = math.prod(root.sizes)
    if order := dim_order(root, hints):
        sizes, strides = (tuple(values[d] for d in order) for values in (root.sizes, root.strides))
        yield Step(
            aten.permute.default, {"dims": order}, dataclasses.replace(root, sizes=sizes, strides=strides)
        )
    run = dataclasses.replace(root, sizes=(count,), strides=(1,))
    yield Step(aten.view.default, {"size": [scalar_of(count)]}, run)
    if dtype == root.dtype:
        return

    count, offset = (in_units(number, root.dtype, dtype) for number in (count, root.offset))
    if dtype.itemsize > root.dtype.itemsize:
        if in_units(offset, dtype, root.dtype) != root.offset:
            raise CompileError(f"a strided window of {dtype} is taken on a tensor that is not aligned for it")
        yield from _part(run, 0, in_units(count, dtype, root.dtype))
    yield Step(
        aten.view.dtype,
        {"dtype": dtype},
        dataclasses.replace(run, dtype=dtype, sizes=(count,), offset=offset),
    )


def _part(run: Meta, start: Size, count: Size) -> Iterator[Step]:
    part = dataclasses.replace(run, sizes=(simplest(count),), offset=simplest(run.offset + start))
    if part != run:
        yield Step(
            aten.slice.Tensor, {"dim": 0, "start": scalar_of(start), "end": scalar_of(start + count)}, part
        )
