"""Times calls with CUDA events, on the current stream."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

Call = Callable[[], Any]

ROUNDS = 7
BURST_SECONDS = 0.004  # far above the resolution of events, and the cost of launching a graph
MOST_CALLS = 200
RACE_SECONDS = 4  # slow kernels get fewer rounds


def time_on_gpu(work: Call) -> float:
    """Return its seconds. It runs twice, to keep the GPU busy while the host queues the run that counts."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def measure_bandwidth(size: int) -> float:
    """Return the bytes a second, read and written, of the faster of the driver's copy and a kernel's."""
    source = torch.rand(size // 4, device="cuda")
    result = torch.empty_like(source)
    copies = (lambda: result.copy_(source), lambda: torch.neg(source, out=result))
    seconds = min(time_on_gpu(copy) for copy in copies for _ in range(3 * ROUNDS))
    return 2 * size / seconds if seconds else 0


class Burst:
    """Many calls, which take their sets of operands in turn.

    A result lives until its set comes round again. Otherwise the allocator would give each call the same
    memory, and the writes would stay in L2.
    """

    def __init__(self, calls: Sequence[Call], rehearse: bool) -> None:
        self._calls = calls
        self.count = len(calls)
        if not rehearse:
            seconds = min(time_on_gpu(calls[0]) for _ in range(2))  # this process may be stopped during one
            self.count *= math.ceil(min(BURST_SECONDS / max(seconds, 1e-6), MOST_CALLS) / len(calls))

    def __call__(self) -> list[Any]:
        results = [None] * len(self._calls)
        for index in range(self.count):
            results[index % len(results)] = self._calls[index % len(results)]()
        return results


class Graph:
    """A capture of a call. It raises RuntimeError if the call waits for the GPU."""

    def __init__(self, call: Call) -> None:
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
            # PyTorch then refuses a wait before CUDA sees it, which would leave the capture half ended.
            torch.cuda.set_sync_debug_mode("error")
            try:
                self._results = call()
            finally:
                torch.cuda.set_sync_debug_mode("default")

    def __call__(self) -> Any:
        self._graph.replay()
        return self._results

    def replay_afresh(self) -> Any:
        """A result that the replay does not write is NaN, rather than what an earlier call left."""
        for result in tree_leaves(self._results):
            result.fill_(torch.nan)
        return self()


def time_in_turns(bursts: Mapping[Any, tuple[Call, int]], rounds: int) -> dict[Any, list[float]]:
    """Return the microseconds of a call in each round. Turns give all the same clocks and temperature."""
    samples: dict[Any, list[float]] = {key: [] for key in bursts}
    end = time.monotonic() + RACE_SECONDS
    for _ in range(rounds):
        for key, (burst, count) in bursts.items():
            samples[key].append(time_on_gpu(burst) / count * 1e6)
        if time.monotonic() > end:
            break
    return samples
