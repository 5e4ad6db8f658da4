"""The tensors that a program for a GPU keeps on the host in eager.

Kernels read only the device, so such a tensor has a value there like any other. It may also have a twin on
the host: an opaque value, which eager calls and the caller get. Both are written, and the one that nothing
uses is dropped. So a constant stays on the device, attention's seed stays on the host, and a Python float,
which torch.compile passes as a tensor, reaches a kernel as a parameter.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from aten_aot._importer import syntax
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import Meta, leaves, map_leaves, scalar_of
from aten_aot._importer.storage import Tensor
from aten_aot._importer.syntax import Value
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_CPU = torch.device("cpu")
_OPAQUE = Meta(torch.uint8, _CPU, (), (), opaque=True)
# A twin need not have the strides that made these possible.
_COPYING_FORMS = {
    aten.view.default: aten.view_copy.default,
    aten._unsafe_view.default: aten.view_copy.default,
}


def _values(arguments: Arguments) -> list[Value]:
    return [leaf for leaf in leaves(arguments) if isinstance(leaf, Value)]


class Host:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._device = builder.environment.device
        self._kept: set[Value] = set()
        self._twins: dict[Value, Value] = {}
        self._downloads: dict[Value, Value] = {}

    def keeps(self, meta: Any) -> bool:
        """Tell whether this describes a strided tensor on the host, in a program that runs elsewhere."""
        is_on_cpu = isinstance(meta, Meta) and meta.device.type == "cpu"
        return is_on_cpu and self._device.type != "cpu" and syntax.type_of(meta) != syntax.OPAQUE

    def note(self, value: Value, meta: Meta) -> Value:
        if self.keeps(meta):
            self._kept.add(value)
        return value

    def _is_involved(self, arguments: Arguments, results: Sequence[Any]) -> bool:
        if self._device.type == "cpu":
            return False
        return any(map(self.keeps, results)) or not self._kept.isdisjoint(_values(arguments))

    # The boundary

    def receive(self, parameter: Value, meta: Meta) -> Value:
        """Check an opaque input, and return its value on the device."""
        expected = {"size": [*map(scalar_of, meta.sizes)], "dtype": meta.dtype}
        check = aten._assert_tensor_metadata.default
        self._builder.write(check, {"a": parameter, **expected}, [], effectful=True, library=True)
        # A caller may hold it on the device. A seed must stay there, during the capture of a CUDA graph.
        if meta.sizes:
            (parameter,) = self._eager(aten.to.dtype_layout, {"self": parameter, "device": _CPU}, [meta])
        return self._upload(parameter, meta)

    def result(self, tensor: Tensor) -> Value:
        """Return the tensor on the host, where it shares storage as in eager."""
        storage, view = tensor.storage, tensor.view
        if view is None:
            return storage.owner if storage.is_input and storage.owner else self._fetch(storage.value)
        arguments = map_leaves(lambda a: self.result(a) if isinstance(a, Tensor) else a, view.arguments)
        return self._eager(view.op, arguments, view.results)[tensor.index]

    # Calls

    def call(self, op: OpOverload, arguments: Arguments, results: Sequence[Any], **how: Any) -> list[Value]:
        """Write a call as the builder does, on the device, the host or both."""
        if not self._is_involved(arguments, results):
            return self._builder.write(op, arguments, results, **how)
        has_kernels = how.get("decomposition") or str(op) in self._builder.environment.declared
        types = [*(value.type for value in _values(arguments)), *map(syntax.type_of, results)]
        if has_kernels and not (how.get("effectful") or how.get("mutated") or syntax.OPAQUE in types):
            return self._on_both_sides(op, arguments, results, **how)
        return self._as_in_eager(op, arguments, results, **(how | {"decomposition": None}))

    def _on_both_sides(
        self, op: OpOverload, arguments: Arguments, results: Sequence[Any], **how: Any
    ) -> list[Value]:
        moved = arguments | {"device": self._device} if arguments.get("device") == _CPU else arguments
        moved = {name: value for name, value in moved.items() if name != "pin_memory"}
        values = self._builder.write(op, moved, [*map(self._on_device, results)], **how)
        has_twins = all(value in self._twins for value in _values(arguments))
        if all(map(self.keeps, results)) and has_twins and not schemas.reads_storage(op):
            operands = map_leaves(lambda a: self._twins[a] if isinstance(a, Value) else a, arguments)
            twins = self._eager(_COPYING_FORMS.get(op, op), operands, results)
            self._twins.update(zip(values, twins, strict=True))
        return values

    def _as_in_eager(
        self, op: OpOverload, arguments: Arguments, results: Sequence[Any], **how: Any
    ) -> list[Value]:
        # A download synchronises. On the device, ATen takes most operands from there too (Placement.cpp).
        is_content = op.namespace == "aten" and not any(map(self.keeps, results))

        def operand(leaf: Any) -> Any:
            if not isinstance(leaf, Value) or leaf not in self._kept:
                return leaf
            return self._twins.get(leaf, leaf) if is_content else self._fetch(leaf)

        if results and all(map(self.keeps, results)) and not schemas.viewed_argument(op):
            how["effectful"] = True  # as in _eager
        described = [*map(self._opaque, results)]
        values = self._builder.write(op, map_leaves(operand, arguments), described, **how)
        return [
            self._upload(v, meta) if self.keeps(meta) else v for v, meta in zip(values, results, strict=True)
        ]

    def _eager(self, op: OpOverload, arguments: Arguments, results: Sequence[Any]) -> list[Value]:
        """Write a call for the host, which no kernel could replace. Merging two would tie their results."""
        is_new = any(isinstance(result, Meta) for result in results) and not schemas.viewed_argument(op)
        described = [*map(self._opaque, results)]
        return self._builder.write(op, arguments, described, effectful=is_new, library=True, removable=True)

    def _on_device(self, meta: Any) -> Any:
        return dataclasses.replace(meta, device=self._device) if self.keeps(meta) else meta

    def _opaque(self, meta: Any) -> Any:
        return dataclasses.replace(_OPAQUE, dtype=meta.dtype) if self.keeps(meta) else meta

    # Copies

    def _fetch(self, value: Value) -> Value:
        if value not in self._twins and value not in self._downloads:
            (self._downloads[value],) = self._eager(
                aten._to_copy.default, {"self": value, "device": _CPU}, [_OPAQUE]
            )
        return self._twins.get(value) or self._downloads[value]

    def _upload(self, twin: Value, meta: Meta) -> Value:
        result, write = self._on_device(meta), self._builder.write
        if meta.sizes or meta.dtype.is_complex or meta.dtype == torch.uint64:
            arguments = {"self": twin, "device": self._device}
            (value,) = write(aten._to_copy.default, arguments, [result], library=True, removable=True)
        else:
            kind = float if meta.dtype.is_floating_point else bool if meta.dtype == torch.bool else int
            (number,) = self._eager(aten._local_scalar_dense.default, {"self": twin}, [kind()])
            arguments = {"s": number, "dtype": meta.dtype, "device": self._device}
            (value,) = write(aten.scalar_tensor.default, arguments, [result], removable=True)
        self._twins[value] = twin
        return self.note(value, meta)
