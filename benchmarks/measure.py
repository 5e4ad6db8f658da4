"""Compiles, checks and times every runner on one workload."""

import re
import statistics
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch

from . import cache, timing
from .case import Case, Settings
from .runners import RUNNERS, Call, Compiler


@dataclass(frozen=True)
class Plan:
    settings: Settings
    runners: tuple[str, ...]
    rounds: int
    cache_folder: Path
    fresh: bool = False  # compile even what the cache holds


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
    measurements = {name: Measurement() for name in plan.runners}
    folders: dict[str, Path] = {}
    calls: dict[str, Call] = {}
    for name, measurement in measurements.items():
        runner = RUNNERS[name]
        try:
            folders[name], seconds = scratch / name, None
            if isinstance(runner, Compiler):
                folders[name] = cache.folder_for(plan.cache_folder, runner, case) or folders[name]
                if plan.fresh or not folders[name].exists():
                    seconds = cache.compile_into(folders[name], runner, case)
            args = case.args
            start = time.perf_counter()
            call = runner.load(folders[name], case, args)
            if seconds is not None:
                measurement.compile_seconds = seconds + time.perf_counter() - start
            with torch.inference_mode():
                call()  # later calls reuse memory, and they are the ones that are timed
                results = runner.tensors(call())
            measurement.error = case.check(results)
            for other in case.other_args:
                with torch.inference_mode():
                    results = runner.tensors(runner.load(folders[name], case, other)())
                measurement.error = max(measurement.error, case.check(results, other))
            calls[name] = call
        except Exception as error:  # whatever stops one runner, the others still race
            measurements[name] = Measurement(failure=describe(error))

    if plan.rounds:
        with torch.inference_mode():
            for name, rounds in timing.race(calls, plan.rounds).items():
                measurements[name].round_seconds = rounds
                measurements[name].seconds = statistics.median(rounds)
    return measurements, folders


def describe(error: BaseException) -> str:
    """The root cause, on one line: exporters wrap it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    text = " ".join(re.sub(r"\x1b\[[0-9;]*m", "", str(error)).split())
    return f"{type(error).__name__}: {text[:300]}"
