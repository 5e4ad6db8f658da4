"""compile, export, export_training and load."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.export import ExportedProgram

from aten_aot import _arguments, _compiler, _limits, _locks, _progress
from aten_aot._arguments import Source
from aten_aot._compiled import CompiledModel
from aten_aot._errors import CompileError
from aten_aot._scratch import Scratch
from aten_aot._transformers.model import LanguageModel

if TYPE_CHECKING:
    from aten_aot._importer import ImportedModule


class Exported(NamedTuple):
    module: "ImportedModule"
    target: str
    device: torch.device  # where the example ran
    phases: dict[str, float]  # in seconds


def compile(
    model: Source,
    args: tuple[Any, ...] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    strict: bool = False,
    same_model: bool | None = None,
    target: str | None = None,
    fallback: bool = True,
    force_fallback: Iterable[str] = (),
    inexact_rewrites: bool = True,
    libraries: str = "auto",
    schedules: str | os.PathLike[str] | None = None,
) -> CompiledModel:
    """Compile a module, an exported program, or a dict of programs that share weights and state.

    `args`, `kwargs`, `dynamic_shapes` and `strict` are those of `torch.export.export`, and only go with a
    module. `target` is "cpu", "cpu:LEVEL,...", "cuda" or "cuda:ARCH,...", and follows the example's device
    by default. With `fallback=False`, an operator that would run in eager is an error. Those named in
    `force_fallback`, as in "aten.gelu", always run in eager. `inexact_rewrites=False` does without rewrites
    that change rounding, such as Winograd's convolution. `libraries` is "auto", "none" or "all": which
    matmuls, convolutions and attentions a GPU's libraries compute. `same_model=True` joins the tensors that
    were one before their programs were saved and loaded, and False keeps them apart. `schedules` is a file
    that `aten-aot tune` has written.
    """
    if target is not None:
        _arguments.check_target(target)
    _arguments.check_libraries(libraries)
    forced = _arguments.fallback_names(force_fallback)
    tuned = None if schedules is None else Path(schedules).resolve(strict=True)
    with _progress.bar():
        exported = export_module(model, args, kwargs, dynamic_shapes, strict, same_model, target)
        return compile_module(exported, fallback, forced, inexact_rewrites, libraries, schedules=tuned)


def compile_module(
    exported: Exported,
    fallback: bool = True,
    forced: Sequence[str] = (),
    inexact_rewrites: bool = True,
    libraries: str = "auto",
    attachment: bytes = b"",
    schedules: Path | None = None,
) -> CompiledModel:
    from aten_aot import _files

    module, target, device, phases = exported
    with Scratch() as outputs:
        artifact = outputs.new_file()
        with Scratch() as inputs:
            _progress.begin("Compiling")
            source, weights = _files.stage_module(module, inputs)
            (attached := inputs.new_file()).write_bytes(attachment)
            options = fallback, forced, inexact_rewrites, libraries
            phases |= _compiler.compile_file(source, artifact, target, *options, weights, attached, schedules)
        _progress.begin("Loading")
        # An artifact for another machine can still be saved and reported on.
        gpu = str(device) if device.type == "cuda" and target.startswith("cuda") else None
        return _open(artifact, phases, device=gpu, defer=target != "cpu")


def export(
    model: Source,
    args: tuple[Any, ...] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    path: str | os.PathLike[str],
    dynamic_shapes: Any = None,
    strict: bool = False,
    same_model: bool | None = None,
) -> None:
    """Write a model in the aten dialect to `path`, and its weights to a safetensors file beside it."""
    from aten_aot import _files

    with _progress.bar():
        exported = export_module(model, args, kwargs, dynamic_shapes, strict, same_model)
        _files.write_module(exported.module, Path(path))


def export_training(
    model: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any] | None = None,
    *,
    loss_fn: Callable[..., Any] | None = None,
    dynamic_shapes: Any = None,
) -> dict[str, ExportedProgram]:
    """Return the entry points of an artifact that trains `model`, for `compile` or `export`.

    "main" runs the forward pass, the backward pass and the update of an SGD, Adam or AdamW optimizer. It
    returns the results of `loss_fn(model, *args, **kwargs)`, or else of the model, and the first of them is
    the loss. "set_lr" takes a float64 tensor with a learning rate for each parameter group.
    """
    from aten_aot import _training

    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be an nn.Module, but is a {type(model).__name__}")
    if not isinstance(args, tuple):
        raise TypeError(f"`args` must be a tuple of example inputs, but is a {type(args).__name__}")
    args, keywords = _arguments.examples_for(model, args, dict(kwargs or {}))
    with _locks.one_trace_at_a_time():
        return _training.export_programs(model, optimizer, args, keywords, loss_fn, dynamic_shapes)


def load(
    path: str | os.PathLike[str],
    *,
    device: str | torch.device | None = None,
    simulate: bool = False,
    cuda_graphs: bool = False,
) -> CompiledModel:
    """Load an artifact. It holds machine code, so it must come from someone you trust.

    `simulate=True` runs a CUDA artifact on CPU tensors. With `cuda_graphs=True`, a call that comes again
    with the same sizes is captured, and later ones are replayed.
    """
    name = None if device is None else str(device)
    return _open(path, None, device=name, simulate=simulate, cuda_graphs=cuda_graphs)


def _open(path: str | os.PathLike[str], phases: Mapping[str, float] | None, **options: Any) -> CompiledModel:
    from aten_aot import _native  # export works without the runtime

    model = _native.Model.load(path, **options)
    return (LanguageModel if model.attachment else CompiledModel)(model, phases)


@_locks.one_trace_at_a_time()
def export_module(
    model: Source,
    args: Any = None,
    kwargs: Any = None,
    dynamic_shapes: Any = None,
    strict: bool = False,
    same_model: bool | None = None,
    target: str | None = None,
) -> Exported:
    # The importer needs sympy and much of torch.export, which a process that only loads can do without.
    from aten_aot import _capture, _importer
    from aten_aot._torch.recurrent import sequences_of_any_length

    if not isinstance(same_model, bool | None):
        raise TypeError(f"same_model must be True, False or None, but is {same_model!r}")
    start = time.perf_counter()
    if isinstance(model, torch.nn.Module):
        _progress.begin("Tracing")
        args, kwargs = _arguments.examples_for(model, args, kwargs)
        with sequences_of_any_length():
            programs = {"main": _capture.export_module(model, args, kwargs, dynamic_shapes, strict)}
        phases = {"export": time.perf_counter() - start}
    else:
        phases = {}
        programs = _arguments.entry_points(model)
        if args is not None or kwargs is not None or dynamic_shapes is not None or strict:
            raise TypeError("an exported program takes no args, kwargs, dynamic_shapes or strict")
        if any(p.graph_signature.backward_signature is not None for p in programs.values()):
            raise CompileError(
                "a program that returns gradients, as from _export_forward_backward, is not supported. "
                "Use aten_aot.export_training on the module"
            )
        if any(
            _arguments.repeats_a_tensor(p.example_inputs, p.state_dict.values()) for p in programs.values()
        ):
            warnings.warn(
                "the program was exported with one tensor for several inputs, or for an input and a weight, "
                "so it reads only one of them. Export it with a different tensor for each input.",
                stacklevel=4,
            )

    _progress.begin("Importing")
    _limits.check_programs(programs.values())
    device = max(map(_importer.example_device, programs.values()), key=lambda device: device.type != "cpu")
    if target is None:
        target = device.type
    declared = _compiler.declared_operators()
    captured = {name: _capture.capture_program(program) for name, program in programs.items()}
    module = _importer.import_programs(captured, declared, same_model)
    phases["import"] = time.perf_counter() - start - sum(phases.values())
    return Exported(module, target, device, phases)
