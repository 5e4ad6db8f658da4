"""Runs operator calls on the tensors of storage.py, and so writes a function with no aliasing or mutation."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from aten_aot._importer import collectives, mutation, opaque, positions, promotion, reshaping, writes
from aten_aot._importer.builder import Builder
from aten_aot._importer.meta import is_dense, leaves
from aten_aot._importer.outliner import Computation, Outliner
from aten_aot._importer.reader import Reader, replay
from aten_aot._importer.recorder import Trace, described, slots
from aten_aot._importer.storage import Tensor, metas, tensors
from aten_aot._importer.tracer import Autocast, Tracer
from aten_aot._torch import operators, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten


class Interpreter:
    def __init__(self, builder: Builder, tracer: Tracer, outliner: Outliner) -> None:
        self.builder = builder
        self.tracer = tracer
        self.outliner = outliner
        self.reader = Reader(builder, tracer, outliner)
        self.autocast: tuple[Autocast, ...] = ()
        self._collectives = collectives.Collectives(self.reader, self.call)

    def nested(self) -> "Interpreter":
        """Return an interpreter for another function, which is called from this place."""
        nested = Interpreter(Builder(self.builder.environment), self.tracer, self.outliner)
        nested.autocast = self.autocast
        nested.builder.block.location = self.builder.block.location
        return nested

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
            return positions.split(self.tracer, self.call, arguments, recorded)
        trace = self.tracer.expand(op, metas(arguments), self.autocast)
        if trace is not None:
            results = self._call_traced(op, arguments, trace)
        elif positions.is_from_data(op, arguments):
            results = self.reader.view(
                op, arguments, dataclasses.replace(recorded, offset=self.tracer.new_integer())
            )
        else:
            return self._call_untraced(op, arguments, recorded)
        new_symbols = self.tracer.new_symbols
        return positions.reconcile(self.builder, new_symbols, results, recorded) if new_symbols else results

    def _call_traced(self, op: OpOverload, arguments: Arguments, trace: Trace) -> Any:
        results = described(trace.results)
        promotes = promotion.may_use_default(op, arguments, results, self.tracer.default_dtype)
        if not promotes and self._can_stay_whole(op, trace):
            if trace.effectful:
                return self.reader.compute(op, arguments, results, effectful=True)
            name = self.outliner.outline(op, metas(arguments), trace, results)
            if name is not None:
                return self.reader.compute(op, arguments, results, decomposition=name)
        outcome = self.replay(trace, tensors(arguments))
        if not trace.steps and isinstance(outcome, Tensor):
            self.reader.view(aten.alias.default, {"self": outcome}, outcome.meta)  # reports list the call
        return outcome

    def replay(self, trace: Trace, arguments: Sequence[Tensor]) -> Any:
        return replay(trace, arguments, self.apply)

    def _can_stay_whole(self, op: OpOverload, trace: Trace) -> bool:
        """Tell whether `op` is an undeclared composite that is pure, has new results and is no synonym."""
        if not operators.is_composite(op) or self.autocast or str(op) in self.builder.environment.declared:
            return False
        results = slots(trace.results)
        storages = [slot.storage for slot in (*trace.arguments, *results)]
        if trace.writes_arguments or len(set(storages)) < len(storages) or not trace.steps:
            return False
        if any(collectives.is_collective(step.op) for step in trace.steps):
            return False
        if len(trace.steps) == 1 and str(trace.steps[0].op) in self.builder.environment.declared:
            return False
        return all(is_dense(slot.meta, self.tracer.hints) for slot in results)

    def _call_untraced(self, op: OpOverload, arguments: Arguments, recorded: Any) -> Any:
        source = schemas.viewed_argument(op)
        is_opaque = any(getattr(result, "opaque", False) for result in leaves(recorded))
        if not (source and (operators.is_composite(op) or is_opaque)):
            return self.apply(op, arguments, recorded)
        results = self.reader.compute(op, arguments, recorded)
        for tensor in tensors([results, arguments[source]]):
            tensor.storage.unwritable = f"only a run can tell whether {self.builder.block.location} copies it"
        return results

    def apply(self, op: OpOverload, arguments: Arguments, results: Any) -> Any:
        """Run a call that is not to be expanded."""
        if collectives.is_collective(op):
            return self._collectives.run(op, arguments, results)
        if schemas.reads_storage(op):
            arguments["self"].storage.layout_matters = True
            arguments["self"].storage.offset_matters |= arguments.get("storage_offset") is not None
        if torch.Tag.inplace_view in op.tags:
            return reshaping.change_metadata(self.reader, op, arguments, results)
        if schemas.written_arguments(op, arguments):
            return mutation.mutate(self.reader, self.apply, op, arguments, results)
        if op in writes.WINDOW_COPIES:
            return writes.copy_window(self.reader, op, arguments, results)
        if not schemas.viewed_argument(op) and not schemas.is_effectful(op, arguments):
            arguments = promotion.explicit(self.tracer, self.call, op, arguments, results)
        return self.reader.apply(op, arguments, results)


def write_body(
    outliner: Outliner, builder: Builder, computation: Computation, arguments: Arguments
) -> list[Any]:
    """This is the outliner's `Body`. A decomposition may call any operator, so here the importer recurs."""
    interpreter = Interpreter(builder, outliner.tracer, outliner)
    results = leaves(computation(interpreter, arguments))
    return [(r.meta, interpreter.reader.read(r)) if isinstance(r, Tensor) else None for r in results]
