"""Times several functions in interleaved rounds, so that a change in the machine's load hits all alike."""

import gc
import os
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial

PAUSE_SECONDS = 0.15  # an idle thread pool spins for a while, and would steal cores from the next runner
WARM_UP_SECONDS = 0.05
TURN_SECONDS = 0.2


def use_default_threading() -> None:
    """These variables would slow the runners that use PyTorch's threads, in processes that start from now."""
    for variable in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.pop(variable, None)


def race(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Return the median seconds of a call, for each function and round."""
    return take_turns({name: partial(turn, call) for name, call in calls.items()}, rounds)


def take_turns(turns: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """The same for functions that each take a `turn`, in this process or in another."""
    names = list(turns)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            seconds[name].append(turns[name]())
        names = names[1:] + names[:1]
    return seconds


def turn(call: Callable[[], object]) -> float:
    """Return the median seconds of a call in one round."""
    gc.disable()
    try:
        time.sleep(PAUSE_SECONDS)
        _repeat(call, WARM_UP_SECONDS, 1)
        return statistics.median(_repeat(call, TURN_SECONDS, 3))
    finally:
        gc.enable()


def _repeat(call: Callable[[], object], least_seconds: float, least_calls: int) -> list[float]:
    samples: list[float] = []
    now = time.perf_counter()
    deadline = now + least_seconds
    while now < deadline or len(samples) < least_calls:
        start = time.perf_counter()
        call()
        now = time.perf_counter()
        samples.append(now - start)
    return samples
