"""Loads the weights and constants of one entry point, with the sharing that they have in eager."""

import dataclasses
import functools
from collections.abc import Container
from typing import Any

import torch
from torch.export.graph_signature import InputKind, InputSpec

from aten_aot._errors import CompileError
from aten_aot._importer import overlaps, packing, ranges, syntax, writes
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import Meta, dim_order, meta_of
from aten_aot._importer.namesakes import Namesakes
from aten_aot._importer.program import Program
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Storage, Tensor
from aten_aot._importer.weights import Global, Role, Weights, has_data, identity, role_of
from aten_aot._torch.fakes import is_fake

aten = torch.ops.aten


def _read(reader: Reader, item: Global, meta: Meta) -> Storage:
    type, builder = syntax.type_of(meta), reader.builder
    value = owner = builder.block.define(f"aten.load {syntax.symbol(item.symbol)} : {type}", type)
    if dim_order(meta, {}):
        value = builder.with_layout(value, meta)
    return Storage(meta, value, owner)


class Loader:
    def __init__(
        self, entry: str, program: Program, interpreter: Interpreter, weights: Weights, namesakes: Namesakes
    ) -> None:
        self._entry, self._program, self._interpreter = entry, program, interpreter
        self._reader = interpreter.reader
        self._weights, self._namesakes = weights, namesakes
        self.globals: dict[Global, Storage] = {}
        self._assembled: list[tuple[Global, Storage, int]] = []
        # What a state dict holds, by the address of its storage.
        self._swappable: dict[int, list[tuple[str, torch.Tensor, Role]]] = {}
        roles = {str(spec.target): role_of(spec) for spec in program.inputs}
        for name, tensor in program.weights.items():
            role = roles.get(name, Role.BUFFER)  # a strict export leaves unused weights out of its graph
            if role >= Role.BUFFER and has_data(tensor) and packing.is_plain(tensor):
                tensor = namesakes.resolve(tensor)
                self._swappable.setdefault(overlaps.memory_of(tensor), []).append((name, tensor, role))

    def load(self, spec: InputSpec) -> Tensor | None:
        if spec.kind == InputKind.TOKEN:
            return None
        name = str(spec.target)
        tensor = self._program.weights[name]
        if isinstance(tensor, torch.Generator):
            tensor = self._weights.generator_state(name, tensor)
        if tensor is None:
            return None
        load_plain = functools.partial(self._load_plain, role=role_of(spec))
        return packing.load(self._reader, name, self._namesakes.resolve(tensor), load_plain)

    def literal(self, reader: Reader, tensor: torch.Tensor) -> Tensor:
        """Load a tensor that a graph holds itself, into the function that `reader` belongs to."""
        if is_fake(tensor):
            raise CompileError(
                "export has lost track of a tensor in a body, as it does of .data. Use .detach()"
            )

        def load_plain(name: str, part: Any) -> Tensor:
            storage = _read(reader, self._weights.add(self._entry, name, part, Role.LITERAL), meta_of(part))
            storage.unwritable = "it is a constant of the graph"
            return storage.root

        return packing.load(reader, f"literal_{len(self._weights.globals)}", tensor, load_plain)

    def finish(self, copied: Container[Storage]) -> None:
        """Take note of what the function has written, of what it returns a copy of, and of ranges."""
        program = self._program
        inputs = zip(program.module.graph.find_nodes(op="placeholder"), program.inputs, strict=True)
        given = {node: program.weights.get(spec.target or "") for node, spec in inputs}
        for tensor, range in ranges.find(program.module, given):
            self._weights.limit(self._namesakes.resolve(tensor), range)
        for item, storage, version in [*((*pair, 0) for pair in self.globals.items()), *self._assembled]:
            item.mutable |= storage.version > version
            item.is_returned_as_copy |= storage in copied

    def _load_plain(self, name: str, tensor: Any, role: Role) -> Tensor:
        whole = self._weights.whole_of(tensor)
        if whole is not None and identity(whole[1]) != identity(tensor):
            return self._window(self._load_stored(*whole, max(role, Role.CONSTANT)).storage, tensor)
        if whole is None and role < Role.BUFFER and has_data(tensor) and (view := self._view(name, tensor)):
            return view
        return self._load_stored(name, tensor, role)

    def _load_stored(self, name: str, tensor: Any, role: Role) -> Tensor:
        twin = self._namesakes.doubtful.get(identity(tensor)) if has_data(tensor) else None
        if twin is not None and role == Role.LITERAL:
            name, role = f"copy of {twin}", Role.CONSTANT
        item = self._weights.add(self._entry, name, tensor, role)
        item.is_required |= twin is not None
        if item not in self.globals:
            self.globals[item] = _read(self._reader, item, meta_of(tensor))
        return self.globals[item].root

    def _view(self, name: str, constant: torch.Tensor) -> Tensor | None:
        """A constant that shares memory with weights is computed from them, so that it follows a swap."""
        members = self._swappable.get(overlaps.memory_of(constant), [])
        sources = [member for member in members if overlaps.overlap(member[1], constant)]
        if not sources or any(identity(tensor) == identity(constant) for _, tensor, _ in sources):
            return None
        if cover := next((source for source in sources if overlaps.covers(source[1], constant)), None):
            return self._window(self._load_stored(*cover).storage, constant)
        parts = [(name, constant, Role.CONSTANT), *sources]
        span, unit = overlaps.span_of([tensor for _, tensor, _ in parts]), constant.itemsize
        run = Meta(constant.dtype, constant.device, (len(span) // unit,), (1,), span.start // unit)
        memory = self._reader.apply(aten.zeros.default, {"size": [*run.sizes]}, run).storage
        for part in parts:
            writes.write(self._reader, self._window(memory, part[1]), self._load_stored(*part))
        self._assembled.append((self._weights.add(self._entry, *parts[0]), memory, memory.version))
        return self._window(memory, constant)

    def _window(self, storage: Storage, tensor: torch.Tensor) -> Tensor:
        meta = meta_of(tensor)
        window = self._reader.window(storage, dataclasses.replace(meta, is_conj=False, is_neg=False))
        for is_marked, op in ((meta.is_conj, aten._conj.default), (meta.is_neg, aten._neg_view.default)):
            window = self._interpreter.call(op, {"self": window}) if is_marked else window
        return window
