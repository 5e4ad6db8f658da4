"""The statements of one function, as text."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aten_aot._importer.syntax import Location, Value

_USE = re.compile(r"%\w+")


@dataclass
class Statement:
    results: list[Value]
    text: str
    location: Location
    # Bookkeeping, such as size arithmetic, is left out unless something uses it.
    removable: bool


class Block:
    def __init__(self) -> None:
        self.parameters: list[Value] = []
        self.statements: list[Statement] = []
        self.location = Location()  # given to each new statement
        self._value_count = 0

    def add_parameter(self, type: str) -> Value:
        self.parameters.append(Value(f"%arg{len(self.parameters)}", type))
        return self.parameters[-1]

    def add(self, text: str, types: Sequence[str] = (), *, removable: bool = False) -> Statement:
        results = [Value(f"%{self._value_count + i}", type) for i, type in enumerate(types)]
        self._value_count += len(results)
        self.statements.append(Statement(results, text, self.location, removable))
        return self.statements[-1]

    def define(self, text: str, type: str, *, removable: bool = True) -> Value:
        """Add a statement with one result."""
        return self.add(text, [type], removable=removable).results[0]

    @contextlib.contextmanager
    def on_behalf_of(self, value: Value) -> Iterator[None]:
        """Give new statements the location of the one that defines this value."""
        before = self.location
        self.location = next((s.location for s in reversed(self.statements) if value in s.results), before)
        try:
            yield
        finally:
            self.location = before

    def add_return(self, values: Sequence[Value]) -> None:
        names, types = ", ".join(v.name for v in values), ", ".join(v.type for v in values)
        self.add(f"return {names} : {types}" if values else "return")

    def render(self, header: str) -> str:
        used: set[str] = set()
        lines = ["  }"]
        for statement in reversed(self.statements):
            names = [result.name for result in statement.results]
            if statement.removable and used.isdisjoint(names):
                continue
            used.update(_USE.findall(statement.text))
            assignment = f"{', '.join(names)} = " if names else ""
            location = "" if statement.removable else statement.location.spelled()
            lines.append(f"    {assignment}{statement.text}{location}")
        lines.append(f"  {header} {{")
        return "\n".join(reversed(lines))
