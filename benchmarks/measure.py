"""Compiles, checks and times every runner on one workload."""

import functools
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from . import cache, timing
from .baseline import Baseline
from .case import Case, Settings
from .runners import BASELINE, RUNNERS, Call, Compiler


@dataclass(frozen=True)
class Plan:
    settings: Settings
    runners: tuple[str, ...]
    rounds: int
    cache_folder: Path
    fresh: bool = False  # compile even what the cache holds
    baseline: Path | None = None  # the checkout of the runner BASELINE
    compiles: int = 1  # the fastest counts


@dataclass
class Measurement:
    """One runner on one workload. What was not measured is None."""

    failure: str | None = None
    error: float | None = None
    compile_seconds: float | None = None  # from the ExportedProgram to the loaded model
    seconds: float | None = None
    round_seconds: list[float] = field(default_factory=list)
    peak_bytes: int | None = None


def measure(workload: str, plan: Plan, scratch: Path) -> tuple[dict[str, Measurement], dict[str, Path]]:
    """Return each runner's measurement and the folder of its files, which is in the cache or in `scratch`."""
    torch.set_num_threads(plan.settings.threads)
    case = Case(workload, plan.settings)
    measurements: dict[str, Measurement] = {}
    folders: dict[str, Path] = {}
    turns: dict[str, Callable[[], float]] = {}
    for name in plan.runners:
        try:
            if name == BASELINE:
                other = _baseline(plan.baseline)
                measurements[name], folders[name] = other.run(_prepare_baseline, workload, plan, scratch)
                turn = partial(other.run, _time_baseline)
            else:
                measurements[name], folders[name], call = _prepare(name, case, plan, scratch)
                turn = partial(_turn, call)
            if not measurements[name].failure:
                turns[name] = turn
        except Exception as error:  # whatever stops one runner, the others still race
            measurements[name] = Measurement(failure=describe(error))

    if plan.rounds:
        for name, rounds in timing.take_turns(turns, plan.rounds).items():
            measurements[name].round_seconds = rounds
            measurements[name].seconds = statistics.median(rounds)
    return measurements, folders


def _prepare(name: str, case: Case, plan: Plan, scratch: Path) -> tuple[Measurement, Path, Call]:
    """Compile, load and check."""
    runner, measurement = RUNNERS[name], Measurement()
    folder, seconds = scratch / name, None
    if isinstance(runner, Compiler):
        folder = cache.folder_for(plan.cache_folder, runner, case) or folder
        if plan.fresh or not folder.exists():
            seconds = min(cache.compile_into(folder, runner, case) for _ in range(plan.compiles))
    args = case.args
    start = time.perf_counter()
    call = runner.load(folder, case, args)
    if seconds is not None:
        measurement.compile_seconds = seconds + time.perf_counter() - start
    with torch.inference_mode():
        call()  # later calls reuse memory, and they are the ones that are timed
        results = runner.tensors(call())
    measurement.error = case.check(results)
    for other in case.other_args:
        with torch.inference_mode():
            results = runner.tensors(runner.load(folder, case, other)())
        measurement.error = max(measurement.error, case.check(results, other))
    return measurement, folder, call


def _turn(call: Call) -> float:
    with torch.inference_mode():
        return timing.turn(call)


# It lives as long as this process, so that both builds are as warm when they compile.
_baseline = functools.cache(Baseline)
_loaded: dict[str, Call] = {}  # in the baseline's process


def _prepare_baseline(workload: str, plan: Plan, scratch: Path) -> tuple[Measurement, Path]:
    _loaded.clear()
    torch.set_num_threads(plan.settings.threads)
    try:
        measurement, folder, _loaded[BASELINE] = _prepare(
            BASELINE, Case(workload, plan.settings), plan, scratch
        )
    except Exception as error:
        return Measurement(failure=describe(error)), scratch
    return measurement, folder


def _time_baseline() -> float:
    return _turn(_loaded[BASELINE])


def describe(error: BaseException) -> str:
    """The root cause, on one line: exporters wrap it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(error)).split())
    return f"{type(error).__name__}: {text[:300]}"
