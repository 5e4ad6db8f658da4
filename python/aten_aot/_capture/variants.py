"""Traces a model again for the sizes of 0 and 1 that break the assumptions of its first trace."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import sympy
from torch.export import Dim, ExportedProgram, ShapesCollection

from aten_aot._capture.operators import OperatorTrials
from aten_aot._capture.small_sizes import Fixed, SmallSizes, symbols_of, user_inputs
from aten_aot._importer.meta import Hints, Meta, Scalar, estimate, sample, simplest
from aten_aot._importer.notes import Assumption, Captured
from aten_aot._signature import Signature
from aten_aot._torch import export
from aten_aot._torch.fakes import quietly
from aten_aot._torch.shapes import bounds
from aten_aot._torch.trees import tree_leaves

# Each costs a compile. Sizes that are left over are refused.
MAX_VARIANTS = 12

# Exports the model for these args, kwargs and dynamic shapes.
Trace: TypeAlias = Callable[[Any, Any, Any], Captured]


def holds_at(assumptions: Sequence[Assumption], values: Hints) -> bool:
    try:
        return all(assumption.holds(values) for assumption in assumptions)
    except ZeroDivisionError:  # as in the model's own arithmetic
        return True


def examples_at(program: ExportedProgram, fixed: Fixed) -> tuple[Any, Any, Any]:
    """Return args, kwargs and dynamic shapes like the program's, with some of its sizes fixed."""
    values, shapes = {**SmallSizes(program).hints, **fixed}, ShapesCollection()

    def dynamism(size: Any) -> Any:
        if isinstance(size, int) or size.free_symbols <= fixed.keys():
            return None
        low, high = bounds(program.range_constraints, size)
        return Dim.AUTO(min=low, max=high)

    def example(described: Any, given: Any) -> Any:
        if isinstance(described, Scalar):
            number = estimate(described.expr, values)
            hint = dynamism(described.expr)
            return number if hint is None else export.dynamic_integer(number, hint, shapes)
        if not isinstance(described, Meta):
            return described
        if given is not None and not described.dynamic_sizes:
            return given
        tensor = sample(described, values).requires_grad_(getattr(given, "requires_grad", False))
        shapes[tensor] = {dim: dynamism(size) or Dim.STATIC for dim, size in enumerate(described.sizes)}
        return tensor

    inputs = user_inputs(program)
    given = tree_leaves(program.example_inputs) if program.example_inputs else [None] * len(inputs)
    args, kwargs = program.call_spec.in_spec.unflatten(list(map(example, inputs, given)))
    return args, kwargs, shapes


def _extents(program: ExportedProgram, fixed: Fixed) -> tuple[int, ...]:
    """Return all sizes of the inputs, with -1 for those that stay dynamic."""
    sizes: list[Any] = []
    for each in user_inputs(program):
        sizes += each.sizes if isinstance(each, Meta) else [each.expr if isinstance(each, Scalar) else each]
    numbers = (simplest(size.xreplace(fixed)) if isinstance(size, sympy.Basic) else size for size in sizes)
    return tuple(number if isinstance(number, int) else -1 for number in numbers)


def _doubtful_sizes(captured: Captured, has_python: bool) -> Iterator[Fixed]:
    """Add the assumptions of the operators to the notes, and yield the sizes that are worth a trace."""
    program, notes = captured
    sizes, of_python = SmallSizes(program), list(notes.assumptions)
    if not program.range_constraints:
        return
    trials = OperatorTrials(program, sizes, has_python)
    notes.assumptions += trials.assumptions
    given = {symbol for each in user_inputs(program) for symbol in symbols_of(each)}
    for assumption in (each for each in notes.assumptions if each.symbols <= given):
        for fixed in sizes.failing(assumption.symbols, lambda values: holds_at([assumption], values)):  # noqa: B023
            is_refused = any(refused.items() <= fixed.items() for refused in trials.refused if refused)
            if not (is_refused and holds_at(of_python, {**sizes.hints, **fixed})):
                yield fixed


def add_variants(general: Captured, trace: Trace, *, has_python: bool) -> None:
    """A variant has assumptions of its own about the sizes that are still dynamic, and so may need others."""
    results = Signature.of(general.program).results
    pending: list[tuple[int, int, tuple[int, ...], ExportedProgram, Fixed]] = []
    seen: set[tuple[int, ...]] = set()
    found: list[tuple[int, Captured]] = []

    def explore(captured: Captured) -> None:
        for fixed in _doubtful_sizes(captured, has_python):
            if (extents := _extents(captured.program, fixed)) not in seen:
                seen.add(extents)
                heapq.heappush(
                    pending, (extents.count(0), -extents.count(-1), extents, captured.program, fixed)
                )

    explore(general)
    while pending and len(found) < MAX_VARIANTS:
        _, _, extents, parent, fixed = heapq.heappop(pending)
        try:
            with quietly():
                variant = trace(*examples_at(parent, fixed))
        except Exception:  # the model refuses these sizes, as a rule, and so will the check of the assumption
            continue
        if Signature.of(variant.program).results == results:
            found.append((extents.count(-1), variant))
            general.notes.orders |= variant.notes.orders
            explore(variant)
    general.notes.variants = [variant for _, variant in sorted(found, key=lambda pair: pair[0])]
