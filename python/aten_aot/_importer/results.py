"""The end of an entry point: writes to inputs and buffers, and results that share storage as in eager."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import sympy
import torch

from aten_aot._errors import CompileError
from aten_aot._importer import positions, syntax
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import Scalar, Size, dim_order, extent, is_dense, map_leaves, simplest
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Storage, Tensor
from aten_aot._importer.syntax import Value

aten = torch.ops.aten


def write_back(reader: Reader, storages: Sequence[Storage]) -> None:
    for storage in storages:
        if not storage.version or storage.owner is None:
            continue
        if storage.owner.type == syntax.OPAQUE:
            arguments = {"self": storage.owner, "src": storage.value}
            reader.host.call(aten.copy_.default, arguments, [storage.meta], effectful=True)
        else:
            reader.builder.block.add(f"aten.write {storage.owner}, {storage.value} : {storage.owner.type}")


def _subtracts(size: Size) -> bool:
    return not isinstance(size, int) and any(number < 0 for number in size.atoms(sympy.Number))


class Results:
    def __init__(self, interpreter: Interpreter, results: Sequence[Any]) -> None:
        self._interpreter = interpreter
        self._reader = interpreter.reader
        self._builder = interpreter.builder
        self._hints = interpreter.builder.environment.hints
        results = [self._reader.current(item) if isinstance(item, Tensor) else item for item in results]
        self._uses = Counter(result.storage for result in results if isinstance(result, Tensor))
        self._bases: dict[Storage, Value] = {}
        self._tensors: dict[Tensor, Value] = {}
        self.copied: set[Storage] = set()  # those that a result should share, and does not
        self.values = list(map(self._result, results))

    def _result(self, result: Any) -> Value:
        if isinstance(result, Tensor):
            if result not in self._tensors:
                self._tensors[result] = self._tensor(result)
            return self._tensors[result]
        if isinstance(result, Scalar):
            return self._builder.scalar(result)
        if isinstance(result, bool | int | float):
            return self._builder.scalars.constant(result)
        return self._builder.block.define(
            f"aten.constant {syntax.literal(result)} : {syntax.OPAQUE}", syntax.OPAQUE
        )

    def _tensor(self, tensor: Tensor) -> Value:
        storage, meta = tensor.storage, tensor.meta
        if self._reader.host.keeps(meta):
            return self._reader.host.result(tensor)
        if syntax.type_of(meta) == syntax.OPAQUE:
            return self._reader.read(tensor)
        if storage.owner is None and self._uses[storage] == 1 and is_dense(meta, self._hints):
            # Nobody can see the rest of the storage, so it need not exist.
            is_own_result = tensor.view is None and not storage.version
            return self._reader.read(tensor) if is_own_result else self._allocate(tensor)
        is_marked = tensor.view is not None and any(m.is_conj or m.is_neg for m in (meta, storage.meta))
        is_plain = storage.is_input or is_dense(storage.meta, self._hints)
        # The runtime guards a weight from writes through a window, but not through a result of eager.
        is_weight = storage.owner is not None and not storage.is_input and not storage.version
        if (is_marked and is_weight) or not (is_plain or (self._is_irregular(storage) and not is_marked)):
            if storage.owner is None and self._uses[storage] > 1:
                raise CompileError("two results share a new tensor that has gaps. Return a clone of one")
            self.copied.add(storage)
            return self._allocate(tensor)

        storage.layout_matters = True
        if storage not in self._bases:
            # A global is stored contiguous, so one with another layout is returned as a copy.
            owner = storage.owner if storage.is_input or not dim_order(storage.meta, self._hints) else None
            if owner is None:
                self.copied.add(storage)
            self._bases[storage] = owner or self._allocate(self._memory(storage))
        base = self._bases[storage]
        if tensor.view is None and not self._is_irregular(storage):
            return base
        if is_marked:
            return self._in_eager(tensor)
        positions.check_indices(self._builder, tensor)
        # Offsets count elements, whose size a view may have changed.
        first = storage.meta.offset * sympy.Rational(storage.meta.dtype.itemsize, meta.dtype.itemsize)
        offset = simplest(meta.offset - first)
        spell = self._spell
        window = f"offset {spell([offset])} sizes {spell(meta.sizes)}"
        type = syntax.type_of(meta)
        text = f"aten.share {base} {window} strides {spell(meta.strides)} : {base.type} -> {type}"
        return self._builder.block.define(text, type)

    def _in_eager(self, tensor: Tensor) -> Value:
        """A window cannot be conjugate or negated, so eager repeats the calls that made such a view."""
        if (view := tensor.view) is None:
            return self._bases[tensor.storage]
        arguments = map_leaves(lambda a: self._in_eager(a) if isinstance(a, Tensor) else a, view.arguments)
        results = [dataclasses.replace(meta, opaque=True) for meta in view.results]
        return self._builder.write(view.op, arguments, results)[tensor.index]

    def _spell(self, sizes: Sequence[Size]) -> str:
        """Export takes a size for at least 2, so x[1:-1] has n - 2 elements. But n may be 0 or 1."""
        return self._builder.scalars.size_list(
            [sympy.Max(size, 0, evaluate=False) if _subtracts(size) else size for size in sizes]
        )

    def _is_irregular(self, storage: Storage) -> bool:
        """Tell whether this is a new tensor of static sizes, with gaps or overlaps."""
        meta = storage.meta
        is_static = all(isinstance(number, int) for number in (*meta.sizes, *meta.strides))
        return storage.owner is None and is_static and not is_dense(meta, self._hints)

    def _memory(self, storage: Storage) -> Tensor:
        """Return a dense tensor that covers the storage."""
        content, meta, call = storage.root, storage.meta, self._interpreter.call
        if not self._is_irregular(storage):
            return content
        with self._builder.block.on_behalf_of(storage.value):
            for dim, stride in enumerate(meta.strides):
                if stride == 0:
                    content = call(aten.slice.Tensor, {"self": content, "dim": dim, "start": 0, "end": 1})
            blank = call(aten.new_zeros.default, {"self": content, "size": [extent(meta, self._hints)]})
            window = {"size": list(content.meta.sizes), "stride": list(meta.strides)}
            memory: Tensor = call(aten.as_strided_scatter.default, {"self": blank, "src": content, **window})
        return memory

    def _allocate(self, tensor: Tensor) -> Value:
        value = self._reader.read(tensor)
        order = dim_order(tensor.meta, self._hints) or list(range(len(tensor.meta.sizes)))
        return self._builder.block.define(
            f"aten.allocate {value} dim_order {order} : {value.type}", value.type
        )
