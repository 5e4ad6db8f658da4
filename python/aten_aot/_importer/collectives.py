"""The functional collectives of torch.distributed, which return before their results are ready.

To the compiler a tensor is a value, which it may read, copy or lay out anew as soon as it exists. So each
collective is followed at once by its wait, and the rest of the function only sees what the wait returns. Both
are effectful calls, which keep their order. The compiler never reuses or updates an eager call's operand.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from aten_aot._errors import CompileError
from aten_aot._importer import writes
from aten_aot._importer.meta import Meta, dense_strides, densified, map_leaves, scalar_of
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Tensor, tensors
from aten_aot._importer.syntax import Value
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_NAMESPACES = ("_c10d_functional", "_c10d_functional_autograd")
# To wait for one of these at once could deadlock, and a receive writes its argument without declaring it.
_POINT_TO_POINT = ("isend", "irecv", "batch_p2p_ops")


def is_collective(op: OpOverload) -> bool:
    return op.namespace in _NAMESPACES


def _operator(name: str) -> OpOverload:
    op: OpOverload = getattr(torch.ops._c10d_functional, name).default
    return op


def _row_major(meta: Meta) -> Meta:
    return dataclasses.replace(meta, strides=dense_strides(meta.sizes, []), offset=0)


class Collectives:
    def __init__(self, reader: Reader, call: Callable[..., Any]) -> None:
        """`call` runs any operator in the reader's function."""
        self._reader, self._call = reader, call
        self._awaited: set[Value] = set()  # what a wait has returned

    def run(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        name = schemas.base_name(op)
        if name in _POINT_TO_POINT:
            raise CompileError(
                "point-to-point communication is not supported. Send and receive between calls"
            )
        if name in ("wait_tensor", "_wrap_tensor_autograd"):
            (tensor,) = arguments.values()
            self._wait(tensor)
            return tensor
        pure = _operator(name.removesuffix("_out").removesuffix("_"))
        if schemas.declares_writes(op):
            return self._in_place(op, pure, arguments, results)
        if torch.Tag.needs_contiguous_strides in pure.tags:
            arguments = map_leaves(self._contiguous, arguments)
        outcome = self._reader.compute(pure, arguments, results, effectful=True)
        for tensor in tensors(outcome):
            self._wait(tensor)
        return outcome

    def _contiguous(self, leaf: Any) -> Any:
        """Export drops a `contiguous()` that its fake tensors do not need. Their strides can be wrong."""
        if not isinstance(leaf, Tensor) or leaf.meta.strides == _row_major(leaf.meta).strides:
            return leaf
        return self._call(aten.contiguous.default, {"self": leaf}, _row_major(leaf.meta))

    def _wait(self, tensor: Tensor) -> None:
        """PyTorch waits for a whole storage, which may also be an input or come from a custom operator."""
        storage = tensor.storage
        if storage.value in self._awaited:
            return
        meta = densified(storage.meta, self._reader.hints)
        (storage.value,) = self._reader.host.call(
            _operator("wait_tensor"), {"tensor": storage.value}, [meta], effectful=True
        )
        self._awaited.add(storage.value)
        while tensor.view is not None:
            tensor.view.version = -1  # it was taken before the wait
            tensor = tensor.view.source

    def _in_place(self, op: OpOverload, pure: OpOverload, arguments: Arguments, results: Any) -> Any:
        (written,) = schemas.written_arguments(op, arguments)
        inputs = {name: value for name, value in arguments.items() if name != "out"}
        contents = self._call(pure, inputs, map_leaves(_row_major, results))
        for target, content in zip(tensors(arguments[written]), tensors(contents), strict=True):
            if content.meta.sizes != target.meta.sizes:  # `out` may stack the parts instead
                size = list(map(scalar_of, target.meta.sizes))
                content = self._call(aten.view.default, {"self": content, "size": size})
            writes.write(self._reader, target, content)
        return arguments[written]
