"""Reads the tensors of storage.py, takes views of them, and runs the calls that write nothing."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import torch

from aten_aot._errors import CompileError
from aten_aot._importer import positions, windows
from aten_aot._importer.builder import Builder
from aten_aot._importer.host import Host
from aten_aot._importer.meta import Meta, densified, is_dense, leaves, map_leaves, refill
from aten_aot._importer.outliner import Outliner
from aten_aot._importer.recorder import Slot, Trace, described, slots
from aten_aot._importer.storage import Storage, Tensor, ViewCall, flat_results, fresh, metas, tensors
from aten_aot._importer.syntax import Location, Value
from aten_aot._importer.tracer import Tracer
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

# Runs an operator on its arguments, given a description of its results.
Apply: TypeAlias = Callable[[OpOverload, Arguments, Any], Any]


def replay(trace: Trace, arguments: Sequence[Tensor], apply: Apply) -> Any:
    values = dict(zip(trace.arguments, arguments, strict=True))

    def resolve(leaf: Any) -> Any:
        return values[leaf] if isinstance(leaf, Slot) else leaf

    for step in trace.steps:
        results = apply(step.op, map_leaves(resolve, step.arguments), described(step.results))
        values.update(zip(slots(step.results), tensors(results), strict=True))
    return map_leaves(resolve, trace.results)


class Reader:
    """One function's tensors."""

    def __init__(self, builder: Builder, tracer: Tracer, outliner: Outliner) -> None:
        self.builder = builder
        self.host = Host(builder)
        self.tracer = tracer
        self.outliner = outliner
        self.hints = tracer.hints
        # The inputs and buffers that t_ or the like has changed: what each is now, and where that happened.
        self.changed: dict[Tensor, tuple[Storage, Location]] = {}

    # Calls

    def apply(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        """Run a call that writes nothing, and is not to be expanded."""
        if op is aten.as_strided.default:
            return self.window(arguments["self"].storage, results)
        if schemas.viewed_argument(op) and not any(meta.opaque for meta in leaves(results)):
            return self.view(op, arguments, results)
        if schemas.is_effectful(op, arguments):
            return self.compute(op, arguments, results, effectful=True)
        name = self.outliner.decompose(op, metas(arguments), results)
        return self.compute(op, arguments, results, decomposition=name)

    def compute(self, op: OpOverload, arguments: Arguments, results: Any, **attributes: Any) -> Any:
        """Write a call as it is, and take its results for new tensors."""
        flat = flat_results(op, results)
        values = self.host.call(op, self.operands(arguments), flat, **attributes)
        return refill(results, list(map(fresh, flat, values))) if flat else results

    def operands(self, arguments: Arguments) -> Any:
        note = self.host.note
        return map_leaves(lambda a: note(self.read(a), a.meta) if isinstance(a, Tensor) else a, arguments)

    # Contents

    def current(self, tensor: Tensor) -> Tensor:
        """Follow a tensor whose storage has grown."""
        return tensor if tensor.storage.moved_to is None else self.window(tensor.storage, tensor.meta)

    def read(self, tensor: Tensor) -> Value:
        """Return the tensor's current content."""
        tensor = self.current(tensor)
        view = tensor.view
        if view is None:
            return tensor.storage.value
        if view.version != tensor.storage.version:
            name = self.outliner.decompose(view.op, metas(view.arguments), view.results)
            operands = self.operands(view.arguments)
            view.values = self.host.call(view.op, operands, view.results, decomposition=name)
            source = view.source.meta
            for index, meta in enumerate(view.results):
                if (meta.is_conj, meta.is_neg) != (source.is_conj, source.is_neg):
                    # Eager only marks the result, and a value has no such mark.
                    view.values[index] = self.builder.with_layout(view.values[index], meta)
            view.version = tensor.storage.version
        return view.values[tensor.index]

    def as_dense_value(self, leaf: Any) -> Any:
        return fresh(densified(leaf.meta, self.hints), self.read(leaf)) if isinstance(leaf, Tensor) else leaf

    # Views

    def view(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        source: Tensor = arguments[schemas.viewed_argument(op) or "self"]
        if results == source.meta:
            # The call changes nothing, so it needs no inverse, and is only written down for reports.
            if str(aten.alias.default) in self.builder.environment.declared:
                self.host.call(aten.alias.default, {"self": self.read(source)}, [results])
            is_named = source in self.changed or (source.storage.owner is not None and source.view is None)
            return dataclasses.replace(source) if is_named else source  # t_ on the view spares the input
        view = ViewCall(op, arguments, source, list(leaves(results)))
        views = [Tensor(meta, source.storage, view, index) for index, meta in enumerate(view.results)]
        if views:
            self.read(views[0])
            positions.learn_offset(self.builder, view)
        return refill(results, views)

    def follow(self, tensor: Tensor, steps: Iterable[windows.Step]) -> Tensor:
        for op, options, result in steps:
            tensor = self.view(op, {"self": tensor, **options}, result)
        return tensor

    def window(self, storage: Storage, meta: Meta) -> Tensor:
        """Return any strided window on a storage."""
        while storage.moved_to is not None:
            storage = storage.moved_to
        # Export has checked the sizes and offsets that depend on data.
        is_estimate = any(s not in self.hints for s in getattr(meta.offset, "free_symbols", ()))
        if windows.contains(storage.meta, meta, self.hints) or (
            is_estimate and is_dense(storage.meta, self.hints)
        ):
            return self.follow(storage.root, windows.steps_to(storage.meta, meta, self.hints))
        if not storage.is_input or storage.version or meta.dtype != storage.meta.dtype:
            raise CompileError("a strided window reaches memory that is not part of its tensor")
        storage.unwritable = "a strided window reaches memory that is not part of it"
        scalars = self.builder.scalars
        (first,) = self.host.call(aten.sym_storage_offset.default, {"self": storage.value}, [0])
        start = scalars.apply("add", first, scalars.get(meta.offset - storage.meta.offset))
        return self.follow(storage.root, [windows.as_strided(meta, storage_offset=start)])
