"""What a trace relied on and its program does not say. The capture finds it, and the import enforces it."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch.export import ExportedProgram

from aten_aot._importer.meta import Size
from aten_aot._importer.tracer import Settings
from aten_aot._signature import Path

_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


class Relation(NamedTuple):
    """A comparison of sizes. sympy's own would decide it at once, since it takes sizes for positive."""

    name: str
    left: Size
    right: Size

    @property
    def symbols(self) -> set[Any]:
        return {symbol for side in (self.left, self.right) for symbol in getattr(side, "free_symbols", ())}

    def holds(self, values: Mapping[Any, Any]) -> bool:
        sides = (s.xreplace(values) if hasattr(s, "xreplace") else s for s in (self.left, self.right))
        return bool(getattr(operator, self.name)(*sides))

    def negated(self) -> "Relation":
        return self._replace(name=_OPPOSITES[self.name])


@dataclass(frozen=True)
class Assumption:
    """It holds if all relations of any one case do."""

    cases: tuple[tuple[Relation, ...], ...]
    place: str  # the code that relies on it
    # Why no variant serves some of the sizes that break it.
    failures: list[str] = field(default_factory=list, compare=False)

    @property
    def symbols(self) -> set[Any]:
        return {symbol for case in self.cases for relation in case for symbol in relation.symbols}

    def holds(self, values: Mapping[Any, Any]) -> bool:
        return any(all(relation.holds(values) for relation in case) for case in self.cases)


@dataclass
class Notes:
    assumptions: list[Assumption] = field(default_factory=list)
    # Traces of the same model for sizes that break an assumption, the most specific first.
    variants: list["Captured"] = field(default_factory=list)
    settings: Settings | None = None  # if it is known what was in force during export
    # The positions, among the flat inputs, of those whose layout the model has asked for.
    exact_strides: set[int] = field(default_factory=set)
    exact_offsets: set[int] = field(default_factory=set)
    # The baked-in arguments that mean another value when they are left out.
    required: set[str] = field(default_factory=set)
    orders: dict[Path, list[Any]] = field(default_factory=dict)  # as in Signature
    distinct: set[tuple[int, ...]] = field(default_factory=set)  # likewise
    absent: set[tuple[int, str]] = field(default_factory=set)  # likewise
    extra_state: dict[str, str] = field(default_factory=dict)  # likewise


class Captured(NamedTuple):
    program: ExportedProgram
    notes: Notes
