"""Products of groups of rows, each with its own weight, as in a mixture of experts."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from aten_aot._errors import CompileError
from aten_aot._importer import control_flow
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import Scalar, dense_like
from aten_aot._importer.storage import Tensor, metas

aten = torch.ops.aten


def _multiply_group(interpreter: Interpreter, arguments: list[Any]) -> Sequence[Any]:
    """Carries the offset at which the group starts, and the result so far."""
    start, output, end, weight, input = arguments
    compute = interpreter.reader.compute

    def read(offset: Tensor) -> Any:
        position = Scalar(sympy.Dummy("offset", integer=True), int)
        return compute(aten._local_scalar_dense.default, {"self": offset}, position)

    group = {"dim": 0, "start": read(start), "end": read(end), "step": 1}
    count = sympy.Dummy("rows", integer=True, nonnegative=True)
    rows = compute(
        aten.slice.Tensor, {"self": input} | group, dense_like(input.meta, (count, input.meta.sizes[1]))
    )
    product = compute(
        aten.mm.default, {"self": rows, "mat2": weight}, dense_like(input.meta, (count, weight.meta.sizes[1]))
    )
    return [end, compute(aten.slice_scatter.default, {"self": output, "src": product} | group, output.meta)]


def _grouped_product(
    interpreter: Interpreter, /, input: Tensor, weight: Tensor, offs: Tensor | None
) -> Tensor:
    """`offs` holds the end of each group. Rows after the last are zeros."""
    if offs is None or [len(each.meta.sizes) for each in (input, weight, offs)] != [2, 3, 1]:
        raise CompileError("only groups of rows are generated")
    if offs.meta.sizes[0] != weight.meta.sizes[0] or offs.meta.dtype not in (torch.int32, torch.int64):
        raise CompileError("the offsets do not fit the weights")
    result = dense_like(input.meta, (input.meta.sizes[0], weight.meta.sizes[2]))
    first = [control_flow.zeros(interpreter, meta) for meta in (dense_like(offs.meta, ()), result)]
    _, output = control_flow.scan(interpreter, _multiply_group, first, [offs, weight], [input], metas(first))
    return output


def _grouped_mm(
    interpreter: Interpreter, /, self: Tensor, mat2: Tensor, offs: Any = None, **options: Any
) -> Tensor:
    if options.get("bias") is not None or options.get("out_dtype") not in (None, self.meta.dtype):
        raise CompileError("a grouped product with a bias or another dtype is not generated")
    return _grouped_product(interpreter, self, mat2, offs)


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "aten._grouped_mm.default": _grouped_mm,
    "transformers.grouped_mm_fallback.default": _grouped_product,
}
