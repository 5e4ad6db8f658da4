"""The three measurements. Each function runs in a process of its own."""

import gc
import statistics
import time
from dataclasses import astuple
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import aten_aot

from .. import cache
from ..case import Case, WrongResultError
from ..runners import RUNNERS, Compiler
from ..telemetry import import_quietly
from . import graphs
from .usage import Usage, measure

LAYER_WIDTH = 4096
LAYER_BYTES = 4 * LAYER_WIDTH * (LAYER_WIDTH + 1)


def compile_graph(name: str, ops: int, dynamic: bool, target: str, repeats: int) -> Usage:
    """The median cost of going from the ExportedProgram to a loaded model."""
    torch.manual_seed(0)
    example = torch.randn(8, graphs.WIDTH)
    _warm_up(graphs.GRAPHS[name](8), example, dynamic, target)
    module = graphs.GRAPHS[name](ops)
    gc.disable()  # export is not measured, and is faster so
    program = graphs.export(module, example, dynamic)
    gc.enable()
    runs = [measure(partial(aten_aot.compile, program, target=target)) for _ in range(repeats)]
    if target.startswith("cpu"):
        x = torch.randn(5, graphs.WIDTH) if dynamic else example
        with torch.no_grad():
            _check(runs[0][0](x), module(x))
    return Usage(*map(statistics.median_low, zip(*(astuple(usage) for _, usage in runs), strict=True)))


def compile_layers(count: int, target: str, artifact: Path) -> tuple[Usage, Tensor, Tensor]:
    """Compile and save large linear layers. Return an input and eager's result, too."""
    _warm_up(nn.Linear(8, 8), torch.randn(8, 8), False, target)
    layers = (nn.Sequential(nn.Linear(LAYER_WIDTH, LAYER_WIDTH), nn.Tanh()) for _ in range(count))
    module, x = nn.Sequential(*layers), torch.randn(8, LAYER_WIDTH)
    compiled, usage = measure(partial(aten_aot.compile, module, (x,), target=target))
    compiled.save(artifact)
    with torch.no_grad():
        return usage, x, module(x)


def load_layers(artifact: Path, x: Tensor, expected: Tensor) -> Usage:
    result, usage = measure(lambda: aten_aot.load(artifact)(x))
    _check(result, expected)
    return usage


def prepare(runner_name: str, case: Case, cache_folder: Path, scratch: Path) -> Path:
    """Compile the case unless the cache holds it, and return the folder of its files."""
    runner = RUNNERS[runner_name]
    assert isinstance(runner, Compiler)
    folder = cache.folder_for(cache_folder, runner, case) or scratch / runner_name
    if not folder.exists():
        cache.compile_into(folder, runner, case)
    return folder


def time_loads(runner_name: str, case: Case, folder: Path, rounds: int) -> tuple[float, float]:
    """The wall seconds of the first load in this process, and the median of later ones."""
    torch.set_num_threads(case.settings.threads)
    runner = RUNNERS[runner_name]
    for module in runner.modules:
        import_quietly(module)
    args, seconds = case.args, []
    for _ in range(1 + rounds):
        gc.collect()
        start = time.perf_counter()
        call = runner.load(folder, case, args)
        seconds.append(time.perf_counter() - start)
        with torch.inference_mode():
            case.check(runner.tensors(call()))
        del call
    return seconds[0], statistics.median(seconds[1:])


def _warm_up(module: nn.Module, example: Tensor, dynamic: bool, target: str) -> None:
    """Imports and one-time work would flatter the ratio of a large model to a small one."""
    aten_aot.compile(graphs.export(module, example, dynamic), target=target)


def _check(result: Tensor, expected: Tensor) -> None:
    """Rounding adds up over thousands of layers."""
    error = float((result.double() - expected).norm() / expected.double().norm())
    if not error <= 1e-3:
        raise WrongResultError(f"relative error {error:.1e}")
