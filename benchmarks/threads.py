"""Simulate how models scale to more threads than this machine has cores.

The runtime cuts each launch up for that many threads, but runs and times the pieces on one. Each piece
then goes to the thread that is free first. Shared caches, bandwidth and distant cores are not simulated.
"""

import argparse
import heapq
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

import aten_aot
from aten_aot import _native

from . import timing, workloads
from .arguments import at_least, some_of
from .case import Case, Settings
from .memory import KEEP_FREED_MEMORY
from .report import format_table, significant
from .worker import Worker

LAUNCH_SECONDS = 5e-6  # assumed, to wake the threads and to wait for the last
RUNS = 5


def finish_time(threads: int, pieces: Sequence[float]) -> float:
    busy_until = [0.0] * threads
    for seconds in pieces:
        heapq.heapreplace(busy_until, busy_until[0] + seconds)
    return max(busy_until)


def simulate(call: Callable[[], Any], threads: int) -> float:
    """Return the seconds of a call. Each piece counts with its median, so that no interrupt sets the pace."""
    torch.set_num_threads(threads)
    totals = []

    def timed_call() -> None:
        start = time.perf_counter()
        call()
        totals.append(time.perf_counter() - start)

    runs = [_native.time_ranges(timed_call) for _ in range(RUNS)]
    seconds = statistics.median(
        total - sum(sum(pieces) for _, pieces in run) for total, run in zip(totals, runs, strict=True)
    )
    for launch in zip(*runs, strict=True):
        pieces = [statistics.median(each) for each in zip(*(times for _, times in launch), strict=True)]
        seconds += finish_time(launch[0][0], pieces) + LAUNCH_SECONDS
    return seconds


def time_alone(call: Callable[[], Any]) -> float:
    torch.set_num_threads(1)
    return timing.turn(call)


def measure(name: str, batch: int, counts: Sequence[int], rounds: int) -> list[str]:
    """Return a model's row of the table."""
    case = Case(name, Settings(1, batch=batch))
    call = partial(aten_aot.compile(case.export()), *case.args)
    turns = {str(count): partial(simulate, call, count) for count in counts}
    with torch.no_grad():
        times = timing.take_turns({"1": partial(time_alone, call), **turns}, rounds)
    alone = statistics.median(times["1"])
    shares = [alone / count / statistics.median(times[str(count)]) for count in counts]
    return [name, significant(alone * 1e3), *(f"{share:.0%}" for share in shares)]


def main(arguments: list[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    rows = [["model", "1 thread, ms", *(f"{count} threads" for count in options.threads)]]
    with Worker(KEEP_FREED_MEMORY) as worker:
        for name in options.models:
            rows.append(worker.run(measure, name, options.batch, options.threads, options.rounds))
    print(format_table(f"Simulated efficiency at batch {options.batch}", rows))


def _parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.threads", description=__doc__)
    add = parser.add_argument
    default = "default: %(default)s"
    add("--models", type=some_of(workloads.MODELS), default=("bert_base", "resnext50"), help=default)
    add("--threads", type=at_least(2), nargs="+", default=[4, 16, 64], help=default)
    add("--batch", type=at_least(1), default=1, help=default)
    add("--rounds", type=at_least(1), default=7, help=default)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    main()
