"""Views at a position that depends on data, such as x[n.item():].

Export cannot tell whether such a position is negative or past the end. So it gives the view's offset a new
symbol, and PyTorch cannot trace the view's inverse.
"""

from typing import TYPE_CHECKING, Any

import torch

from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import Scalar, densified
from aten_aot._importer.storage import Tensor, ViewCall

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter

aten = torch.ops.aten

# The argument that holds the position, and the inverse.
_VIEWS = {
    aten.select.int: ("index", aten.select_scatter.default),
    aten.slice.Tensor: ("start", aten.slice_scatter.default),
}


def learn_offset(builder: Builder, view: ViewCall) -> None:
    scalars, source = builder.scalars, view.source.meta
    if view.op not in _VIEWS or scalars.knows(view.results[0].offset) or not scalars.knows(source.offset):
        return
    dim, given = view.arguments.get("dim", 0), view.arguments.get(_VIEWS[view.op][0]) or 0
    position = scalars.get(given.expr if isinstance(given, Scalar) else given)
    zero, size = scalars.constant(0), scalars.get(source.sizes[dim])
    is_negative = scalars.compare("lt", position, zero)
    position = scalars.apply("select", is_negative, scalars.apply("add", position, size), position)
    position = scalars.apply("min", scalars.apply("max", position, zero), size)
    skipped = scalars.apply("mul", position, scalars.get(source.strides[dim]))
    scalars.solve(view.results[0].offset, scalars.apply("add", scalars.get(source.offset), skipped))


def invert(interpreter: "Interpreter", view: ViewCall, index: int, content: Tensor) -> Any:
    """Return the new content of the view's source, after a write to its result `index`, or None."""
    op, arguments = view.op, {"self": view.source, "src": content} | view.arguments
    if op is aten.unbind.int:  # PyTorch's inverse would fix dynamic sizes
        op, arguments = aten.select.int, arguments | {"dim": arguments.get("dim", 0), "index": index}
    if op not in _VIEWS:
        return None
    result = densified(view.source.meta, interpreter.tracer.hints)
    return interpreter.compute(_VIEWS[op][1], arguments, result)
