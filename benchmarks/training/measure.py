"""Compiles, checks and times every runner's training step on one workload. Needs a process of its own."""

import copy
import ctypes
import importlib
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import nn
from torch._subclasses import FakeTensorMode

from .. import memory, timing
from ..case import WrongResultError
from ..dispatch import is_expected
from ..measure import describe
from ..runners import OURS, require_vector_instructions
from . import workloads
from .check import Reference, Trainer

# In the order that they compile, so that whatever PyTorch sets up only once is charged to aten-aot.
RUNNERS = {"eager": "eager", OURS: "aten-aot", "inductor": "Inductor"}

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Plan:
    runners: tuple[str, ...]
    rounds: int
    threads: int
    small: bool = False
    target: str = "cpu"

    @property
    def only_compiles(self) -> bool:
        """The simulator is too slow for whole models."""
        return self.target.startswith("cuda") and not self.small


@dataclass
class Measurement:
    """One runner on one workload. What was not measured is None."""

    failure: str | None = None
    error: float | None = None  # of the whole gradient, relative to that in f64
    fallbacks: list[str] | None = None
    cold_seconds: float | None = None
    seconds: float | None = None
    round_seconds: list[float] = field(default_factory=list)
    peak_bytes: int | None = None


def measure(workload: str, plan: Plan) -> dict[str, Measurement]:
    torch.set_num_threads(plan.threads)
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 131072)  # while memory is measured, no large block may linger once freed
    module, args = workloads.build(workload, plan.small)
    if plan.only_compiles:
        return {OURS: _compile_only(module, args, plan.target)}
    if "inductor" in plan.runners:
        require_vector_instructions()  # whose probe is thus no part of the cold step

    reference = Reference(module, args)
    row = {name: Measurement() for name in RUNNERS if name in plan.runners}
    steps: dict[str, Callable[[], None]] = {}
    with tempfile.TemporaryDirectory() as caches, patch.dict(os.environ, _cache_variables(caches)):
        for name, cell in row.items():
            try:
                trainer = _start(name, copy.deepcopy(module), args, plan, cell)
                try:
                    cell.error = reference.check(trainer, own_random_stream=name == "inductor")
                except WrongResultError as error:
                    cell.failure = str(error)[:1000]  # it is still timed, since compiling again takes minutes
                if name == OURS:
                    cell.fallbacks = trainer.fallbacks(plan.target)
                if plan.rounds and name != "inductor":
                    cell.peak_bytes = _peak_bytes(trainer)
                steps[name] = trainer.step
            except Exception as error:  # whatever stops one runner, the others still race
                cell.failure = describe(error)

        if plan.rounds:
            mallopt(_M_MMAP_MAX, 0)  # now keep freed memory, or page faults would swamp the work
            mallopt(_M_TRIM_THRESHOLD, -1)
            for name, rounds in timing.race(steps, plan.rounds).items():
                row[name].round_seconds = rounds
                row[name].seconds = statistics.median(rounds)
    return row


def compiled(module: nn.Module, target: str) -> Callable[..., Any]:
    """The module under aten-aot's back end. It takes CPU tensors whatever the target."""
    options: dict[str, Any] = {"target": target, "simulate": target.startswith("cuda")}
    return torch.compile(module, backend=OURS, options=options)


def _cache_variables(folder: str) -> dict[str, str]:
    return {"ATEN_AOT_CACHE_DIR": f"{folder}/aten_aot", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor"}


def _start(name: str, module: nn.Module, args: Any, plan: Plan, cell: Measurement) -> Trainer:
    """Take the first step, which compiles."""
    FakeTensorMode.cache_clear()  # or one compiler's tracing would speed up the next one's
    trainer = Trainer(module, args, module)
    start = time.perf_counter()
    if name != "eager":
        trainer.forward = compiled(module, plan.target) if name == OURS else torch.compile(module)
    trainer.step()
    if name != "eager":
        cell.cold_seconds = time.perf_counter() - start
    return trainer


def _peak_bytes(trainer: Trainer) -> int:
    """The weights and buffers, plus the most that steps add to the resident set.

    Neither eager nor aten-aot keeps a workspace from one step to the next. What the process holds between
    steps is thus the libraries, and what compiling left.
    """
    trainer.optimizer.zero_grad(set_to_none=True)
    memory.forget_peak()
    before = memory.status_bytes("VmRSS")
    for _ in range(2):
        trainer.step()
    state = sum(t.nbytes for t in (*trainer.module.parameters(), *trainer.module.buffers()))
    return state + memory.status_bytes("VmHWM") - before


def _compile_only(module: nn.Module, args: Any, target: str) -> Measurement:
    """Compile and load the graphs of a step for a GPU, but let eager run them."""
    from torch._functorch.aot_autograd import make_boxed_func

    import aten_aot
    from aten_aot._torch_compile.graph import compile_graph

    def compile_for_eager(graph: torch.fx.GraphModule, inputs: Any, options: Any) -> Any:
        compile_graph(graph, inputs, options)
        return make_boxed_func(graph)

    cell = Measurement()
    backend = importlib.import_module("aten_aot._torch_compile.backend")
    with (
        tempfile.TemporaryDirectory() as caches,
        patch.dict(os.environ, _cache_variables(caches)),
        patch.object(backend, "compile_graph", compile_for_eager),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("error", "aten-aot runs a whole graph in eager")
        try:
            Trainer(module, args, compiled(module, target)).step()
        except Exception as error:
            return Measurement(failure=describe(error))
        reports = [aten_aot.load(path, simulate=True).report() for path in Path(caches).rglob("*.aot")]
    operators = {fallback.operator for report in reports for fallback in report.fallbacks}
    cell.fallbacks = sorted(
        op for op in operators if not is_expected(op.removeprefix("aten.").partition(".")[0], target)
    )
    return cell
