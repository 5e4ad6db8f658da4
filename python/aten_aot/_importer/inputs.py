"""The start of an entry point: its parameters, and the checks that export asks of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from aten_aot._errors import CompileError
from aten_aot._importer import guards, syntax
from aten_aot._importer.block import Statement
from aten_aot._importer.meta import (
    Meta,
    Scalar,
    Size,
    dense_strides,
    dim_order,
    estimate,
    is_dense,
    may_overlap,
)
from aten_aot._importer.notes import Notes
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Storage
from aten_aot._importer.syntax import Location, Value


@dataclass
class Input:
    name: str
    path: guards.Path
    example: Any  # a Meta, a Scalar, or the value that was baked in


@dataclass
class _Conformance:
    """An aten.input, with the text that it takes if the program turns out to need the example's strides."""

    storage: Storage
    statement: Statement
    exact_start: str


class Inputs:
    def __init__(
        self, reader: Reader, inputs: Sequence[Input], guard_code: Iterable[str], notes: Notes
    ) -> None:
        self._builder = builder = reader.builder
        self._host = reader.host
        self._required = notes.required
        self._scalars = builder.scalars
        self._conformances: list[_Conformance] = []
        self._names: dict[sympy.Symbol, Size] = {}  # how a message names each size

        self.declarations: list[str] = []
        parameters = [self._declare(input) for input in inputs]
        self._read_sizes(inputs, parameters)
        self.values = list(map(self._conform, inputs, parameters))
        builder.block.location = Location()
        self._check_guards(inputs, guard_code)
        self.unchecked = builder.check_assumptions(notes.assumptions)  # those about sizes from data
        for position in notes.exact_strides | notes.exact_offsets:
            storage = self.values[position].storage
            storage.layout_matters = True
            storage.offset_matters = position in notes.exact_offsets

    def finish(self, checks_offsets: bool) -> None:
        """Refuse other strides where export may have erased a .contiguous() that mattered."""
        for conformance in self._conformances:
            storage, attributes = conformance.storage, "exact"
            if storage.offset_matters and checks_offsets:
                offset = estimate(storage.meta.offset, self._builder.environment.hints)
                attributes += f", storage_offset = {offset}"
            if storage.layout_matters or storage.version:
                conformance.statement.text = (
                    f"{conformance.exact_start} {{{attributes}}} : {storage.value.type}"
                )

    def _declare(self, input: Input) -> Value:
        attributes = f"aten.name = {syntax.quote(input.name)}"
        if self._host.keeps(input.example):
            parameter = self._builder.block.add_parameter(syntax.OPAQUE)
        elif isinstance(input.example, Meta | Scalar):
            parameter = self._builder.block.add_parameter(syntax.type_of(input.example))
        else:
            parameter = self._builder.block.add_parameter(syntax.OPAQUE)
            try:
                attributes += f", aten.equals = {syntax.attribute(input.example)}"
            except CompileError as error:
                raise CompileError(f"input '{input.name}': {error}") from None
            if input.name in self._required:
                attributes += ", aten.required"
        self.declarations.append(f"{parameter}: {parameter.type} {{{attributes}}}")
        return parameter

    def _bounds(self, size: Size) -> tuple[int | None, int | None]:
        low, high = self._builder.environment.bounds(size)
        # Export assumes that a size is at least 2, but its programs accept 0 and 1 all the same.
        return low if low is not None and low > 2 else None, high

    def _read_sizes(self, inputs: Sequence[Input], parameters: Sequence[Value]) -> None:
        """Define each symbol from the first input that has it, and then check the relations among inputs."""
        related: list[tuple[str, Size, Value]] = []
        # Tensors come first, since the compiler knows that their sizes are not negative.
        pairs = zip(inputs, parameters, strict=True)
        for input, parameter in sorted(pairs, key=lambda pair: isinstance(pair[0].example, Scalar)):
            found = []
            if isinstance(input.example, Scalar):
                self._builder.check_bounds(parameter, input.name, *self._bounds(input.example.expr))
                found.append((input.name, input.example.expr, parameter))
            elif isinstance(input.example, Meta):
                for dim, size in enumerate(input.example.sizes):
                    if not isinstance(size, int):
                        value = self._builder.read_size(parameter, dim, size, *self._bounds(size))
                        found.append((f"{input.name}.size({dim})", size, value))
            for name, size, value in found:
                if size.is_Symbol and not self._scalars.knows(size):
                    self._scalars.define(size, value)
                    self._names[size] = sympy.Symbol(name)
                else:
                    related.append((name, size, value))

        for name, size, value in sorted(related, key=lambda relation: len(relation[1].free_symbols)):
            unknown = self._scalars.unknown_symbols(size)
            if unknown and not self._scalars.solve(size, value):
                self._scalars.define(size, value)
                continue
            if unknown:
                form = size.xreplace(self._names | {unknown[0]: sympy.Symbol("n")})
                message = f"{name} must equal {form} for an integer n"
                rest, term = size.as_independent(unknown[0], as_Add=True)
                self._names[unknown[0]] = (
                    (sympy.Symbol(name) - rest.xreplace(self._names)) * unknown[0] / term
                )
            else:
                message = f"{name} must equal {size.xreplace(self._names)}"
            self._scalars.check(self._scalars.compare("eq", value, self._scalars.get(size)), message)

    def _conform(self, input: Input, parameter: Value) -> Any:
        meta = input.example
        if not isinstance(meta, Meta):
            return meta
        if parameter.type == syntax.OPAQUE:
            value = self._host.receive(parameter, meta) if self._host.keeps(meta) else parameter
            return Storage(meta, value, owner=parameter, is_input=True).root

        hints = self._builder.environment.hints
        unknown = {s for size in (*meta.strides, meta.offset) for s in self._scalars.unknown_symbols(size)}
        unknown -= {symbol for size in meta.dynamic_sizes for symbol in size.free_symbols}
        for symbol in sorted(unknown, key=str):
            self._scalars.define(symbol, self._scalars.constant(int(hints[symbol])))
        dense = dense_strides(meta.sizes, dim_order(meta, hints))
        exact = dense if is_dense(meta, hints) else meta.strides
        # A stride that is a symbol, or that leaves gaps between dynamic sizes, need not fit other sizes.
        loose = dense if may_overlap(meta, hints) or unknown or meta.dynamic_sizes else exact

        start = f"aten.input {parameter} sizes {self._scalars.size_list(meta.sizes)} strides "
        loose_text = f"{start}{self._scalars.size_list(loose)} : {parameter.type}"
        exact_start = f"{start}{self._scalars.size_list(exact)}"
        statement = self._builder.block.add(loose_text, [parameter.type])
        value = statement.results[0]
        storage = Storage(meta, value, owner=value, is_input=True)
        self._conformances.append(_Conformance(storage, statement, exact_start))
        return storage.root

    def _check_guards(self, inputs: Sequence[Input], guard_code: Iterable[str]) -> None:
        by_path = {input.path: (input.name, input.example) for input in inputs}
        by_path |= {("flat_args", i): (input.name, input.example) for i, input in enumerate(inputs)}
        checked = {sympy.true}
        for code in guard_code:
            guard = guards.parse(code, by_path)
            if guard is not None and guard.condition not in checked:
                checked.add(guard.condition)
                self._scalars.check(
                    self._scalars.get(guard.condition), f"the inputs must satisfy {guard.text}"
                )
