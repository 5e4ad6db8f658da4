"""Compiles one forward, backward or inference graph."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

from aten_aot import _compiler, _files, _importer, _native
from aten_aot._errors import CompileError
from aten_aot._scratch import Scratch
from aten_aot._torch import aot_autograd, dynamo, modes
from aten_aot._torch.aot_autograd import Boxed
from aten_aot._torch_compile import cache, draws
from aten_aot._torch_compile.handover import Handover
from aten_aot._torch_compile.options import Options


def compile_graph(module: GraphModule, example_inputs: Sequence[Any], options: Options) -> Boxed:
    try:
        with dynamo.suspended():  # the importer has fake tensors of its own
            return _compile(module, options)
    except _Unsupported as error:
        if not options.fallback:
            raise CompileError(str(error)) from None
        warnings.warn(f"aten-aot runs a whole graph in eager, because {error}", stacklevel=2)
        return _in_eager(module)


class _Unsupported(Exception):
    """The graph has no form in the aten dialect."""


def _in_eager(module: GraphModule) -> Boxed:
    def run(inputs: list[Any]) -> Any:
        with modes.without_autocast():  # the graph has its casts
            return torch.fx.Interpreter(module).boxed_run(inputs)

    return run


def _target(device: torch.device, options: Options) -> str:
    if device.type not in ("cpu", "cuda"):
        raise _Unsupported(f"its tensors are on {device}")
    if options.target is None:
        return (
            "cpu"
            if device.type == "cpu"
            else "cuda:sm_{}{}".format(*torch.cuda.get_device_capability(device))
        )
    expected = "cpu" if options.simulate else options.target.partition(":")[0]
    if expected != device.type:
        raise CompileError(
            f"the target '{options.target}' takes tensors on {expected}, but these are on {device}"
        )
    return options.target


def _compile(module: GraphModule, options: Options) -> Boxed:
    declared = _compiler.declared_operators()
    module = GraphModule(module, copy.deepcopy(module.graph))
    handover = Handover(module)
    draws.restore(module)
    try:
        device = _importer.graph_device(module)
    except CompileError as error:
        raise _Unsupported(error) from None
    target = _target(device, options)
    try:
        imported = _importer.import_graph(module, declared)
    except CompileError as error:
        raise _Unsupported(error) from None

    def load(path: Path) -> _native.Model:
        # A model on a GPU may have graphs that stay on the CPU.
        cuda_graphs = options.cuda_graphs and target.startswith("cuda")
        gpu = str(device) if device.type == "cuda" else None
        return _native.Model.load(path, gpu, options.simulate, cuda_graphs)

    with Scratch() as scratch:
        source, weights = _files.stage_module(imported, scratch)
        settings = (
            target,
            options.fallback,
            options.force_fallback,
            options.inexact_rewrites,
            options.libraries,
        )

        def build(path: Path) -> None:
            # Only now, so that the graph's number stays out of the cache's key.
            source.write_bytes(_title().encode() + source.read_bytes())
            _compiler.compile_file(source, path, *settings, weights)

        model = cache.fetch([source, weights], repr(settings), build, load)

    return lambda inputs: handover.call(model.run, inputs)


def _title() -> str:
    """A first line that tells the graphs of a dump apart."""
    number, kind = aot_autograd.graph_in_compile()
    return f"// torch.compile: {kind} graph {number}\n" if kind else ""
