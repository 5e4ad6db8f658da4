"""Views at a position that depends on data, such as x[n.item():].

Export cannot tell whether such a position is negative or past the end. So it gives the view's offset a new
symbol, which a saved program forgets, and PyTorch cannot trace the view's inverse.
"""

import dataclasses
from collections.abc import Callable, Set
from typing import Any

import torch

from aten_aot._importer import syntax
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import Meta, Scalar, Size, leaves, refill
from aten_aot._importer.storage import Tensor, ViewCall
from aten_aot._importer.tracer import Tracer
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_POSITIONS = {aten.select.int: "index", aten.slice.Tensor: "start"}


def is_from_data(op: OpOverload, arguments: Arguments) -> bool:
    """Tell whether this is a view of a plain tensor at a position that is no constant."""
    return (
        op in _POSITIONS
        and isinstance(arguments.get(_POSITIONS[op]), Scalar)
        and not arguments["self"].meta.opaque
    )


def is_split_by_data(op: OpOverload, arguments: Arguments) -> bool:
    return (
        op is aten.tensor_split.tensor_indices_or_sections
        and len(arguments["tensor_indices_or_sections"].meta.sizes) == 1
    )


def split(
    tracer: Tracer, call: Callable[..., Any], arguments: Arguments, recorded: list[Meta]
) -> list[Tensor]:
    """Slice between the positions in a tensor. Export reads them too, but leaves that out of the graph."""
    bounds: list[Scalar | None] = [None]
    for index in range(len(recorded) - 1):
        which = {"self": arguments["tensor_indices_or_sections"], "dim": 0, "index": index}
        element = call(aten.select.int, which)
        position = Scalar(tracer.new_integer(is_signed=True), int)
        bounds.append(call(aten._local_scalar_dense.default, {"self": element}, position))
    whole = {"self": arguments["self"], "dim": arguments.get("dim", 0), "step": 1}
    return [
        call(aten.slice.Tensor, whole | {"start": start, "end": end}, piece)
        for start, end, piece in zip(bounds, [*bounds[1:], None], recorded, strict=True)
    ]


def learn_offset(builder: Builder, view: ViewCall) -> None:
    scalars, source = builder.scalars, view.source.meta
    if view.op not in _POSITIONS or scalars.knows(view.results[0].offset) or not scalars.knows(source.offset):
        return
    dim, given = view.arguments.get("dim", 0), view.arguments.get(_POSITIONS[view.op]) or 0
    position = scalars.get(given.expr if isinstance(given, Scalar) else given)
    zero, size = scalars.constant(0), scalars.get(source.sizes[dim])
    is_negative = scalars.compare("lt", position, zero)
    position = scalars.apply("select", is_negative, scalars.apply("add", position, size), position)
    position = scalars.apply("min", scalars.apply("max", position, zero), size)
    skipped = scalars.apply("mul", position, scalars.get(source.strides[dim]))
    scalars.solve(view.results[0].offset, scalars.apply("add", scalars.get(source.offset), skipped))


def check_indices(builder: Builder, tensor: Tensor) -> None:
    """Check each select on the way to a view, for a use that needs its offset and not its value."""
    scalars = builder.scalars
    while (view := tensor.view) is not None:
        tensor = view.source
        if view.op is not aten.select.int:
            continue
        dim, index = view.arguments["dim"], view.arguments["index"]
        index, size = index.expr if isinstance(index, Scalar) else index, tensor.meta.sizes[dim]
        if not isinstance(index, int) or not isinstance(size, int):
            for comparison, end in (("ge", -size), ("lt", size)):
                holds = scalars.compare(comparison, scalars.get(index), scalars.get(end))
                scalars.check(holds, f"index out of range for dimension {dim} in aten.select")


def reconcile(builder: Builder, new_symbols: Set[Any], results: Any, recorded: Any) -> Any:
    """Equate the symbols that a trace made for a call's results with those that export made."""
    found, wanted = list(leaves(results)), list(leaves(recorded))
    if recorded is None or len(found) != len(wanted):
        return results
    for index, (result, theirs) in enumerate(zip(found, wanted, strict=True)):
        if isinstance(result, Scalar) and isinstance(theirs, Scalar):
            _equate(builder, new_symbols, result.expr, theirs.expr)
        elif isinstance(result, Tensor) and isinstance(theirs, Meta) and not theirs.opaque:
            ours, scalars = result.meta, builder.scalars
            if scalars.knows(ours.offset) and not scalars.knows(theirs.offset):
                scalars.solve(theirs.offset, scalars.get(ours.offset))
            equated = [
                _equate(builder, new_symbols, *pair) for pair in zip(ours.sizes, theirs.sizes, strict=True)
            ]
            if any(equated) and syntax.type_of(ours) == syntax.type_of(theirs):
                # Later calls need what export knows about its own symbols.
                meta = dataclasses.replace(ours, sizes=theirs.sizes, strides=theirs.strides)
                found[index] = dataclasses.replace(result, meta=meta)
    return refill(results, found)


def _equate(builder: Builder, new_symbols: Set[Any], ours: Size, theirs: Size) -> bool:
    if new_symbols.isdisjoint(getattr(ours, "free_symbols", ())):
        return False
    scalars = builder.scalars
    value = scalars.get(ours)
    if not scalars.knows(theirs) and not scalars.solve(theirs, value):
        scalars.define(theirs, value)
    if scalars.get(theirs) != value:
        equal = scalars.compare("eq", value, scalars.get(theirs))
        scalars.check(equal, f"the result of {builder.block.location} differs from what the model asserts")
    return True
