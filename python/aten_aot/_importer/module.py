"""Imports exported programs as the entry points of one module."""

import contextlib
import dataclasses
import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule

from aten_aot import _signature
from aten_aot._errors import CompileError
from aten_aot._importer import loops, origins, packing, reshaping, scalars, syntax, writes
from aten_aot._importer.builder import Builder, Environment
from aten_aot._importer.graph import GraphWalker
from aten_aot._importer.inputs import Input, Inputs
from aten_aot._importer.interpreter import Interpreter, write_body
from aten_aot._importer.loader import Loader
from aten_aot._importer.namesakes import Namesakes
from aten_aot._importer.notes import Captured
from aten_aot._importer.outliner import Outliner
from aten_aot._importer.program import Program, described_inputs, graph_device, shape_env_of
from aten_aot._importer.refusals import DeclaredCalls
from aten_aot._importer.results import Results, write_back
from aten_aot._importer.storage import Storage, Tensor, tensors
from aten_aot._importer.syntax import Location
from aten_aot._importer.tracer import Tracer
from aten_aot._importer.weights import Weights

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
    programs: Mapping[str, Captured], declared: Mapping[str, str], same_model: bool | None = None
) -> ImportedModule:
    """`declared` maps overloads to the ops that cover them."""
    resolved = {name: Program.of_export(*captured) for name, captured in programs.items()}
    return _import(resolved, declared, same_model)


def import_graph(module: GraphModule, declared: Mapping[str, str]) -> ImportedModule:
    """Import a graph from AOTAutograd as the entry point "main"."""
    return _import({"main": Program.of_graph(module)}, declared, False)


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
    programs: Mapping[str, Program], declared: Mapping[str, str], same_model: bool | None
) -> ImportedModule:
    namesakes = Namesakes(programs, same_model)
    functions = [each for entry, program in programs.items() for each in _functions(entry, program)]
    calls = DeclaredCalls()

    def write(weights: Weights) -> list[str]:
        decompositions: dict[str, str] = {}
        importers = (
            _FunctionImporter(each, declared, calls, weights, namesakes, decompositions) for each in functions
        )
        return [*(importer.run() for importer in importers), *decompositions.values()]

    texts = write(weights := Weights({}))
    if wholes := weights.shared_storages():  # only an import tells which buffers are written
        texts = write(weights := Weights(wholes))
    weights.refuse_copied_state()
    namesakes.refuse_doubtful_state(weights)
    for entry, program in programs.items():
        for name, tensor in _unused_weights(program).items():
            weights.add_unused(entry, name, namesakes.resolve(tensor))
    declarations = "\n".join(f"  {item.declaration()}" for item in weights.globals)
    body = "\n\n".join(filter(None, [declarations, *texts]))
    # If a verifier refuses a call, start again with its operator undeclared (refusals.py).
    if (accepted := calls.accepted(declared)) != declared:
        return _import(programs, accepted, same_model)
    return ImportedModule(body, weights.stored())


class _Function(NamedTuple):
    name: str
    entry: str  # another name if the function is a variant
    program: Program


def _functions(entry: str, general: Program) -> Iterator[_Function]:
    settings = general.settings()
    yield _Function(entry, entry, general)
    for number, (program, own) in enumerate(general.notes.variants, 1):
        notes = dataclasses.replace(own, settings=settings, required=general.notes.required)
        variant = dataclasses.replace(Program.of_export(program, notes), signature=general.signature)
        yield _Function(f"{entry}.variant{number}", entry, variant)


def _unused_weights(program: Program) -> dict[str, torch.Tensor]:
    used = {spec.target for spec in program.inputs}
    parts: dict[str, torch.Tensor] = {}
    for name, tensor in program.weights.items():
        if name not in used and isinstance(tensor, torch.Tensor):
            parts |= packing.parts_of(name, tensor)
    return parts


class _FunctionImporter:
    def __init__(
        self,
        function: _Function,
        declared: Mapping[str, str],
        calls: DeclaredCalls,
        weights: Weights,
        namesakes: Namesakes,
        decompositions: dict[str, str],
    ) -> None:
        self._name, self._entry, self._program = function
        program = function.program
        self._settings = program.settings()
        tracer = Tracer(declared, shape_env_of(program.module))
        tracer.default_dtype = self._settings.default_dtype
        self._ids = origins.node_ids(self._name, program.module)
        device, steps = graph_device(program.module), scalars.float_steps(program.module)
        environment = Environment(declared, device, tracer.hints, program.ranges, self._ids, steps, calls)
        self._builder = Builder(environment)
        outliner = Outliner(environment, tracer, decompositions, write_body, loops.DECOMPOSITIONS)
        self._interpreter = Interpreter(self._builder, tracer, outliner)
        self._reader = self._interpreter.reader
        self._loader = Loader(self._entry, program, self._interpreter, weights, namesakes)

    def run(self) -> str:
        program, block = self._program, self._builder.block
        signature, specs = program.signature, program.inputs
        examples = described_inputs(program.module, specs)
        paths = signature.input_paths()
        user_inputs = list(map(Input, _signature.names(paths), paths, examples))
        inputs = Inputs(self._reader, user_inputs, program.guards, program.notes)

        remaining = iter(inputs.values)
        arguments = [
            next(remaining) if s.kind == InputKind.USER_INPUT else self._loader.load(s) for s in specs
        ]
        self._interpreter.autocast = self._settings.autocast
        outputs = GraphWalker(self._interpreter, self._loader.literal, inputs.unchecked).run(
            program.module, arguments
        )
        self._interpreter.autocast = ()
        block.location = Location()

        user_outputs = self._apply_mutations(arguments, outputs)
        reshaping.keep_changes(self._reader, tensors(user_outputs))
        results = Results(self._interpreter, user_outputs)
        write_back(
            self._reader, [t.storage for t in tensors(inputs.values)] + [*self._loader.globals.values()]
        )
        block.add_return(results.values)
        inputs.finish(checks_offsets=program.records_examples)
        self._loader.finish(results.copied)

        names = _signature.names(signature.result_paths())
        returned = (
            f"{v.type} {{aten.name = {syntax.quote(n)}}}" for v, n in zip(results.values, names, strict=True)
        )
        attributes = f"aten.python_signature = {syntax.quote(signature.to_json())}"
        if self._name != self._entry:
            attributes += f", aten.variant_of = {syntax.quote(self._entry)}"
        function = block.render(
            f"func.func {syntax.symbol(self._name)}({', '.join(inputs.declarations)})\n"
            f"      -> ({', '.join(returned)})\n"
            f"      attributes {{{attributes}}}"
        )
        return f"{function} loc(fused<{syntax.quote(origins.describe_graph(program, self._ids))}>[unknown])"

    def _apply_mutations(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
        """A program that is already functional returns what it writes. Return its other outputs."""
        inputs = list(zip(self._program.inputs, arguments, strict=True))
        by_placeholder = {spec.arg.name: value for spec, value in inputs}
        by_target = {spec.target: value for spec, value in inputs}
        results, pending = [], []
        for spec, output in zip(self._program.outputs, outputs, strict=True):
            if spec.kind == OutputKind.USER_INPUT_MUTATION:
                pending.append((by_placeholder[str(spec.target)], output))
            elif spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION):
                pending.append((by_target[spec.target], output))
            elif spec.kind == OutputKind.USER_OUTPUT:
                results.append(output)
            elif spec.kind != OutputKind.TOKEN:
                raise CompileError(f"a program with an output of kind {spec.kind.name} is not supported")
        # All outputs were computed from the old contents, so they are read before any is written.
        contents = [Storage(content.meta, self._reader.read(content)).root for _, content in pending]
        for (target, _), content in zip(pending, contents, strict=True):
            writes.write(self._reader, target, content)
        # A buffer's new content may be a result in its own right, which later calls must not change.
        written = {content: target for target, content in pending if target.storage.is_input}
        return [written.get(result, result) if isinstance(result, Tensor) else result for result in results]
