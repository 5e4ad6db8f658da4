"""The sizes below 2, which export assumes that no dynamic size has."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import sympy
from torch.export import ExportedProgram

from aten_aot._importer.meta import Hints, Meta, Scalar
from aten_aot._importer.notes import Assumption, Relation
from aten_aot._importer.program import described_inputs, shape_env_of
from aten_aot._torch import shapes

Fixed: TypeAlias = dict[Any, sympy.Integer]  # some symbols, each with 0 or 1

_MAX_TRIALS = 80  # all ways to fix up to four symbols


def user_inputs(program: ExportedProgram) -> list[Any]:
    return described_inputs(program.graph_module, program.graph_signature.input_specs)


def symbols_of(described: Any) -> set[Any]:
    if isinstance(described, Meta):
        return {symbol for size in described.dynamic_sizes for symbol in size.free_symbols}
    return described.expr.free_symbols if isinstance(described, Scalar) else set()


def excluding(fixed: Fixed, place: str) -> Assumption:
    return Assumption(tuple((Relation("ne", symbol, int(size)),) for symbol, size in fixed.items()), place)


class SmallSizes:
    def __init__(self, program: ExportedProgram) -> None:
        env = shape_env_of(program.graph_module)
        self.hints: Hints = dict(shapes.hints_of(env))
        self._ranges = shapes.ranges_of(env)

    def trials(self, symbols: Iterable[Any]) -> Iterator[Fixed]:
        """Yield the ways to make some of the symbols small, the fewest first."""
        choices = {s: sizes for s in sorted(symbols, key=str) if (sizes := self._small_sizes(s))}
        every = (
            dict(zip(chosen, sizes, strict=True))
            for count in range(1, len(choices) + 1)
            for chosen in itertools.combinations(choices, count)
            for sizes in itertools.product(*(choices[symbol] for symbol in chosen))
        )
        return itertools.islice(every, max(_MAX_TRIALS, 2 * len(choices)))

    def failing(self, symbols: Iterable[Any], holds: Callable[[Hints], bool]) -> list[Fixed]:
        """Return the least sets of small sizes at which something no longer holds."""
        found: list[Fixed] = []
        for fixed in self.trials(symbols):
            is_covered = any(least.items() <= fixed.items() for least in found)
            if not is_covered and not holds({**self.hints, **fixed}):
                found.append(fixed)
        return found

    def _small_sizes(self, symbol: Any) -> list[sympy.Integer]:
        if not symbol.is_integer or symbol not in self._ranges:
            return []
        low = shapes.bounds(self._ranges, symbol)[0] or 0
        # An input's range that begins at 2 may only be export's assumption, and its programs accept less.
        return [sympy.Integer(size) for size in (1, 0) if low <= (2 if symbol in self.hints else size)]
