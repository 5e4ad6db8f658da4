"""Holds a program against eager after the steps that users take between export and compile."""

import copy
import io
import warnings

import torch
from torch import nn

from benchmarks.workloads import Function

from .check import runnable


def decomposed(program):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return program.run_decompositions()


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    with warnings.catch_warnings(action="ignore"):  # about its own use of torch.frombuffer
        return torch.export.load(file)


@torch.no_grad()
def check_values(model, *calls, steps=(), target="cpu"):
    """Compare results and written inputs, of any layout, over these calls in turn. Return the loaded model.

    Unlike `check`, this ignores strides and shared storage, which a decomposed program does not keep.
    """
    model = model if isinstance(model, nn.Module) else Function(model)
    program = torch.export.export(model, _copies(calls[0]))
    for step in steps:
        program = step(program)
    compiled = runnable(program, target=target)
    for args in calls:
        outcomes = []
        for run in (compiled, model):
            torch.manual_seed(1)
            given = _copies(args)
            outcomes.append((run(*given), given))
        torch.testing.assert_close(*outcomes, equal_nan=True)
    return compiled


def _copies(args):
    return tuple(arg.clone() if isinstance(arg, torch.Tensor) else copy.copy(arg) for arg in args)
