"""Writes pure operator calls, and binds the sizes of their results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from aten_aot._importer import syntax
from aten_aot._importer.block import Block
from aten_aot._importer.meta import Hints, Meta, Scalar, Size, dim_order, estimate, leaves, map_leaves
from aten_aot._importer.notes import Assumption
from aten_aot._importer.refusals import DeclaredCalls
from aten_aot._importer.scalars import BOOL, INT, FloatSteps, Scalars
from aten_aot._importer.syntax import Value
from aten_aot._torch import schemas, shapes
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments


@dataclass(frozen=True)
class Environment:
    """What holds for all functions of one entry point."""

    declared: Mapping[str, str]  # "aten.add.Tensor" -> "aten.add"
    device: torch.device  # where the example ran, which becomes the artifact's device
    hints: Hints
    ranges: Mapping[Any, Any]
    node_ids: Mapping[torch.fx.Node, str]
    float_steps: FloatSteps
    declared_calls: DeclaredCalls  # those written so far

    def bounds(self, expr: Size) -> tuple[int | None, int | None]:
        """Return the least and greatest value of an integer, where it has them."""
        return shapes.bounds(self.ranges, expr)


def _is_default(parameter: torch.Argument, value: Any) -> bool:
    default = parameter.default_value
    return parameter.has_default_value() and repr(value) == repr(default)


def _takes_tensors(parameter: torch.Argument) -> bool:
    return "Tensor" in str(parameter.type) and not parameter.kwarg_only


def _spell_call(
    op: OpOverload, declared: str | None, arguments: Arguments, mutated: Sequence[str] = ()
) -> str:
    positional: list[str] = []
    keywords: list[str] = []
    for index, parameter in enumerate(schemas.parameters(op)):
        if parameter.name not in arguments or _is_default(parameter, arguments[parameter.name]):
            continue
        text = syntax.literal(arguments[parameter.name])
        if declared and index == len(positional) and _takes_tensors(parameter):
            positional.append(text)
        else:
            keywords.append(f"{parameter.name} = {text}")
    # The tensors that the operator only gets windows on (mutation.py) come last.
    own = {parameter.name for parameter in schemas.parameters(op)} if mutated else ()
    keywords += [f"{name} = {arguments[name]}" for name in mutated if name not in own]
    listed = ", ".join(positional + keywords)
    return f"{declared} {listed}" if declared else f"aten.call {syntax.quote(str(op))}({listed})"


def _spell_statement(
    call: str, attributes: Sequence[str], operands: Sequence[Value], results: Sequence[Any]
) -> str:
    if attributes:
        call += f" {{{', '.join(attributes)}}}"
    operand_types = ", ".join(operand.type for operand in operands)
    types = [syntax.type_of(result) for result in results]
    result_types = types[0] if len(types) == 1 else f"({', '.join(types)})"
    return f"{call} : ({operand_types}) -> {result_types}"


class Builder:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.block = Block()
        self.scalars = Scalars(self.block, environment.float_steps)

    def write(
        self,
        op: OpOverload,
        arguments: Arguments,
        results: Sequence[Any],
        *,
        decomposition: str | None = None,
        effectful: bool = False,
        mutated: Sequence[str] = (),
        library: bool = False,
        removable: bool = False,
    ) -> list[Value]:
        """Write a call whose tensors are Values, and return a Value for each description in `results`."""
        arguments = map_leaves(self._operand, self._with_explicit_options(op, arguments, results))
        operands = [leaf for leaf in leaves(arguments) if isinstance(leaf, Value)]
        # A declared op would choose its own overload, which need not take a sparse tensor.
        is_opaque = syntax.OPAQUE in (*(operand.type for operand in operands), *map(syntax.type_of, results))
        declared = None if effectful or mutated or is_opaque else self.environment.declared.get(str(op))

        attributes = []
        if decomposition:
            attributes.append(f"decomposition = {syntax.symbol(decomposition)}")
        if not schemas.viewed_argument(op):
            attributes += self._dim_orders(results)
        if effectful:
            attributes.append("effectful")
        if mutated:
            attributes.append(f"mutated = {syntax.literal(mutated)}")
        if library:
            attributes.append("aten.library")
        statement = _spell_statement(
            _spell_call(op, declared, arguments, mutated), attributes, operands, results
        )
        if declared and self.environment.declared_calls.is_first_like(statement, operands):
            self._note_declared(op, declared, arguments, attributes, results)
        return self._add(statement, results, removable)

    def _note_declared(
        self,
        op: OpOverload,
        declared: str,
        arguments: Arguments,
        attributes: Sequence[str],
        results: Sequence[Any],
    ) -> None:
        """Write the call once more, on operands of its own, so that it can be verified alone."""
        alone = Block()
        arguments = map_leaves(
            lambda x: alone.add_parameter(x.type) if isinstance(x, Value) else x, arguments
        )
        statement = _spell_statement(
            _spell_call(op, declared, arguments), attributes, alone.parameters, results
        )
        self.environment.declared_calls.add(declared, statement, alone.parameters)

    def control_flow(self, start: str, operands: Sequence[Value], results: Sequence[Any]) -> list[Value]:
        """Write a branch or a loop, whose text up to its operands is `start`."""
        call = f"{start}({', '.join(map(str, operands))})"
        return self._add(_spell_statement(call, self._dim_orders(results), operands, results), results)

    def _dim_orders(self, results: Sequence[Any]) -> list[str]:
        orders = [dim_order(r, self.environment.hints) if isinstance(r, Meta) else [] for r in results]
        return [f"dim_orders = {orders}"] if any(orders) else []

    def _add(self, statement: str, results: Sequence[Any], removable: bool = False) -> list[Value]:
        values = self.block.add(statement, list(map(syntax.type_of, results)), removable=removable).results
        return [self._adopt(value, result) for value, result in zip(values, results, strict=True)]

    def with_layout(self, value: Value, meta: Meta) -> Value:
        """Return a dense copy, with dimensions in the order that `meta` has."""
        return self.write(torch.ops.aten.clone.default, {"self": value}, [meta])[0]

    def scalar(self, scalar: Scalar) -> Value:
        return self.scalars.convert(self.scalars.get(scalar.expr), syntax.SCALAR_TYPES[scalar.kind])

    def read_size(
        self, tensor: Value, dim: int, size: Size, low: int | None = None, high: int | None = None
    ) -> Value:
        """`size` is what the trace has for this dimension."""
        if tensor.type == syntax.OPAQUE:
            call = torch.ops.aten.sym_size.int, {"self": tensor, "dim": dim}, [0]
            (value,) = self.write(*call, library=True, removable=True)
            self.check_bounds(value, f"dimension {dim} of an input on the CPU", low, high)
            return value
        limits = [f"{name} = {end}" for name, end in (("min", low or None), ("max", high)) if end is not None]
        hints, named = self.environment.hints, list(limits)
        if not isinstance(size, int) and all(symbol in hints for symbol in size.free_symbols):
            named.append(f"example = {estimate(size, hints)}")
        attributes = f" {{{', '.join(named)}}}" if named else ""
        text = f"aten.sym_size {tensor}[{dim}]{attributes} : {tensor.type}"
        return self.block.define(text, INT, removable=not limits)

    def check_bounds(self, value: Value, name: str, low: int | None, high: int | None) -> None:
        for comparison, words, end in (("ge", "at least", low), ("le", "at most", high)):
            if end is not None:
                holds = self.scalars.compare(comparison, value, self.scalars.constant(end))
                self.scalars.check(holds, f"{name} must be {words} {end}")

    def check_assumptions(self, assumptions: Sequence[Assumption]) -> list[Assumption]:
        """Check those whose sizes are known by now, and return the others."""
        scalars = self.scalars
        later = [each for each in assumptions if not all(map(scalars.knows, each.symbols))]
        for assumption in (each for each in assumptions if each not in later):
            cases = [
                scalars.fold(
                    "and", [scalars.compare(name, *map(scalars.get, sides)) for name, *sides in case]
                )
                for case in assumption.cases
            ]
            message = f"{assumption.place} acts otherwise at these sizes than in its trace"
            scalars.check(scalars.fold("or", cases), ". ".join([message, *assumption.failures]))
        return later

    def bind_sizes(self, value: Value, meta: Meta) -> Value:
        if not meta.dynamic_sizes or value.type == syntax.OPAQUE:
            return value
        sizes = self.scalars.size_list(meta.dynamic_sizes)
        return self.block.define(f"aten.bind_sizes {value} {sizes} : {value.type}", value.type)

    def _operand(self, value: Any) -> Any:
        if isinstance(value, Scalar):
            return self.scalar(value)
        if isinstance(value, torch.device):
            return "default" if value.type == self.environment.device.type else value.type
        return value

    def _with_explicit_options(
        self, op: OpOverload, arguments: Arguments, results: Sequence[Any]
    ) -> Arguments:
        """A factory must not depend on the default dtype and device of the process that runs it."""
        if not results or not isinstance(results[0], Meta):
            return arguments
        if any(isinstance(leaf, Value) for leaf in leaves(arguments | {"generator": None})):
            return arguments
        options = {"dtype": results[0].dtype, "device": results[0].device}
        return schemas.in_order(op, arguments | options)

    def _adopt(self, value: Value, result: Any) -> Value:
        """Learn the sizes and numbers that depend on data from the result that first has them."""
        if isinstance(result, Scalar):
            self._adopt_scalar(value, result.expr)
        if not isinstance(result, Meta) or value.type == syntax.OPAQUE:
            return value
        for dim, size in enumerate(result.sizes):
            if self._depends_on_data(size):
                low, high = self.environment.bounds(size)
                self.scalars.define(size, self.read_size(value, dim, size, max(low or 0, 0), high))
        return self.bind_sizes(value, result)

    def _depends_on_data(self, size: Size) -> bool:
        unknown = [] if self.scalars.knows(size) else self.scalars.unknown_symbols(size)
        return any(symbol not in self.environment.hints for symbol in unknown)

    def _adopt_scalar(self, value: Value, expr: Size) -> None:
        name = f"the result of {self.block.location}"
        if self.scalars.knows(expr):
            # The model asserted that the two are equal, and export has used one for the other.
            equal = self.scalars.compare("eq", value, self.scalars.get(expr))
            self.scalars.check(equal, f"{name} differs from the value that the model asserts")
            return
        if value.type == BOOL and isinstance(expr, sympy.Eq) and expr.lhs.is_Symbol and expr.rhs == 1:
            self.scalars.define(expr.lhs, self.scalars.convert(value, INT))  # how export names a bool
        self.scalars.define(expr, value)
        if value.type == INT:
            self.check_bounds(value, name, *self.environment.bounds(expr))
