"""A workload under the conditions of one run: threads, batch, dtype and dynamic sizes."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.utils._pytree import tree_leaves

from . import workloads
from .architectures import ARCHITECTURES, Inputs

# The error of a whole result, relative to its norm, that always counts as rounding.
TOLERANCES = {"float32": 2e-5, "float64": 1e-12, "float16": 2e-3, "bfloat16": 1.6e-2}


@dataclass(frozen=True)
class Settings:
    threads: int
    batch: int | None = None
    dynamic: bool = False
    dtype: str = "float32"
    target: str = "cpu"


class WrongResultError(Exception):
    """A runner's results are not the model's."""


@dataclass
class Case:
    name: str
    settings: Settings

    @property
    def module(self) -> nn.Module:
        return self._workload[0]

    @property
    def args(self) -> tuple[Tensor, ...]:
        return self._workload[1]

    @cached_property
    def other_args(self) -> list[Inputs]:
        """Further inputs that the compiled model must get right."""
        if self.name not in ARCHITECTURES:
            return []
        torch.manual_seed(1)
        dtype = getattr(torch, self.settings.dtype)
        return [_cast_inputs(args, dtype) for args in ARCHITECTURES[self.name].other_inputs()]

    def export(self) -> ExportedProgram:
        """Return a new program on every call, since a compiler may change the one that it is given."""
        args = self.args
        if architecture := ARCHITECTURES.get(self.name):
            with torch.no_grad(), architecture.while_exporting():
                return torch.export.export(self.module, args, dynamic_shapes=architecture.dynamic_shapes)
        shapes: Any = None
        if self.settings.dynamic and self.name in workloads.MODELS:
            # Export takes a size of 1 for a constant. Only token ids have a length.
            args = tuple(_with_batch(x, max(2, len(x))) for x in args)
            shapes = tuple(
                dict.fromkeys((0,) if x.is_floating_point() else (0, 1), Dim.DYNAMIC) for x in args
            )
        elif self.settings.dynamic:
            shapes = (tuple(dict.fromkeys(range(x.dim()), Dim.AUTO) for x in args),)
        with torch.no_grad():
            return torch.export.export(self.module, args, dynamic_shapes=shapes)

    def check(self, results: list[Tensor], args: Inputs | None = None) -> float:
        """Return the largest relative error of the results. Raise if it is more than rounding."""
        eager, reference = self._answers if args is None else self._answer(args)
        found, expected = ([f"{t.dtype}{list(t.shape)}" for t in ts] for ts in (results, eager))
        if found != expected:
            raise WrongResultError(f"returned {', '.join(found)} instead of {', '.join(expected)}")
        errors = []
        for got, own, want in zip(results, eager, reference, strict=True):
            if not own.is_floating_point():
                if not torch.equal(got, own):
                    raise WrongResultError(f"{int((got != own).sum())} integer results differ")
                continue
            # A deep model in 16 bits drifts in eager too, so eager's own error sets the scale there.
            limit = max(TOLERANCES[self.settings.dtype], 2 * relative_error(own, want))
            errors.append(relative_error(got, want))
            if not errors[-1] <= limit:
                raise WrongResultError(f"relative error {errors[-1]:.1e}, above {limit:.1e}")
        return max(errors, default=0.0)

    @cached_property
    def _workload(self) -> workloads.Workload:
        architecture = ARCHITECTURES.get(self.name)
        module, args = architecture.build() if architecture else workloads.build(self.name)
        if self.settings.batch is not None and self.name in workloads.MODELS:
            args = tuple(_with_batch(x, self.settings.batch) for x in args)
        return _cast(module, args, getattr(torch, self.settings.dtype))

    @cached_property
    def _answers(self) -> tuple[list[Tensor], list[Tensor]]:
        return self._answer(self.args)

    def _answer(self, args: Inputs) -> tuple[list[Tensor], list[Tensor]]:
        """Eager's results, and its results in at least 32 bits."""
        with torch.no_grad():
            eager = tree_leaves(self.module(*args))
            if getattr(torch, self.settings.dtype).itemsize >= 4:
                return eager, eager
            module, args = _cast(copy.deepcopy(self.module), args, torch.float32)
            return eager, tree_leaves(module(*args))


def _cast(module: nn.Module, args: tuple[Tensor, ...], dtype: torch.dtype) -> workloads.Workload:
    return module.to(dtype), _cast_inputs(args, dtype)


def _cast_inputs(args: Inputs, dtype: torch.dtype) -> Inputs:
    return tuple(x.to(dtype) if x.is_floating_point() else x for x in args)


def _with_batch(x: Tensor, batch: int) -> Tensor:
    """Draw an input of another batch size from the values of this one."""
    choice = torch.randint(x.numel(), (batch, *x.shape[1:]), generator=torch.Generator().manual_seed(0))
    return x.flatten()[choice]


def relative_error(got: Tensor, want: Tensor) -> float:
    """The error of the whole, or a quarter of the worst element's if that is more: a norm can hide one."""
    if torch.equal(got, want):  # also where both are empty or zero, and no ratio exists
        return 0.0
    want = want.double()
    difference = got.double() - want
    whole = difference.norm() / want.norm()
    worst = difference.abs().max() / want.abs().max()
    return torch.maximum(whole, worst / 4).item()
