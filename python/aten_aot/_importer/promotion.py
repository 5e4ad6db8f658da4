"""Makes explicit where a call turns integers into the default dtype, which a calling process may change."""

from collections.abc import Callable
from typing import Any

import torch

from aten_aot._importer.meta import Meta, Scalar, leaves
from aten_aot._importer.recorder import slots
from aten_aot._importer.storage import Tensor, metas, tensors
from aten_aot._importer.tracer import Tracer
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _takes_a_float(op: OpOverload, arguments: Arguments) -> bool:
    operands = (arguments.get(p.name) for p in schemas.parameters(op) if str(p.type) in ("number", "Tensor"))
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


def explicit(
    tracer: Tracer, call: Callable[..., Any], op: OpOverload, arguments: Arguments, results: Any
) -> Arguments:
    """Return arguments that give the same results under any default dtype. `call` runs a conversion."""
    if not may_use_default(op, arguments, results, tracer.default_dtype):
        return arguments
    wanted = [(result.dtype, result.sizes) for result in leaves(results) if isinstance(result, Meta)]
    if schemas.takes(op, "dtype"):
        return schemas.in_order(op, arguments | {"dtype": wanted[0][0]})

    name = next((n for n, value in arguments.items() if isinstance(value, Tensor) and n != "condition"), None)
    if name is None:
        return arguments
    conversion = {"self": arguments[name], "dtype": tracer.default_dtype}
    converted = tracer.expand(torch.ops.aten._to_copy.default, metas(conversion), ())
    trace = converted and tracer.expand(op, metas(arguments) | {name: converted.results.meta}, ())
    if not trace or [(slot.meta.dtype, slot.meta.sizes) for slot in slots(trace.results)] != wanted:
        return arguments  # the number is converted to the tensor's dtype, as in masked_fill
    return arguments | {name: call(torch.ops.aten._to_copy.default, conversion)}
