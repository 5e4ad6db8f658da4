"""Views at a position that depends on data, such as x[n.item():].

Export cannot tell whether such a position is negative or past the end. So it gives the view's offset a new
symbol, which a saved program forgets, and PyTorch cannot trace the view's inverse.
"""

import dataclasses
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._importer import syntax
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import Meta, Scalar, Size, densified, leaves, refill
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Tensor, ViewCall

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter

aten = torch.ops.aten

_POSITIONS = {aten.select.int: "index", aten.slice.Tensor: "start"}
_INVERSES = {
    aten.select.int: aten.select_scatter.default,
    aten.slice.Tensor: aten.slice_scatter.default,
    aten.as_strided.default: aten.as_strided_scatter.default,
}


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


def split(interpreter: "Interpreter", arguments: Arguments, recorded: list[Meta]) -> list[Tensor]:
    """Slice between the positions in a tensor. Export reads them too, but leaves that out of the graph."""
    bounds: list[Scalar | None] = [None]
    for index in range(len(recorded) - 1):
        which = {"self": arguments["tensor_indices_or_sections"], "dim": 0, "index": index}
        element = interpreter.call(aten.select.int, which)
        position = Scalar(interpreter.tracer.new_integer(is_signed=True), int)
        bounds.append(interpreter.call(aten._local_scalar_dense.default, {"self": element}, position))
    whole = {"self": arguments["self"], "dim": arguments.get("dim", 0), "step": 1}
    return [
        interpreter.call(aten.slice.Tensor, whole | {"start": start, "end": end}, piece)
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


def invert(interpreter: "Interpreter", view: ViewCall, index: int, content: Tensor) -> Any:
    """Return the new content of the view's source, after a write to its result `index`, or None."""
    op, arguments = view.op, {"self": view.source, "src": content} | view.arguments
    if op is aten.unbind.int:  # PyTorch's inverse would fix dynamic sizes
        op, arguments = aten.select.int, arguments | {"dim": arguments.get("dim", 0), "index": index}
    if op not in _INVERSES:
        return None
    result = densified(view.source.meta, interpreter.tracer.hints)
    return interpreter.compute(_INVERSES[op], arguments, result)


def reconcile(interpreter: "Interpreter", results: Any, recorded: Any) -> Any:
    """Equate the symbols that a trace made for a call's results with those that export made."""
    found, wanted = list(leaves(results)), list(leaves(recorded))
    if recorded is None or len(found) != len(wanted):
        return results
    for index, (result, theirs) in enumerate(zip(found, wanted, strict=True)):
        if isinstance(result, Scalar) and isinstance(theirs, Scalar):
            _equate(interpreter, result.expr, theirs.expr)
        elif isinstance(result, Tensor) and isinstance(theirs, Meta) and not theirs.opaque:
            ours, scalars = result.meta, interpreter.builder.scalars
            if scalars.knows(ours.offset) and not scalars.knows(theirs.offset):
                scalars.solve(theirs.offset, scalars.get(ours.offset))
            equated = [_equate(interpreter, *pair) for pair in zip(ours.sizes, theirs.sizes, strict=True)]
            if any(equated) and syntax.type_of(ours) == syntax.type_of(theirs):
                # Later calls need what export knows about its own symbols.
                meta = dataclasses.replace(ours, sizes=theirs.sizes, strides=theirs.strides)
                found[index] = dataclasses.replace(result, meta=meta)
    return refill(results, found)


def _equate(interpreter: "Interpreter", ours: Size, theirs: Size) -> bool:
    if interpreter.tracer.new_symbols.keys().isdisjoint(getattr(ours, "free_symbols", ())):
        return False
    builder, scalars = interpreter.builder, interpreter.builder.scalars
    value = scalars.get(ours)
    if not scalars.knows(theirs) and not scalars.solve(theirs, value):
        scalars.define(theirs, value)
    if scalars.get(theirs) != value:
        equal = scalars.compare("eq", value, scalars.get(theirs))
        scalars.check(equal, f"the result of {builder.block.location} differs from what the model asserts")
    return True
