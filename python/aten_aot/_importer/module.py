"""Imports exported programs as the entry points of one module."""

import contextlib
import functools
import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind
from torch.fx import GraphModule

from aten_aot import _signature
from aten_aot._errors import CompileError
from aten_aot._importer import origins, packing, refusals, syntax, windows
from aten_aot._importer.builder import Builder, Environment
from aten_aot._importer.graph import GraphWalker
from aten_aot._importer.inputs import Input, Inputs
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import describe, dim_order, meta_of
from aten_aot._importer.outliner import Outliner
from aten_aot._importer.program import Program, graph_device
from aten_aot._importer.results import Results, write_back
from aten_aot._importer.storage import Storage, Tensor, tensors
from aten_aot._importer.syntax import Location
from aten_aot._importer.tracer import Autocast, Tracer
from aten_aot._importer.weights import Global, Role, Weights

VERSION = 2


@dataclass
class ImportedModule:
    body: str
    weights: dict[str, torch.Tensor]

    def text(self, weights_file: str, digest: str = "") -> str:
        """Return the module, which finds its weights in a file of this name beside it."""
        weights = f", aten.weights = {syntax.quote_path(weights_file)}" if self.weights else ""
        weights += f', aten.weights_digest = "{digest}"' if weights and digest else ""
        return f"module attributes {{aten.version = {VERSION}{weights}}} {{\n{self.body}\n}}\n"


def import_programs(
    programs: Mapping[str, ExportedProgram],
    declared: Mapping[str, str],
    autocast: Sequence[Autocast] = (),
) -> ImportedModule:
    """`declared` maps overloads to the ops that cover them, and `autocast` was in force during export."""
    resolved = {name: Program.of_export(program) for name, program in programs.items()}
    return _import(resolved, declared, autocast)


def import_graph(module: GraphModule, declared: Mapping[str, str]) -> ImportedModule:
    """Import a graph from AOTAutograd as the entry point "main"."""
    return _import({"main": Program.of_graph(module)}, declared, ())


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """An import keeps nearly all that it makes, so collections would only walk it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def _import(
    programs: Mapping[str, Program],
    declared: Mapping[str, str],
    autocast: Sequence[Autocast],
) -> ImportedModule:
    def functions_of(weights: Weights) -> list[str]:
        decompositions: dict[str, str] = {}
        entry_points = [
            _EntryPointImporter(name, program, declared, weights, decompositions).run(autocast)
            for name, program in programs.items()
        ]
        return [*entry_points, *decompositions.values()]

    functions = functions_of(weights := Weights({}))
    # Only an import tells which buffers are written.
    wholes, apart = weights.shared_storages(), weights.chance_matches()
    if wholes or apart:
        functions = functions_of(weights := Weights(wholes, apart))
    weights.warn_of_split_state()
    for entry, program in programs.items():
        for name, tensor in _unused_weights(program).items():
            weights.add_unused(entry, name, tensor)
    declarations = "\n".join(f"  {item.declaration()}" for item in weights.globals)
    body = "\n\n".join(filter(None, [declarations, *functions]))
    if (accepted := refusals.accepted(declared, body)) != declared:
        return _import(programs, accepted, autocast)
    return ImportedModule(body, weights.stored())


def _unused_weights(program: Program) -> dict[str, torch.Tensor]:
    used = {spec.target for spec in program.inputs}
    parts: dict[str, torch.Tensor] = {}
    for name, tensor in program.weights.items():
        if name not in used and isinstance(tensor, torch.Tensor):
            parts |= packing.parts_of(name, tensor)
    return parts


def _role_of(spec: InputSpec) -> Role:
    if spec.kind == InputKind.PARAMETER:
        return Role.PARAMETER
    if spec.kind == InputKind.BUFFER and spec.persistent:
        return Role.BUFFER
    is_literal = spec.kind == InputKind.CONSTANT_TENSOR and "lifted_tensor_" in str(spec.target)
    return Role.LITERAL if is_literal else Role.CONSTANT


class _EntryPointImporter:
    def __init__(
        self,
        name: str,
        program: Program,
        declared: Mapping[str, str],
        weights: Weights,
        decompositions: dict[str, str],
    ) -> None:
        self._name = name
        self._program = program
        self._weights = weights
        self._globals: dict[Global, Storage] = {}
        tracer = Tracer(declared, program.shape_env())
        self._ids = origins.node_ids(name, program.module)
        environment = Environment(
            declared, graph_device(program.module), tracer.hints, program.ranges, self._ids
        )
        self._builder = Builder(environment)
        self._interpreter = Interpreter(self._builder, tracer, Outliner(environment, tracer, decompositions))

    def run(self, autocast: Sequence[Autocast]) -> str:
        program, block = self._program, self._builder.block
        signature, specs = program.signature, program.inputs
        placeholders = program.module.graph.find_nodes(op="placeholder")
        examples = [
            describe(node.meta.get("val", getattr(spec.arg, "value", None)))
            for spec, node in zip(specs, placeholders, strict=True)
            if spec.kind == InputKind.USER_INPUT
        ]
        paths = signature.input_paths()
        user_inputs = list(map(Input, _signature.names(paths), paths, examples))
        inputs = Inputs(self._builder, user_inputs, program.guards)

        remaining = iter(inputs.values)
        arguments = [next(remaining) if s.kind == InputKind.USER_INPUT else self._load(s) for s in specs]
        self._interpreter.autocast = tuple(autocast)
        outputs = GraphWalker(self._interpreter).run(program.module, arguments)
        self._interpreter.autocast = ()
        block.location = Location()

        user_outputs = self._apply_mutations(arguments, outputs)
        windows.keep_changes(self._interpreter, tensors(user_outputs))
        results = Results(self._interpreter, user_outputs).values
        write_back(self._interpreter, [t.storage for t in tensors(inputs.values)] + [*self._globals.values()])
        block.add_return(results)
        inputs.finish()
        for item, storage in self._globals.items():
            item.mutable |= storage.version > 0

        names = _signature.names(signature.result_paths())
        returned = (
            f"{v.type} {{aten.name = {syntax.quote(n)}}}" for v, n in zip(results, names, strict=True)
        )
        function = block.render(
            f"func.func {syntax.symbol(self._name)}({', '.join(inputs.declarations)})\n"
            f"      -> ({', '.join(returned)})\n"
            f"      attributes {{aten.python_signature = {syntax.quote(signature.to_json())}}}"
        )
        return f"{function} loc(fused<{syntax.quote(origins.describe_graph(program, self._ids))}>[unknown])"

    def _load(self, spec: InputSpec) -> Tensor | None:
        if spec.kind == InputKind.TOKEN:
            return None
        name = str(spec.target)
        tensor = self._program.weights[name]
        if isinstance(tensor, torch.Generator):
            tensor = self._weights.generator_state(name, tensor)
        if tensor is None:
            return None
        load_plain = functools.partial(self._load_plain, role=_role_of(spec))
        return packing.load(self._interpreter, name, tensor, load_plain)

    def _load_plain(self, name: str, tensor: Any, role: Role) -> Tensor:
        whole = self._weights.whole_of(tensor)
        if whole is not None and meta_of(whole[1]) != meta_of(tensor):
            storage = self._load_plain(*whole, max(role, Role.CONSTANT)).storage
            return windows.window(self._interpreter, storage, meta_of(tensor))
        item = self._weights.add(self._name, name, tensor, role)
        if item not in self._globals:
            meta = meta_of(tensor)
            type = syntax.type_of(meta)
            value = owner = self._builder.block.define(
                f"aten.load {syntax.symbol(item.symbol)} : {type}", type
            )
            if dim_order(meta, {}):
                value = self._builder.with_layout(value, meta)
            self._globals[item] = Storage(meta, value, owner)
        return self._globals[item].root

    def _apply_mutations(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """A program that is already functional returns what it writes. Return its other outputs."""
        inputs = list(zip(self._program.inputs, arguments, strict=True))
        by_placeholder = {spec.arg.name: value for spec, value in inputs}
        by_target = {spec.target: value for spec, value in inputs}
        results, writes = [], []
        for spec, output in zip(self._program.outputs, outputs, strict=True):
            if spec.kind == OutputKind.USER_INPUT_MUTATION:
                writes.append((by_placeholder[str(spec.target)], output))
            elif spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
                writes.append((by_target[spec.target], output))
            elif spec.kind == OutputKind.USER_OUTPUT:
                results.append(output)
            elif spec.kind != OutputKind.TOKEN:
                raise CompileError(f"a program with an output of kind {spec.kind.name} is not supported")
        # All outputs were computed from the old contents, so they are read before any is written.
        contents = [Storage(content.meta, self._interpreter.read(content)).root for _, content in writes]
        for (target, _), content in zip(writes, contents, strict=True):
            self._interpreter.write(target, content)
        # A buffer's new content may be a result in its own right, which later calls must not change.
        written = {content: target for target, content in writes if target.storage.is_input}
        return [written.get(result, result) if isinstance(result, Tensor) else result for result in results]
