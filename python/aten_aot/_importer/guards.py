"""Reads the conditions on inputs that export keeps as Python source. They are parsed, never evaluated."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy

from aten_aot._errors import CompileError
from aten_aot._importer.meta import Meta, Scalar
from aten_aot._torch import arithmetic

Path = tuple[Any, ...]  # an argument's name, then the keys and indices that lead to one input


@dataclass
class Guard:
    condition: Any
    text: str  # in terms of the inputs' names


def _path(node: ast.expr) -> Path | None:
    """Read L['x'][0].field."""
    if isinstance(node, ast.Name):
        return () if node.id == "L" else None
    if isinstance(node, ast.Attribute):
        key = node.attr
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        key = node.slice.value  # type: ignore[assignment]
    else:
        return None
    parent = _path(node.value)
    return None if parent is None else (*parent, key)


class _Reader(ast.NodeTransformer):
    """Replaces each mention of an input by a name, and computes with what the names stand for."""

    def __init__(self, inputs: Mapping[Path, tuple[str, Any]]) -> None:
        self._inputs = inputs
        self._values: dict[str, Any] = {}

    def _find(self, node: ast.expr) -> tuple[str, Any] | None:
        path = _path(node)
        if not path:
            return None
        spellings = [path]
        if len(path) > 1:  # export names rest[0] of *rest "rest_0", and options["k"] of **options "k"
            spellings += [(f"{path[0]}_{path[1]}", *path[2:]), path[1:]]
        return next((self._inputs[spelling] for spelling in spellings if spelling in self._inputs), None)

    def visit(self, node: Any) -> Any:
        found = None
        match node:
            case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int(dim))):
                if (found := self._find(tensor)) and isinstance(found[1], Meta):
                    found = f"{found[0]}.size({dim})", found[1].sizes[dim]
            case ast.Subscript() | ast.Attribute():
                if (found := self._find(node)) and isinstance(found[1], Scalar):
                    found = found[0], found[1].expr
        if found is None:
            return self.generic_visit(node)
        self._values[found[0]] = found[1]
        return ast.Name(found[0])

    def compute(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return sympy.sympify(self._values[name], strict=True)
            case ast.Constant(bool() | int() | float() as number):
                return sympy.sympify(number, strict=True)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return arithmetic.OPERATORS[type(op)](self.compute(left), self.compute(right))
            case ast.UnaryOp(unary, operand):
                return arithmetic.OPERATORS[type(unary)](self.compute(operand))
            case ast.BoolOp(connective, operands):
                return arithmetic.OPERATORS[type(connective)](*map(self.compute, operands))
            case ast.IfExp(test, chosen, otherwise):
                return sympy.Piecewise(
                    (self.compute(chosen), self.compute(test)), (self.compute(otherwise), True)
                )
            case ast.Call(function, operands, []):
                return arithmetic.FUNCTIONS[ast.unparse(function)](*map(self.compute, operands))
        raise ValueError(ast.unparse(node))


def parse(code: str, inputs: Mapping[Path, tuple[str, Any]]) -> Guard | None:
    """Read one guard. `inputs` gives each input's name and description.

    A guard on strides gives None, since the runtime brings each input into the example's layout.
    """
    try:
        tree = ast.parse(code, mode="eval").body
        attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        if attributes & arithmetic.LAYOUT_ATTRIBUTES:
            return None
        reader = _Reader(inputs)
        tree = reader.visit(tree)
        return Guard(reader.compute(tree), ast.unparse(tree))
    except (SyntaxError, LookupError, TypeError, ValueError) as error:
        raise CompileError(f"export's condition on the inputs is not supported: {code}") from error
