"""Runs operator calls on the tensors of storage.py, and so writes a function with no aliasing or mutation."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._errors import CompileError
from aten_aot._importer import collectives, mutation, opaque, positions, promotion, schemas, windows
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import densified, dim_order, is_dense, leaves, map_leaves, refill
from aten_aot._importer.recorder import Slot, Trace, slots
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Storage, Tensor, ViewCall, fresh, metas, tensors
from aten_aot._importer.syntax import Location, Value
from aten_aot._importer.tracer import Autocast, Tracer

if TYPE_CHECKING:
    from aten_aot._importer.outliner import Outliner

aten = torch.ops.aten


def _described(value: Any) -> Any:
    return map_leaves(lambda leaf: leaf.meta if isinstance(leaf, Slot) else leaf, value)


class Interpreter:
    def __init__(self, builder: Builder, tracer: Tracer, outliner: "Outliner") -> None:
        self.builder = builder
        self.tracer = tracer
        self.autocast: tuple[Autocast, ...] = ()
        self.outliner = outliner
        # The inputs and buffers that t_ or the like has changed: what each is now, and where that happened.
        self.changed: dict[Tensor, tuple[Storage, Location]] = {}
        self.awaited: set[Value] = set()  # what a wait for a collective has returned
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
        if opaque.is_misjudged(op, metas(arguments)):
            return self._call_untraced(op, arguments, opaque.hide(recorded))
        if op.name() == "aten::shallow_copy_data_":  # how a strict export records an assignment to .data
            op, arguments = (
                aten.set_.source_Tensor,
                dict(zip(("self", "source"), arguments.values(), strict=True)),
            )
        if op.overloadpacket is aten.set_:  # a trace would hold a storage, where the call has a tensor
            return self.apply(op, arguments, recorded)
        if positions.is_split_by_data(op, arguments):
            return positions.split(self, arguments, recorded)
        trace = self.tracer.expand(op, metas(arguments), self.autocast)
        if trace is not None:
            results = self._call_traced(op, arguments, trace)
        elif positions.is_from_data(op, arguments):
            results = self.view(
                op, arguments, dataclasses.replace(recorded, offset=self.tracer.new_integer())
            )
        else:
            return self._call_untraced(op, arguments, recorded)
        return positions.reconcile(self, results, recorded) if self.tracer.new_symbols else results

    def _call_traced(self, op: OpOverload, arguments: Arguments, trace: Trace) -> Any:
        results = _described(trace.results)
        promotes = promotion.may_use_default(op, arguments, results, self.tracer.default_dtype)
        if not promotes and self._can_stay_whole(op, trace):
            if trace.effectful:
                return self.compute(op, arguments, results, effectful=True)
            name = self.outliner.outline(op, metas(arguments), trace, results)
            if name is not None:
                return self.compute(op, arguments, results, decomposition=name)
        outcome = self.replay(trace, tensors(arguments))
        if not trace.steps and isinstance(outcome, Tensor):
            self.view(aten.alias.default, {"self": outcome}, outcome.meta)  # reports list the call
        return outcome

    def replay(self, trace: Trace, arguments: Sequence[Tensor]) -> Any:
        values = dict(zip(trace.arguments, arguments, strict=True))

        def resolve(leaf: Any) -> Any:
            return values[leaf] if isinstance(leaf, Slot) else leaf

        for step in trace.steps:
            results = self.apply(step.op, map_leaves(resolve, step.arguments), _described(step.results))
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
        if any(collectives.is_collective(step.op) for step in trace.steps):
            return False
        if len(trace.steps) == 1 and str(trace.steps[0].op) in self.builder.environment.declared:
            return False
        return all(is_dense(slot.meta, self._hints) for slot in results)

    def _call_untraced(self, op: OpOverload, arguments: Arguments, recorded: Any) -> Any:
        source = schemas.viewed_argument(op)
        is_opaque = any(getattr(result, "opaque", False) for result in leaves(recorded))
        if not (source and (schemas.is_composite(op) or is_opaque)):
            return self.apply(op, arguments, recorded)
        results = self.compute(op, arguments, recorded)
        for tensor in tensors([results, arguments[source]]):
            tensor.storage.unwritable = f"only a run can tell whether {self.builder.block.location} copies it"
        return results

    def apply(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        """Run a call that is not to be expanded."""
        if collectives.is_collective(op):
            return collectives.run(self, op, arguments, results)
        if schemas.reads_storage(op):
            arguments["self"].storage.layout_matters = True
            arguments["self"].storage.offset_matters |= arguments.get("storage_offset") is not None
        if torch.Tag.inplace_view in op.tags:
            return windows.change_metadata(self, op, arguments, results)
        if schemas.written_arguments(op, arguments):
            return mutation.mutate(self, op, arguments, results)
        if op is aten.as_strided.default:
            return windows.window(self, arguments["self"].storage, results)
        if op in (aten.as_strided_copy.default, aten.as_strided_scatter.default):
            return windows.copy_window(self, op, arguments, results)
        if schemas.viewed_argument(op) and not any(meta.opaque for meta in leaves(results)):
            return self.view(op, arguments, results)
        if schemas.is_effectful(op, arguments):
            return self.compute(op, arguments, results, effectful=True)
        arguments = promotion.explicit(self, op, arguments, results)
        name = self.outliner.decompose(op, metas(arguments), results)
        return self.compute(op, arguments, results, decomposition=name)

    def compute(self, op: OpOverload, arguments: Arguments, results: Any, **attributes: Any) -> Any:
        """Write a call as it is, and take its results for new tensors."""
        flat = schemas.flat_results(op, results)
        values = self.builder.call(op, self.operands(arguments), flat, **attributes)
        return refill(results, list(map(fresh, flat, values))) if flat else results

    def operands(self, arguments: Arguments) -> Any:
        note = self.builder.host.note
        return map_leaves(lambda a: note(self.read(a), a.meta) if isinstance(a, Tensor) else a, arguments)

    # Views

    def current(self, tensor: Tensor) -> Tensor:
        """Follow a tensor whose storage has grown."""
        return (
            tensor if tensor.storage.moved_to is None else windows.window(self, tensor.storage, tensor.meta)
        )

    def read(self, tensor: Tensor) -> Value:
        """Return the tensor's current content."""
        tensor = self.current(tensor)
        view = tensor.view
        if view is None:
            return tensor.storage.value
        if view.version != tensor.storage.version:
            name = self.outliner.decompose(view.op, metas(view.arguments), view.results)
            operands = self.operands(view.arguments)
            view.values = self.builder.call(view.op, operands, view.results, decomposition=name)
            source = view.source.meta
            for index, meta in enumerate(view.results):
                if (meta.is_conj, meta.is_neg) != (source.is_conj, source.is_neg):
                    # Eager only marks the result, and a value has no such mark.
                    view.values[index] = self.builder.with_layout(view.values[index], meta)
            view.version = tensor.storage.version
        return view.values[tensor.index]

    def view(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        source: Tensor = arguments[schemas.viewed_argument(op) or "self"]
        if results == source.meta:
            # The call changes nothing, so it needs no inverse, and is only written down for reports.
            if str(aten.alias.default) in self.builder.environment.declared:
                self.builder.call(aten.alias.default, {"self": self.read(source)}, [results])
            is_named = source in self.changed or (source.storage.owner is not None and source.view is None)
            return dataclasses.replace(source) if is_named else source  # t_ on the view spares the input
        view = ViewCall(op, arguments, source, list(leaves(results)))
        views = [Tensor(meta, source.storage, view, index) for index, meta in enumerate(view.results)]
        if views:
            self.read(views[0])
            positions.learn_offset(self.builder, view)
        return refill(results, views)

    # Writes

    def write(self, target: Tensor, content: Tensor) -> None:
        """Give `target`, and all that shares its memory, the content of a tensor of its shape and dtype."""
        target = self.current(target)
        if target.storage.unwritable:
            raise CompileError(f"a tensor cannot be written, because {target.storage.unwritable}")
        if not mutation.has_no_inverse(self, target) and self._write_by_inverses(target, content):
            return
        is_marked = target.meta.is_conj or target.meta.is_neg
        if is_marked or not self._write_by_inverses(*mutation.as_window(self, target, content)):
            raise CompileError("a write through this kind of view is not supported")

    def _write_by_inverses(self, target: Tensor, content: Tensor) -> bool:
        """Return False, with nothing written, if a view on the way has no inverse."""
        while True:
            value, meta = self.read(content), densified(target.meta, self._hints)
            if dim_order(content.meta, self._hints) != dim_order(meta, self._hints):
                value = self.builder.with_layout(value, meta)
            view = target.view
            if view is None:
                break
            arguments = map_leaves(self.as_dense_value, view.arguments)
            trace = self.tracer.invert(view.op, metas(arguments), target.index, meta)
            if trace is not None:
                content = self.replay(trace, [*tensors(arguments), fresh(meta, value)])
            elif (content := positions.invert(self, view, target.index, fresh(meta, value))) is None:
                return False
            target = view.source
        target.storage.value = value
        target.storage.version += 1
        return True

    def as_dense_value(self, leaf: Any) -> Any:
        return fresh(densified(leaf.meta, self._hints), self.read(leaf)) if isinstance(leaf, Tensor) else leaf
