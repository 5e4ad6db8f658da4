"""A workload under the conditions of one run: threads, batch, dtype and dynamic sizes."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.utils._pytree import tree_leaves

from . import precisions, workloads
from .architectures import ARCHITECTURES, Inputs

# The error of a whole result, relative to its norm, that always counts as rounding.
TOLERANCES = {"float32": 2e-5, "float64": 1e-12, "float16": 2e-3, "bfloat16": 1.6e-2}
INT8 = "int8"  # the f32 model, statically quantized
DTYPES = [*TOLERANCES, INT8]
CALIBRATION_BATCHES = 2
# A decoder's step is measured with a short KV cache and a long one, which both hold the same few tokens.
CACHE_LENGTHS, FILLED_TOKENS = (256, 8192), 64


@dataclass(frozen=True)
class Settings:
    threads: int
    batch: int | None = None
    dynamic: bool = False
    dtype: str = "float32"
    target: str = "cpu"

    @property
    def float_dtype(self) -> torch.dtype:
        """Of inputs and results."""
        return torch.float32 if self.dtype == INT8 else getattr(torch, self.dtype)

    @property
    def is_narrow(self) -> bool:
        return getattr(torch, self.dtype).itemsize < 4


class WrongResultError(Exception):
    """A runner's results are not the model's."""


@dataclass
class Case:
    name: str
    settings: Settings
    seven_bits: bool = False  # of an int8 model's weights

    @cached_property
    def module(self) -> nn.Module:
        if self.settings.dtype == INT8:
            return precisions.STATIC.convert(self.export(self.widened()), self.calibration())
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
        dtype = self.settings.float_dtype
        return [cast_inputs(args, dtype) for args in ARCHITECTURES[self.name].other_inputs()]

    def in_float32(self) -> "Case":
        return Case(self.name, replace(self.settings, dtype="float32"))

    def with_7_bit_weights(self) -> "Case":
        case = replace(self, seven_bits=True)
        case.module = precisions.with_7_bit_weights(self.module)
        case._workload = self._workload
        return case

    def widened(self) -> nn.Module:
        """A copy of the model in f32, with its weights rounded as they are here, but not quantized."""
        return copy.deepcopy(self._workload[0]).float()

    def calibration(self) -> list[Inputs]:
        """Inputs like `args`, and the same on every call."""
        seeds = range(1, 1 + CALIBRATION_BATCHES)
        return [tuple(_with_batch(x, len(x), seed) for x in self.args) for seed in seeds]

    def export(self, module: nn.Module | None = None, dtype: torch.dtype | None = None) -> ExportedProgram:
        """Return a new program on every call, since a compiler may change the one that it is given.

        Another form of the model may stand in for it, with inputs of another dtype.
        """
        module = self.module if module is None else module
        args = cast_inputs(self.args, dtype or self.settings.float_dtype)
        if architecture := ARCHITECTURES.get(self.name):
            with torch.no_grad(), architecture.while_exporting():
                return torch.export.export(module, args, dynamic_shapes=architecture.dynamic_shapes)
        shapes: Any = None
        if self.settings.dynamic and workloads.is_model(self.name):
            # Export takes a size of 1 for a constant. Only token ids have a length.
            args = tuple(_with_batch(x, max(2, len(x))) for x in args)
            shapes = tuple(
                dict.fromkeys((0,) if x.is_floating_point() else (0, 1), Dim.DYNAMIC) for x in args
            )
        elif self.settings.dynamic:
            shapes = (tuple(dict.fromkeys(range(x.dim()), Dim.AUTO) for x in args),)
        with torch.no_grad():
            return torch.export.export(module, args, dynamic_shapes=shapes)

    def check(self, results: list[Tensor], args: Inputs | None = None) -> float:
        """Return the largest relative error of the results. Raise if it is more than rounding."""
        reference = self._reference if args is None else self._run_wide(args)
        if reference is not None and self.settings.dtype != INT8:
            # Without 16-bit instructions eager may take a minute, so it is asked only if there is doubt.
            tolerance = TOLERANCES[self.settings.dtype]
            if _types(results) == _types(reference, self.settings.float_dtype):
                errors = list(map(relative_error, results, reference))
                if all(error <= tolerance for error in errors):
                    return max(errors, default=0.0)

        eager = self.eager_results if args is None else _run(self.module, args)
        if _types(results) != _types(eager):
            raise WrongResultError(f"returned {_types(results)} instead of {_types(eager)}")
        errors = []
        for got, own, want in zip(results, eager, reference or eager, strict=True):
            if not own.is_floating_point():
                if not torch.equal(got, own):
                    raise WrongResultError(f"{int((got != own).sum())} integer results differ")
                continue
            error, limit = self._error_and_limit(got, own, want)
            if not error <= limit:
                raise WrongResultError(f"relative error {error:.1e}, above {limit:.1e}")
            errors.append(error)
        return max(errors, default=0.0)

    def _error_and_limit(self, got: Tensor, eager: Tensor, wide: Tensor) -> tuple[float, float]:
        drift = relative_error(eager, wide)
        if self.settings.dtype == INT8:
            # One value that rounds the other way changes the roundings of all later layers. Two right answers
            # may so have independent noise, and be the root of 2 times as far apart as either is from f32.
            return relative_error(got, eager), 1.5 * drift
        # A deep model in 16 bits drifts in eager too, so eager's own error sets the scale there.
        return relative_error(got, wide), max(TOLERANCES[self.settings.dtype], 2 * drift)

    @cached_property
    def _workload(self) -> workloads.Workload:
        architecture = ARCHITECTURES.get(self.name)
        module, args = architecture.build() if architecture else workloads.build(self.name)
        if self.settings.batch is not None and workloads.is_model(self.name):
            args = tuple(_with_batch(x, self.settings.batch) for x in args)
        return module.to(self.settings.float_dtype), cast_inputs(args, self.settings.float_dtype)

    @cached_property
    def eager_results(self) -> list[Tensor]:
        return _run(self.module, self.args)

    @cached_property
    def _reference(self) -> list[Tensor] | None:
        return self._run_wide(self.args)

    def _run_wide(self, args: Inputs) -> list[Tensor] | None:
        """Eager's results in f32, if the case is narrower."""
        return _run(self.widened(), cast_inputs(args, torch.float32)) if self.settings.is_narrow else None


@torch.no_grad()
def _run(module: nn.Module, args: Inputs) -> list[Tensor]:
    return tree_leaves(module(*args))


def _types(tensors: list[Tensor], dtype: torch.dtype | None = None) -> str:
    return ", ".join(f"{dtype or t.dtype}{list(t.shape)}" for t in tensors)


def cast_inputs(args: Inputs, dtype: torch.dtype) -> Inputs:
    return tuple(x.to(dtype) if x.is_floating_point() else x for x in args)


def _with_batch(x: Tensor, batch: int, seed: int = 0) -> Tensor:
    """Draw an input of another batch size from the values of this one."""
    choice = torch.randint(x.numel(), (batch, *x.shape[1:]), generator=torch.Generator().manual_seed(seed))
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
