"""Traces a model again for the sizes of 0 and 1 that break the assumptions of its first trace."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import sympy
from torch.export import Dim, ExportedProgram, ShapesCollection

from aten_aot._capture.operators import OperatorTrials
from aten_aot._capture.small_sizes import Fixed, SmallSizes, symbols_of, user_inputs
from aten_aot._importer.meta import Hints, Meta, Scalar, estimate, sample, simplest
from aten_aot._importer.notes import Assumption, Captured
from aten_aot._importer.origins import short_path
from aten_aot._signature import Signature, names
from aten_aot._torch import export
from aten_aot._torch.fakes import quietly
from aten_aot._torch.shapes import bounds
from aten_aot._torch.trees import tree_leaves

# Each costs a compile. Sizes that are left over are refused.
MAX_VARIANTS = 12
_MAX_FAILURES = 4  # in the message of one check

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


def _sizes(program: ExportedProgram) -> Iterator[tuple[str, Any]]:
    """Yield all sizes and numbers among the inputs, with their names."""
    for name, each in zip(names(Signature.of(program).input_paths()), user_inputs(program), strict=True):
        if isinstance(each, Meta):
            yield from ((f"{name}.size({dim})", size) for dim, size in enumerate(each.sizes))
        else:
            yield name, each.expr if isinstance(each, Scalar) else each


def _extents(program: ExportedProgram, fixed: Fixed) -> tuple[int, ...]:
    """Return all sizes of the inputs, with -1 for those that stay dynamic."""
    numbers = (simplest(s.xreplace(fixed)) if isinstance(s, sympy.Basic) else s for _, s in _sizes(program))
    return tuple(number if isinstance(number, int) else -1 for number in numbers)


def _spell(general: ExportedProgram, extents: tuple[int, ...]) -> str:
    pairs = zip(_sizes(general), extents, strict=True)
    return " and ".join(
        f"{name} == {n}" for (name, size), n in pairs if isinstance(size, sympy.Basic) and n >= 0
    )


def _doubtful_sizes(captured: Captured, has_python: bool) -> Iterator[tuple[Fixed, Assumption]]:
    """Add the operators' assumptions to the notes. Yield the sizes worth a trace, with what they break."""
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
                yield fixed, assumption


def _summary(error: Exception) -> str:
    """It goes into the artifact, which names no folder of the machine, and no address."""
    text = re.sub(r" at 0x\w+", "", str(error).strip().partition("\n")[0])
    text = re.sub(r"""(?<![^\s"'(])/(?:[^/:"']+/)+[^\s/:"']+""", lambda path: short_path(path[0]), text)
    return f"{type(error).__name__}: {text}".removesuffix(": ").removesuffix(".")


def add_variants(general: Captured, trace: Trace, *, has_python: bool) -> None:
    """A variant has assumptions of its own about the sizes that are still dynamic, and so may need others."""
    results = Signature.of(general.program).results
    pending: list[tuple[int, int, tuple[int, ...], ExportedProgram, Fixed]] = []
    broken: dict[tuple[int, ...], list[Assumption]] = {}  # by the extents that a trace is wanted for
    found: list[tuple[int, Captured]] = []
    failures: dict[tuple[int, ...], str] = {}

    def explore(captured: Captured, inherited: Sequence[Assumption]) -> None:
        for fixed, assumption in _doubtful_sizes(captured, has_python):
            if (extents := _extents(captured.program, fixed)) not in broken:
                # Traces with the fewest empty sizes come first, and of those the most dynamic.
                priority = extents.count(0), -extents.count(-1)
                heapq.heappush(pending, (*priority, extents, captured.program, fixed))
            broken.setdefault(extents, []).extend([assumption, *inherited])

    explore(general, ())
    while pending:
        _, _, extents, parent, fixed = heapq.heappop(pending)
        if len(found) == MAX_VARIANTS:
            failures[extents] = f"would exceed the limit of {MAX_VARIANTS} variants"
            continue
        try:
            with quietly():
                variant = trace(*examples_at(parent, fixed))
        except Exception as error:  # as a rule, the model itself refuses these sizes
            failures[extents] = f"failed with {_summary(error)}"
            continue
        if Signature.of(variant.program).results != results:
            failures[extents] = "returned results of another structure"
            continue
        found.append((extents.count(-1), variant))
        general.notes.orders |= variant.notes.orders
        general.notes.distinct |= variant.notes.distinct
        general.notes.absent |= variant.notes.absent
        explore(variant, broken[extents])
    general.notes.variants = [variant for _, variant in sorted(found, key=lambda pair: pair[0])]
    for extents, failure in failures.items():
        reason = f"A trace for {_spell(general.program, extents)} {failure}"
        for assumption in broken[extents]:
            if reason not in assumption.failures and len(assumption.failures) < _MAX_FAILURES:
                assumption.failures.append(reason)
