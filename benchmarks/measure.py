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
from torch import Tensor

from . import cache, timing
from .baseline import Baseline
from .case import INT8, Case, Settings, WrongResultError, cast_inputs
from .runners import BASELINE, OUR_RUNNERS, OURS_F32, RUNNERS, Call, Compiler, Eager

# Without 16-bit instructions a peer may take most of a minute for a call, which rounds would only repeat.
NO_WARM_UP_SECONDS = 3.0
# A peer is timed only once if its call is both this slow and this many times slower than the best peer's.
HOPELESS_SECONDS, HOPELESS_RATIO = 0.5, 5.0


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
    note: str | None = None
    checked_call_seconds: float | None = None
    compile_seconds: float | None = None  # from the ExportedProgram to the loaded model
    seconds: float | None = None
    round_seconds: list[float] = field(default_factory=list)
    peak_bytes: int | None = None


def measure(workload: str, plan: Plan, scratch: Path) -> tuple[dict[str, Measurement], dict[str, Path]]:
    """Return each runner's measurement and the folder of its files, which is in the cache or in `scratch`."""
    torch.set_num_threads(plan.settings.threads)
    case = _case(workload, plan)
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
                measurements[name], folders[name], call = _prepare_fairly(name, case, plan, scratch)
                turn = partial(_turn, call)
            if not measurements[name].failure:
                turns[name] = turn
        except Exception as error:  # whatever stops one runner, the others still race
            measurements[name] = Measurement(failure=describe(error))

    if plan.rounds:
        for name in _hopeless(measurements):
            measurements[name].seconds = measurements[name].checked_call_seconds
            del turns[name]
        for name, rounds in timing.take_turns(turns, plan.rounds).items():
            measurements[name].round_seconds = rounds
            measurements[name].seconds = statistics.median(rounds)
    return measurements, folders


def _case(workload: str, plan: Plan) -> Case:
    case = Case(workload, plan.settings)
    if plan.settings.dtype == INT8:
        cache.quantize_once(plan.cache_folder, case)
    return case


def _hopeless(row: dict[str, Measurement]) -> list[str]:
    """The slow peers that are too far behind another for more calls to change any ratio."""
    peers = {
        name: s for name, cell in row.items() if name not in OUR_RUNNERS and (s := cell.checked_call_seconds)
    }
    return [
        name for name, s in peers.items() if s > max(HOPELESS_SECONDS, HOPELESS_RATIO * min(peers.values()))
    ]


def _prepare_fairly(name: str, case: Case, plan: Plan, scratch: Path) -> tuple[Measurement, Path, Call]:
    """A peer whose int8 sums saturate races on weights that cannot. aten-aot gets no such help."""
    try:
        return _prepare(name, case.in_float32() if name == OURS_F32 else case, plan, scratch)
    except WrongResultError as error:
        if name in OUR_RUNNERS or case.settings.dtype != INT8:
            raise
        reason = f"on 7-bit weights (8 bits gave {error})"
    measurement, folder, call = _prepare(name, case.with_7_bit_weights(), plan, scratch)
    measurement.note = ", ".join(filter(None, (measurement.note, reason)))
    return measurement, folder, call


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
    measurement.note = runner.examine(folder, case, call)

    def run(call: Call) -> tuple[list[Tensor], float]:
        with torch.inference_mode():
            start = time.perf_counter()
            returned = call()
            elapsed = time.perf_counter() - start
            results = runner.tensors(returned)
            if isinstance(runner, Compiler) and runner.form(case) == "in f32":
                results = list(cast_inputs(tuple(results), case.settings.float_dtype))
        return results, elapsed

    results, elapsed = run(call)
    if name in OUR_RUNNERS or elapsed < NO_WARM_UP_SECONDS:
        results, elapsed = run(call)  # later calls reuse memory, and they are the ones that are timed
    if isinstance(runner, Eager):
        case.eager_results = results
    measurement.checked_call_seconds = elapsed
    measurement.error = case.check(results)
    for other in case.other_args:
        results, _ = run(runner.load(folder, case, other))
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
        measurement, folder, _loaded[BASELINE] = _prepare(BASELINE, _case(workload, plan), plan, scratch)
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
