"""The functional collectives of torch.distributed, which return before their results are ready.

To the compiler a tensor is a value, which it may read, copy or lay out anew as soon as it exists. So each
collective is followed at once by its wait, and the rest of the function only sees what the wait returns. Both
are effectful calls, which keep their order. The compiler never reuses or updates an eager call's operand.
"""

import dataclasses
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._errors import CompileError
from aten_aot._importer import schemas
from aten_aot._importer.meta import Meta, dense_strides, densified, map_leaves, scalar_of
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Tensor, tensors

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter

aten = torch.ops.aten

_NAMESPACES = ("_c10d_functional", "_c10d_functional_autograd")
# To wait for one of these at once could deadlock, and a receive writes its argument without declaring it.
_POINT_TO_POINT = ("isend", "irecv", "batch_p2p_ops")


def is_collective(op: OpOverload) -> bool:
    return op.namespace in _NAMESPACES


def run(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any) -> Any:
    name = schemas.base_name(op)
    if name in _POINT_TO_POINT:
        raise CompileError("point-to-point communication is not supported. Send and receive between calls")
    if name in ("wait_tensor", "_wrap_tensor_autograd"):
        (tensor,) = arguments.values()
        _wait(interpreter, tensor)
        return tensor
    pure = _operator(name.removesuffix("_out").removesuffix("_"))
    if op._schema.is_mutable:
        return _in_place(interpreter, op, pure, arguments, results)
    if torch.Tag.needs_contiguous_strides in pure.tags:
        arguments = map_leaves(lambda leaf: _contiguous(interpreter, leaf), arguments)
    outcome = interpreter.compute(pure, arguments, results, effectful=True)
    for tensor in tensors(outcome):
        _wait(interpreter, tensor)
    return outcome


def _operator(name: str) -> OpOverload:
    op: OpOverload = getattr(torch.ops._c10d_functional, name).default
    return op


def _row_major(meta: Meta) -> Meta:
    return dataclasses.replace(meta, strides=dense_strides(meta.sizes, []), offset=0)


def _contiguous(interpreter: "Interpreter", leaf: Any) -> Any:
    """Export drops a `contiguous()` that its fake tensors do not need, but their strides can be wrong."""
    if not isinstance(leaf, Tensor) or leaf.meta.strides == _row_major(leaf.meta).strides:
        return leaf
    return interpreter.call(aten.contiguous.default, {"self": leaf}, _row_major(leaf.meta))


def _wait(interpreter: "Interpreter", tensor: Tensor) -> None:
    """PyTorch waits for a whole storage, which may also be an input or come from a custom operator."""
    storage = tensor.storage
    if storage.value in interpreter.awaited:
        return
    meta = densified(storage.meta, interpreter.tracer.hints)
    (storage.value,) = interpreter.builder.call(
        _operator("wait_tensor"), {"tensor": storage.value}, [meta], effectful=True
    )
    interpreter.awaited.add(storage.value)
    while tensor.view is not None:
        tensor.view.version = -1  # it was taken before the wait
        tensor = tensor.view.source


def _in_place(
    interpreter: "Interpreter", op: OpOverload, pure: OpOverload, arguments: Arguments, results: Any
) -> Any:
    (written,) = schemas.written_arguments(op, arguments)
    inputs = {name: value for name, value in arguments.items() if name != "out"}
    contents = interpreter.call(pure, inputs, map_leaves(_row_major, results))
    for target, content in zip(tensors(arguments[written]), tensors(contents), strict=True):
        if content.meta.sizes != target.meta.sizes:  # `out` may stack the parts, rather than concatenate them
            size = list(map(scalar_of, target.meta.sizes))
            content = interpreter.call(aten.view.default, {"self": content, "size": size})
        interpreter.write(target, content)
    return arguments[written]
