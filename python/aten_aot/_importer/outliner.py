"""Writes private functions, above all those that aten.call names as decompositions."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from aten_aot._errors import CompileError
from aten_aot._importer import syntax
from aten_aot._importer.block import Block
from aten_aot._importer.builder import Builder, Environment
from aten_aot._importer.meta import Meta, Scalar, densified, dim_order, leaves, map_leaves
from aten_aot._importer.recorder import Trace
from aten_aot._importer.storage import Storage, tensors
from aten_aot._importer.syntax import Location, Value
from aten_aot._importer.tracer import Tracer, key_of
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

# Computes a call from its arguments, with the interpreter of a new function.
Computation: TypeAlias = Callable[[Any, Arguments], Any]
# Runs one in a new function. Returns a Meta and a Value for each result, or None if that is no tensor.
Body: TypeAlias = Callable[["Outliner", Builder, Computation, Arguments], list[Any]]


class Outliner:
    def __init__(
        self,
        environment: Environment,
        tracer: Tracer,
        functions: dict[str, str],
        body: Body,
        loops: Mapping[str, Callable[..., Any]],
    ) -> None:
        """`functions` collects the text of each function, by name, for the whole module.

        `loops` has the decompositions that are no traces, by operator.
        """
        self._environment = environment
        self.tracer = tracer
        self._functions = functions
        self._body = body
        self._loops = loops
        self._names: dict[Hashable, str | None] = {}
        self._active: list[OpOverload] = []

    def decompose(self, op: OpOverload, arguments: Arguments, results: Any) -> str | None:
        """Return the name of a function that computes an undeclared operator, if PyTorch has a good one."""
        if str(op) in self._environment.declared or op in self._active:
            return None
        # The function sees values, so the gaps and offsets of the arguments mean nothing to it.
        arguments = map_leaves(self._densified, arguments)
        if loop := self._loops.get(str(op)):
            key = op, key_of(arguments)
            return self._define(key, op, arguments, lambda inner, given: loop(inner, **given), results)
        trace = self.tracer.decompose(op, arguments)
        if trace is None or trace.effectful or trace.writes_arguments:
            return None
        if any(step.op.namespace == "prims" or step.op is op for step in trace.steps):
            return None
        return self.outline(op, arguments, trace, results)

    def outline(self, op: OpOverload, arguments: Arguments, trace: Trace, results: Any) -> str | None:
        """Return the name of a function that runs the trace, if the call's operands are all it needs."""
        return self._define(
            id(trace), op, arguments, lambda inner, given: inner.replay(trace, tensors(given)), results
        )

    def _define(
        self, name: Hashable, op: OpOverload, arguments: Arguments, computation: Computation, results: Any
    ) -> str | None:
        expected = tuple(leaves(results))
        key = name, expected
        if key not in self._names:
            self._active.append(op)
            try:
                self._names[key] = self._write(op, arguments, computation, expected)
            except CompileError:
                self._names[key] = None
            finally:
                self._active.pop()
        return self._names[key]

    def _densified(self, leaf: Any) -> Any:
        return densified(leaf, self._environment.hints) if isinstance(leaf, Meta) else leaf

    def _write(
        self, op: OpOverload, arguments: Arguments, computation: Computation, expected: tuple[Any, ...]
    ) -> str | None:
        builder = Builder(self._environment)
        builder.block.location = Location(str(op))
        results = self._body(self, builder, computation, _add_parameters(builder, arguments))
        if len(results) != len(expected):
            return None

        values, hints = [], self._environment.hints
        for result, wanted in zip(results, expected, strict=True):
            if result is None or not isinstance(wanted, Meta):
                return None
            meta, value = result
            if value.type != syntax.type_of(wanted):
                return None
            if not schemas.viewed_argument(op) and dim_order(meta, hints) != dim_order(wanted, hints):
                value = builder.with_layout(value, wanted)
            values.append(value)
        return self.add_function(str(op), builder.block, values)

    def add_function(self, prefix: str, block: Block, values: Sequence[Value]) -> str:
        """Make a private function of a block that returns these values, and return its name."""
        block.add_return(values)
        name = f"{prefix}.{len(self._functions)}"
        listed = ", ".join(f"{parameter}: {parameter.type}" for parameter in block.parameters)
        types = ", ".join(value.type for value in values)
        header = f"func.func private {syntax.symbol(name)}({listed}) -> ({types})"
        self._functions[name] = block.render(header)
        return name


def _add_parameters(builder: Builder, arguments: Arguments) -> Any:
    """Add a parameter for each SSA operand of a call, learn their sizes, and return the arguments."""
    operands = [leaf for leaf in leaves(arguments) if isinstance(leaf, Meta | Scalar)]
    pairs = [(operand, builder.block.add_parameter(syntax.type_of(operand))) for operand in operands]
    for operand, value in pairs:
        if isinstance(operand, Scalar):
            builder.scalars.define(operand.expr, value)
            continue
        for dim, size in enumerate(operand.sizes):
            if not builder.scalars.knows(size):
                builder.scalars.define(size, builder.read_size(value, dim, size))
    given = (Storage(m, builder.bind_sizes(value, m)).root for m, value in pairs if isinstance(m, Meta))
    return map_leaves(lambda leaf: next(given) if isinstance(leaf, Meta) else leaf, arguments)
