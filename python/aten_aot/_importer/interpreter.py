"""Runs operator calls on the tensors of storage.py, and so writes a function with no aliasing or mutation."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._errors import CompileError
from aten_aot._importer import schemas
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import (
    Meta,
    densified,
    dim_order,
    estimate,
    extent,
    is_dense,
    leaves,
    map_leaves,
    refill,
    scalar_of,
    simplest,
)
from aten_aot._importer.recorder import Slot, Trace, slots
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Storage, Tensor, ViewCall, metas
from aten_aot._importer.syntax import Value
from aten_aot._importer.tracer import Autocast, Tracer

if TYPE_CHECKING:
    from aten_aot._importer.outliner import Outliner

aten = torch.ops.aten


def tensors(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]


def _described(value: Any) -> Any:
    return map_leaves(lambda leaf: leaf.meta if isinstance(leaf, Slot) else leaf, value)


def _flat_results(op: OpOverload, results: Any) -> list[Any]:
    return list(leaves(results)) if op._schema.returns else []


class Interpreter:
    def __init__(self, builder: Builder, tracer: Tracer, outliner: "Outliner") -> None:
        self.builder = builder
        self.tracer = tracer
        self.autocast: tuple[Autocast, ...] = ()
        self.outliner = outliner
        self._hints = tracer.hints

    def nested(self) -> "Interpreter":
        """Return an interpreter for another function, which is called from this place."""
        nested = Interpreter(Builder(self.builder.environment), self.tracer, self.outliner)
        nested.autocast = self.autocast
        nested.builder.block.location = self.builder.block.location
        return nested

    # Calls

    def call(self, op: OpOverload, arguments: Arguments, recorded: Any = None) -> Any:
        """Run any call. `recorded` describes its results as export saw them, in case it cannot be traced."""
        trace = self.tracer.expand(op, metas(arguments), self.autocast)
        if trace is None:
            return self._call_untraced(op, arguments, recorded)
        results = _described(trace.results)
        if self._can_stay_whole(op, trace):
            if trace.effectful:
                return self.compute(op, arguments, results, effectful=True)
            name = self.outliner.outline(op, metas(arguments), trace, results)
            if name is not None:
                return self.compute(op, arguments, results, decomposition=name)
        outcome = self.replay(trace, tensors(arguments))
        if not trace.steps and isinstance(outcome, Tensor):
            return self._view(aten.alias.default, {"self": outcome}, outcome.meta)  # reports list the call
        return outcome

    def replay(self, trace: Trace, arguments: Sequence[Tensor]) -> Any:
        values = dict(zip(trace.arguments, arguments, strict=True))

        def resolve(leaf: Any) -> Any:
            return values[leaf] if isinstance(leaf, Slot) else leaf

        for step in trace.steps:
            results = self._apply(step.op, map_leaves(resolve, step.arguments), _described(step.results))
            values.update(zip(slots(step.results), tensors(results), strict=True))
        return map_leaves(resolve, trace.results)

    def _can_stay_whole(self, op: OpOverload, trace: Trace) -> bool:
        """Tell whether `op` is an undeclared composite that is pure, has new results and is no synonym."""
        if not schemas.is_composite(op) or self.autocast or str(op) in self.builder.environment.declared:
            return False
        results = slots(trace.results)
        storages = [slot.storage for slot in (*trace.arguments, *results)]
        if trace.writes_arguments or len(set(storages)) < len(storages) or not trace.steps:
            return False
        if len(trace.steps) == 1 and str(trace.steps[0].op) in self.builder.environment.declared:
            return False
        return all(is_dense(slot.meta, self._hints) for slot in results)

    def _call_untraced(self, op: OpOverload, arguments: Arguments, recorded: Any) -> Any:
        source = schemas.viewed_argument(op)
        if not (source and schemas.is_composite(op)):
            return self._apply(op, arguments, recorded)
        results = self.compute(op, arguments, recorded)
        for tensor in tensors([results, arguments[source]]):
            tensor.storage.unwritable = f"only a run can tell whether {self.builder.block.location} copies it"
        return results

    def _apply(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        """Run a call that is not to be expanded."""
        if schemas.reads_storage(op):
            arguments["self"].storage.layout_matters = True
        if torch.Tag.inplace_view in op.tags:
            return self._change_metadata(op, arguments, results)
        if written := schemas.written_arguments(op, arguments):
            return self._mutate(op, arguments, results, written)
        if op is aten.as_strided.default:
            return self._window(arguments["self"].storage, results)
        if schemas.viewed_argument(op) and not any(meta.opaque for meta in leaves(results)):
            return self._view(op, arguments, results)
        if schemas.is_effectful(op, arguments):
            return self.compute(op, arguments, results, effectful=True)
        name = self.outliner.decompose(op, metas(arguments), results)
        return self.compute(op, arguments, results, decomposition=name)

    def compute(self, op: OpOverload, arguments: Arguments, results: Any, **attributes: Any) -> Any:
        """Write a call as it is, and take its results for new tensors."""
        flat = _flat_results(op, results)
        values = self.builder.call(op, self._operands(arguments), flat, **attributes)
        return refill(results, list(map(_fresh, flat, values))) if flat else results

    def _operands(self, arguments: Arguments) -> Any:
        return map_leaves(lambda leaf: self.read(leaf) if isinstance(leaf, Tensor) else leaf, arguments)

    # Views

    def read(self, tensor: Tensor) -> Value:
        """Return the tensor's current content."""
        view = tensor.view
        if view is None:
            return tensor.storage.value
        if view.version != tensor.storage.version:
            name = self.outliner.decompose(view.op, metas(view.arguments), view.results)
            operands = self._operands(view.arguments)
            view.values = self.builder.call(view.op, operands, view.results, decomposition=name)
            source = view.source.meta
            for index, meta in enumerate(view.results):
                if (meta.is_conj, meta.is_neg) != (source.is_conj, source.is_neg):
                    # Eager only marks the result, and a value has no such mark.
                    view.values[index] = self.builder.with_layout(view.values[index], meta)
            view.version = tensor.storage.version
        return view.values[tensor.index]

    def _view(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        source: Tensor = arguments[schemas.viewed_argument(op) or "self"]
        if results == source.meta:
            # The call changes nothing, so it needs no inverse, and is only written down for reports.
            if str(aten.alias.default) in self.builder.environment.declared:
                self.builder.call(aten.alias.default, {"self": self.read(source)}, [results])
            return source
        view = ViewCall(op, arguments, source, list(leaves(results)))
        views = [Tensor(meta, source.storage, view, index) for index, meta in enumerate(view.results)]
        if views:
            self.read(views[0])
        return refill(results, views)

    def _window(self, storage: Storage, meta: Meta) -> Tensor:
        """Return any strided window on a storage.

        A value has no memory around it, so the window is taken from a flat run of the root's elements that
        starts where the window does.
        """
        root = storage.root
        shape = {"size": [*map(scalar_of, meta.sizes)], "stride": [*map(scalar_of, meta.strides)]}
        start, count = meta.offset - root.meta.offset, math.prod(root.meta.sizes)
        room = estimate(count, self._hints) - extent(meta, self._hints)
        if meta.dtype != root.meta.dtype:
            raise CompileError(
                "a strided window on a tensor that was viewed as another dtype is not supported"
            )
        if not is_dense(root.meta, self._hints) or not 0 <= estimate(start, self._hints) <= room:
            if not storage.is_input or storage.version:
                raise CompileError("a strided window reaches memory that is not part of its tensor")
            storage.unwritable = "a strided window reaches memory that is not part of it"
            arguments = {"self": root, **shape, "storage_offset": scalar_of(meta.offset)}
            return self._view(aten.as_strided.default, arguments, meta)

        flat = root
        if order := dim_order(root.meta, self._hints):
            sizes, strides = (
                tuple(values[d] for d in order) for values in (flat.meta.sizes, flat.meta.strides)
            )
            permuted = dataclasses.replace(flat.meta, sizes=sizes, strides=strides)
            flat = self._view(aten.permute.default, {"self": flat, "dims": order}, permuted)
        run = dataclasses.replace(flat.meta, sizes=(count,), strides=(1,))
        flat = self._view(aten.view.default, {"self": flat, "size": [scalar_of(count)]}, run)
        if start != 0:
            run = dataclasses.replace(run, sizes=(simplest(count - start),), offset=meta.offset)
            flat = self._view(aten.slice.Tensor, {"self": flat, "dim": 0, "start": scalar_of(start)}, run)
        return self._view(aten.as_strided.default, {"self": flat, **shape}, meta)

    def _change_metadata(self, op: OpOverload, arguments: Arguments, result: Meta) -> Tensor:
        """Run an operator such as t_ or resize_. Later calls name its result, and not its argument."""
        tensor: Tensor = arguments["self"]
        if op is aten.set_.source_Tensor and tensor.storage.owner is None:
            return arguments["source"]
        if result == tensor.meta and op.overloadpacket is not aten.set_:
            return tensor
        if tensor.storage.owner is not None and tensor.view is None:
            raise CompileError("changing the shape or storage of an input or a buffer is not supported")
        if op.overloadpacket in (aten.resize_, aten.resize_as_):
            return self._resize(tensor, result)
        view = schemas.overload_named(op, schemas.base_name(op).removesuffix("_"))
        if view is None or not schemas.viewed_argument(view):
            raise CompileError("replacing the storage of a tensor is not supported")
        return self._apply(view, arguments, result)

    def _resize(self, tensor: Tensor, result: Meta) -> Tensor:
        storage, hints = tensor.storage, self._hints
        start = estimate(result.offset - storage.meta.offset, hints)
        if start + extent(result, hints) <= extent(storage.meta, hints):
            return self._window(storage, result)
        # The storage grows: it keeps its elements, and the new ones are undefined.
        kept = max(extent(storage.meta, hints) - start, 0)
        old = self._window(storage, dataclasses.replace(result, sizes=(kept,), strides=(1,)))
        count = math.prod(result.sizes)
        grown = Meta(result.dtype, result.device, (count,), (1,))
        padding = {"self": old, "pad": [0, scalar_of(count - kept)]}
        flat = self._apply(aten.constant_pad_nd.default, padding, grown)
        return self._window(flat.storage, dataclasses.replace(result, offset=0))

    # Writes

    def write(self, target: Tensor, content: Tensor) -> None:
        """Give `target`, and all that shares its memory, the content of a tensor of its shape and dtype."""
        storage = target.storage
        if storage.unwritable:
            raise CompileError(f"a tensor cannot be written, because {storage.unwritable}")
        while True:
            value, meta = self.read(content), densified(target.meta, self._hints)
            if dim_order(content.meta, self._hints) != dim_order(meta, self._hints):
                value = self.builder.with_layout(value, meta)
            view = target.view
            if view is None:
                break
            arguments = map_leaves(self._as_dense_value, view.arguments)
            trace = self.tracer.invert(view.op, metas(arguments), target.index, meta)
            if trace is None:
                raise CompileError(f"a write through a view made by {view.op} is not supported")
            content = self.replay(trace, [*tensors(arguments), _fresh(meta, value)])
            target = view.source
        storage.value = value
        storage.version += 1

    def _as_dense_value(self, leaf: Any) -> Any:
        return (
            _fresh(densified(leaf.meta, self._hints), self.read(leaf)) if isinstance(leaf, Tensor) else leaf
        )

    def _mutate(self, op: OpOverload, arguments: Arguments, results: Any, written: list[str]) -> Any:
        targets = tensors([arguments[name] for name in written])
        effectful = schemas.is_effectful(op, arguments)
        trace = None
        if op.namespace == "aten" and op._schema.is_mutable and not effectful:
            dense = map_leaves(self._as_dense_value, arguments)
            trace = self.tracer.functionalize(op, metas(dense), written)
        if trace is not None:
            results, contents = self.replay(trace, tensors(dense))
        else:
            own = _flat_results(op, results)
            flat = own + [densified(target.meta, self._hints) for target in targets]
            operands = self._operands(arguments)
            values = self.builder.call(op, operands, flat, effectful=effectful, mutated=written)
            outcome = list(map(_fresh, flat, values))
            results, contents = refill(results, outcome) if own else None, outcome[len(own) :]

        updated = {}
        for target, content in zip(targets, tensors(contents), strict=True):
            if content.meta.sizes == target.meta.sizes or not _takes_out(op):
                self.write(target, content)
                updated[target] = target
            elif target.storage.owner is None:
                updated[target] = content
            else:
                raise CompileError("resizing an input or a buffer through out= is not supported")

        returned = schemas.returned_arguments(op)
        results = results if len(returned) > 1 else [results]
        results = [
            map_leaves(updated.get, arguments[name]) if name else result
            for name, result in zip(returned, results, strict=False)
        ]
        return results if len(returned) > 1 else next(iter(results), None)


def _takes_out(op: OpOverload) -> bool:
    return any(parameter.is_out for parameter in op._schema.arguments)


def _fresh(description: Any, value: Value) -> Any:
    """Return a tensor with storage of its own. A scalar result is found by its expression instead."""
    return Storage(description, value).root if isinstance(description, Meta) else description
