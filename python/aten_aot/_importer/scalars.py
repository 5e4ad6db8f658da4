"""Computes sympy expressions with aten.sym, from the SSA values that a function has at hand."""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import sympy
from torch.fx import GraphModule

from aten_aot._errors import CompileError
from aten_aot._importer import syntax
from aten_aot._importer.block import Block
from aten_aot._importer.meta import Scalar, Size, describe, described_arguments
from aten_aot._importer.syntax import Value

INT, FLOAT, BOOL = "index", "f64", "i1"

# Keyed by the name of the sympy class, since PyTorch has classes of its own for several of them.
_FOLDS = {
    "Add": "add",
    "Mul": "mul",
    "Max": "max",
    "Min": "min",
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "Mod": "mod",
    "PythonMod": "mod",
    "PowByNatural": "pow",
    "And": "and",
    "Or": "or",
    "Xor": "xor",
    "BitwiseFn_bitwise_and": "and",
    "BitwiseFn_bitwise_or": "or",
    "BitwiseFn_bitwise_xor": "xor",
}
_COMPARISONS = {
    "Equality": "eq",
    "Unequality": "ne",
    "StrictLessThan": "lt",
    "LessThan": "le",
    "StrictGreaterThan": "gt",
    "GreaterThan": "ge",
}
_ON_FLOATS = {
    "FloatTrueDiv": "truediv",
    "IntTrueDiv": "truediv",
    "FloatPow": "pow",
    "OpaqueUnaryFn_sqrt": "sqrt",
    "OpaqueUnaryFn_log2": "log2",
}
_ROUNDINGS = {
    "FloorToInt": "floor",
    "floor": "floor",
    "CeilToInt": "ceil",
    "ceiling": "ceil",
    "TruncToInt": "trunc",
    "TruncToFloat": "trunc",
    "RoundToInt": "round",
}


_FLOAT_STEPS = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}

FloatSteps: TypeAlias = Mapping[Any, tuple[str, list[Any]]]


def float_steps(module: GraphModule) -> FloatSteps:
    """Return how the program computes each float. sympy folds n * 0.1 * 3, which rounds otherwise."""
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    recorded = (
        (_FLOAT_STEPS[node.target], described_arguments(node.args), describe(node.meta.get("val")))
        for graph in graphs
        for node in graph.nodes
        if node.target in _FLOAT_STEPS
    )
    steps: dict[Any, tuple[str, list[Any]]] = {}
    earlier: set[Any] = set()
    for name, given, result in recorded:
        operands = [each.expr if isinstance(each, Scalar) else each for each in given]
        earlier.update(operands)
        if isinstance(result, Scalar) and result.kind is float and result.expr not in earlier:
            steps[result.expr] = name, operands
            earlier.add(result.expr)
    return steps


class Scalars:
    def __init__(self, block: Block, steps: FloatSteps) -> None:
        self._steps = steps
        self._block = block
        self._known: dict[Any, Value] = {}
        self._constants: dict[tuple[str, str], Value] = {}

    def define(self, expr: Size, value: Value) -> None:
        self._known.setdefault(expr, value)

    def knows(self, expr: Size) -> bool:
        return expr in self._known or not self.unknown_symbols(expr)

    def unknown_symbols(self, expr: Size) -> list[sympy.Symbol]:
        return [symbol for symbol in getattr(expr, "free_symbols", ()) if symbol not in self._known]

    def roots(self) -> dict[Any, Value]:
        """Return the expressions from which all that is known here follows."""
        return {e: value for e, value in self._known.items() if e.is_Symbol or self.unknown_symbols(e)}

    def solve(self, expr: Size, value: Value) -> bool:
        """Define the one unknown symbol in `expr` so that it equals `value`, if it is linear in it."""
        unknown = self.unknown_symbols(expr)
        if len(unknown) != 1 or value.type != INT:
            return False
        rest, term = expr.as_independent(unknown[0], as_Add=True)
        factor = term / unknown[0]
        if not factor.is_Integer:
            return False
        if rest != 0:
            value = self.apply("sub", value, self.get(rest))
        self.define(unknown[0], value if factor == 1 else self.apply("floordiv", value, self.get(factor)))
        return True

    def constant(self, number: bool | int | float) -> Value:
        key = syntax.literal(number), syntax.type_of(number)
        if key not in self._constants:
            self._constants[key] = self._block.define(f"aten.constant {key[0]} : {key[1]}", key[1])
        return self._constants[key]

    def apply(self, name: str, *operands: Value, result: str | None = None) -> Value:
        result = result or operands[-1].type
        names, types = ", ".join(v.name for v in operands), ", ".join(v.type for v in operands)
        return self._block.define(f"aten.sym {name} {names} : ({types}) -> {result}", result)

    def compare(self, name: str, left: Value, right: Value) -> Value:
        return self.apply(name, *self._unify([left, right]), result=BOOL)

    def check(self, condition: Value, message: str) -> None:
        self._block.add(f"aten.check {condition}, {syntax.quote(message)}")

    def convert(self, value: Value, type: str) -> Value:
        """Widen a bool to an int, or either to a float."""
        if value.type == BOOL and type != BOOL:
            value = self.apply("select", value, self.constant(1), self.constant(0))
        if value.type == INT and type == FLOAT:
            value = self.apply("to_float", value, result=FLOAT)
        return value

    def size_list(self, sizes: Sequence[Size]) -> str:
        """Spell a list in which numbers stay literal."""
        return syntax.bracketed(size if isinstance(size, int) else self.get(size) for size in sizes)

    def get(self, expr: Size) -> Value:
        if isinstance(expr, bool | int | float):
            return self.constant(expr)
        if expr in (sympy.true, sympy.false):
            return self.constant(bool(expr))
        if expr.is_Atom and expr.is_number:
            return self.constant(int(expr) if expr.is_Integer else float(expr))
        if expr not in self._known:
            self._known[expr] = self._from_multiple(expr) or self._compute(expr)
        return self._known[expr]

    def _from_multiple(self, expr: Size) -> Value | None:
        """A function that is given a size of a*b can compute 4*a*b, though it knows neither a nor b."""
        if not (expr.is_Mul and expr.is_integer and self.unknown_symbols(expr)):
            return None
        for known, value in list(self._known.items()):
            if known.is_Mul and value.type == INT:
                numerator, denominator = sympy.fraction(expr / known)
                if denominator.is_Integer and self.knows(numerator):
                    value = self.apply("mul", value, self.get(numerator))
                    return value if denominator == 1 else self.apply("floordiv", value, self.get(denominator))
        return None

    def _recover(self, symbol: sympy.Symbol) -> Value:
        for known, value in list(self._known.items()):
            if symbol in known.free_symbols and self.solve(known, value):
                return self._known[symbol]
        raise CompileError(f"the size {symbol} cannot be computed from the model's inputs")

    def _unify(self, values: Sequence[Value]) -> list[Value]:
        widest = max((value.type for value in values), key=[BOOL, INT, FLOAT].index)
        return [self.convert(value, widest) for value in values]

    def fold(self, name: str, values: Sequence[Value]) -> Value:
        return reduce(lambda left, right: self.apply(name, left, right), self._unify(values))

    def _compute(self, expr: Size) -> Value:
        name = type(expr).__name__
        if expr.is_Symbol:
            return self._recover(expr)
        if expr in self._steps:
            step, operands = self._steps[expr]
            return self.apply(step, *(self.convert(self.get(operand), FLOAT) for operand in operands))
        if name in ("FloorDiv", "CleanDiv") and expr.args[1].free_symbols:
            # PyTorch leaves n * n // n as it is, which is a size even where n is 0.
            quotient, denominator = sympy.fraction(sympy.cancel(expr.args[0] / expr.args[1]))
            if denominator == 1 and quotient.is_integer:
                return self.get(quotient)
        if name == "Piecewise":
            result = self.get(expr.args[-1].expr)
            for branch in reversed(expr.args[:-1]):
                choices = self._unify([self.get(branch.expr), result])
                result = self.apply("select", self.get(branch.cond), *choices)
            return result
        if name == "Mul" and expr.args[0].is_Rational and expr.args[0].q != 1 and expr.is_integer:
            return self.apply("floordiv", self.get(expr * expr.args[0].q), self.get(expr.args[0].q))

        operands = [self.get(argument) for argument in expr.args]
        if name in _FOLDS:
            return self.fold(_FOLDS[name], operands)
        if name in _COMPARISONS:
            return self.compare(_COMPARISONS[name], *operands)
        if name == "Pow" and expr.exp.is_nonnegative:
            return self.fold("pow", operands)
        if name in _ON_FLOATS or name == "Pow":
            return self.apply(_ON_FLOATS.get(name, "pow"), *(self.convert(v, FLOAT) for v in operands))
        if name in _ROUNDINGS:
            rounded = operands[0]
            if rounded.type == FLOAT:
                rounded = self.apply(_ROUNDINGS[name], rounded, result=INT)
            return self.convert(rounded, FLOAT if name == "TruncToFloat" else INT)
        if name in ("Abs", "Not"):
            return self.apply(name.lower(), *operands)
        if name in ("Where", "ITE"):
            return self.apply("select", operands[0], *self._unify(operands[1:]))
        if name == "ToFloat":
            return self.convert(operands[0], FLOAT)
        if name == "Identity":
            return operands[0]
        raise CompileError(f"the symbolic expression {expr} uses {name}, which is not supported")
