"""Makes explicit where a call turns integers into the default dtype, which a calling process may change."""

from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._importer.meta import Meta, Scalar, leaves
from aten_aot._importer.recorder import slots
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Tensor, metas, tensors

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _takes_a_float(op: OpOverload, arguments: Arguments) -> bool:
    operands = (arguments.get(p.name) for p in op._schema.arguments if str(p.type) in ("number", "Tensor"))
    return any(
        isinstance(x, float | complex) or (isinstance(x, Scalar) and x.kind is float) for x in operands
    )


def may_use_default(op: OpOverload, arguments: Arguments, results: Any, default: torch.dtype) -> bool:
    given = [tensor.meta for tensor in tensors(arguments)]
    if not given or any(meta.opaque or _is_inexact(meta.dtype) for meta in given):
        return False
    if op.namespace != "aten" or arguments.get("dtype") is not None:
        return False
    dtypes = [result.dtype for result in leaves(results) if isinstance(result, Meta)]
    return any(_is_inexact(d) and d.to_real() == default for d in dtypes) or _takes_a_float(op, arguments)


def explicit(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any) -> Arguments:
    """Return arguments that give the same results under any default dtype."""
    tracer = interpreter.tracer
    if not may_use_default(op, arguments, results, tracer.default_dtype):
        return arguments
    wanted = [(result.dtype, result.sizes) for result in leaves(results) if isinstance(result, Meta)]
    if any(parameter.name == "dtype" for parameter in op._schema.arguments):
        changed = arguments | {"dtype": wanted[0][0]}
        return {p.name: changed[p.name] for p in op._schema.arguments if p.name in changed}

    name = next((n for n, value in arguments.items() if isinstance(value, Tensor) and n != "condition"), None)
    if name is None:
        return arguments
    conversion = {"self": arguments[name], "dtype": tracer.default_dtype}
    converted = tracer.expand(torch.ops.aten._to_copy.default, metas(conversion), ())
    trace = converted and tracer.expand(op, metas(arguments) | {name: converted.results.meta}, ())
    if not trace or [(slot.meta.dtype, slot.meta.sizes) for slot in slots(trace.results)] != wanted:
        return arguments  # the number is converted to the tensor's dtype, as in masked_fill
    return arguments | {name: interpreter.call(torch.ops.aten._to_copy.default, conversion)}
