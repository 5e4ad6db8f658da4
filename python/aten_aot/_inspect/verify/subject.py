"""The model under test, and the inputs that both sides get."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind

from aten_aot import _capture, _compiler, _files, _importer, _locks, _signature
from aten_aot._importer import origins
from aten_aot._importer.program import Program
from aten_aot._inspect.verify.storage import Place
from aten_aot._scratch import Scratch

Kind = Literal["result", "input", "buffer"]

_SEED = 0


class Outcome(dict[tuple[Kind, str], Any]):
    """What a call returned and what it wrote, and where its results lie."""

    def __init__(self, results: Mapping[str, Any], places: Mapping[str, Place]) -> None:
        super().__init__({("result", name): value for name, value in results.items()})
        self.places = places


@contextlib.contextmanager
def same_conditions() -> Iterator[None]:
    """Every run draws the same random numbers, and leaves the caller's generators as they were."""
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices), torch.inference_mode(False), torch.no_grad():
        torch.default_generator.manual_seed(_SEED)
        for device in devices:
            torch.cuda.default_generators[device].manual_seed(_SEED)
        yield


class Subject:
    def __init__(
        self,
        programs: Mapping[str, ExportedProgram],
        entry: str,
        scratch: Scratch,
    ) -> None:
        """`scratch` is for temporary files."""
        self.entry = entry
        self.scratch = scratch
        self.exported = programs[entry]
        with _locks.one_trace_at_a_time():
            self._programs = {name: _capture.capture_program(program) for name, program in programs.items()}
            self.program = Program.of_export(*self._programs[entry])
            self.autocast = self.program.settings().autocast
        self.device = _importer.example_device(self.exported)
        self.ids = origins.node_ids(entry, self.program.module)
        self.input_names = _signature.names(self.program.signature.input_paths())
        self.result_names = _signature.names(self.program.signature.result_paths())
        self.inputs: list[Any] = []
        self._staged: tuple[Path, Path] | None = None

    def flatten(self, args: Sequence[Any] | None, kwargs: Mapping[str, Any] | None) -> list[Any]:
        """Return a call's flat inputs, by default the example's."""
        if args is None and kwargs is None:
            if self.exported.example_inputs is None:
                raise ValueError("the program has no example inputs, so it needs to be given some")
            args, kwargs = self.exported.example_inputs
        given = [spec.arg for spec in self.program.inputs if spec.kind == InputKind.USER_INPUT]
        named = zip(self.input_names, given, strict=True)
        baked = {name: arg.value for name, arg in named if isinstance(arg, ConstantArgument)}
        flat = self.program.signature.flatten(args or (), kwargs or {}, set(baked))
        return [baked[name] if x is ... else x for name, x in zip(self.input_names, flat, strict=True)]

    def in_example_layouts(self, inputs: Sequence[Any]) -> list[Any]:
        """A file holds no strides, and the graph's views may only suit the example's."""
        if self.exported.example_inputs is None:
            return list(inputs)

        def arrange(value: Any, example: Any) -> Any:
            if not (torch.is_tensor(value) and torch.is_tensor(example)) or value.dim() != example.dim():
                return value
            if example.layout != torch.strided or example.is_contiguous():
                return value
            order = example.dim_order()
            return value.permute(order).contiguous().permute([order.index(d) for d in range(value.dim())])

        return list(map(arrange, inputs, self.flatten(None, None)))

    def before(self, kind: Kind, name: str) -> Any:
        """Return what an input or a buffer holds before the call."""
        return self.inputs[self.input_names.index(name)] if kind == "input" else self.program.weights[name]

    def compile(
        self, target: str, force_fallback: Sequence[str], inexact_rewrites: bool, libraries: str
    ) -> Path:
        """The module is imported only once, so all targets must be of one kind."""
        if self._staged is None:
            with _locks.one_trace_at_a_time():  # one call is judged, so shared state plays no part
                module = _importer.import_programs(self._programs, _compiler.declared_operators(), False)
            self._staged = _files.stage_module(module, self.scratch)
        (source, weights), artifact = self._staged, self.scratch.new_file()
        _compiler.compile_file(
            source, artifact, target, True, force_fallback, inexact_rewrites, libraries, weights
        )
        return artifact
