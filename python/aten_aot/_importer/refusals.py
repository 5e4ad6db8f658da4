"""Finds the declared ops whose verifiers refuse a call that the model makes.

A verifier describes the calls that we can lower, and eager may take more. The importer then writes that
operator as an aten.call. The compiler declares each call that fits, and leaves the others to eager.
"""

from collections.abc import Mapping, Sequence

from aten_aot import _compiler
from aten_aot._importer.syntax import Value


class DeclaredCalls:
    """The calls of declared ops in a module. Those that differ only in their operands' names count once."""

    def __init__(self) -> None:
        self._ops_by_function: dict[str, str] = {}
        self._seen: set[str] = set()

    def is_first_like(self, statement: str, operands: Sequence[Value]) -> bool:
        """Layers repeat their calls, and only the first of each is worth adding."""
        for operand in operands:
            statement = statement.replace(operand.name, "%", 1)
        is_first = statement not in self._seen
        self._seen.add(statement)
        return is_first

    def add(self, op: str, statement: str, parameters: Sequence[Value]) -> None:
        """Take a call whose operands are these parameters."""
        listed = ", ".join(f"{each.name}: {each.type}" for each in parameters)
        self._ops_by_function[f"func.func @f({listed}) {{ {statement} return }}"] = op

    def accepted(self, declared: Mapping[str, str]) -> Mapping[str, str]:
        """Return the overloads of those declared ops that take all of their calls."""
        ops = list(self._ops_by_function.values())
        refused = {ops[index] for index in _compiler.refused_modules(list(self._ops_by_function))}
        return {overload: op for overload, op in declared.items() if op not in refused}
