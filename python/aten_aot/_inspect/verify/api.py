"""`aten_aot.verify`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from aten_aot import _arguments
from aten_aot._arguments import Source
from aten_aot._compiled import CompiledModel
from aten_aot._inspect.verify.result import Verification


def verify(
    model: Source,
    args: tuple[Any, ...] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    artifact: CompiledModel | str | os.PathLike[str] | None = None,
    target: str | None = None,
    entry_point: str | None = None,
    dynamic_shapes: Any = None,
    strict: bool = False,
    force_fallback: Iterable[str] = (),
    inexact_rewrites: bool = True,
    libraries: str = "auto",
    reproducer: str | os.PathLike[str] | None = None,
) -> Verification:
    """Run a model compiled and in eager, on copies of the same inputs, and trace any fault to its kernel.

    `artifact` is checked as it is. Without one, the model is compiled as `aten_aot.compile` would.
    A program's inputs default to its examples. `reproducer` is a folder, by default a new temporary one.
    """
    # This needs the importer, which a process that only loads can do without.
    from aten_aot._inspect.verify.check import Request, check, check_module

    if not isinstance(artifact, CompiledModel | str | os.PathLike | None):
        raise TypeError(f"the artifact must be a path or a CompiledModel, but is a {type(artifact).__name__}")
    if not isinstance(args, tuple | None):
        raise TypeError(f"`args` must be a tuple of inputs, but is a {type(args).__name__}")
    request = Request(
        Path(artifact) if isinstance(artifact, str | os.PathLike) else artifact,
        target,
        entry_point,
        _arguments.fallback_names(force_fallback),
        inexact_rewrites,
        libraries,
        None if reproducer is None else Path(reproducer),
    )
    if not isinstance(model, torch.nn.Module):
        if dynamic_shapes is not None or strict:
            raise TypeError("an exported program takes no dynamic_shapes or strict")
        return check(model, request, args, kwargs)
    return check_module(model, request, args, kwargs, dynamic_shapes, strict)
