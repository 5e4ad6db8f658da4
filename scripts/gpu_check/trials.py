"""What is asked of each case. Every trial returns its line of the report, or raises an error."""

import copy
import importlib
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import aten_aot
from gpu_check import ROOT, weights
from gpu_check.cases import CASES

ROUNDS, CALLS_PER_ROUND = 7, 30
CUDA_ERROR_ASSERT = 710


class Subject:
    """A case with its weights, loaded on the last GPU, which with several is not the current one."""

    def __init__(self, name: str, entry: dict[str, Any], simulate: bool) -> None:
        torch.set_grad_enabled(False)
        self.case = CASES[name]()
        self.device = torch.device("cpu" if simulate else f"cuda:{torch.cuda.device_count() - 1}")
        weights.fill(self.case.module, entry["ranges"])
        with tempfile.TemporaryDirectory() as scratch:
            artifact = Path(scratch, "case.aot")
            weights.restore(ROOT / "cases" / name, self.case.module, entry["holes"], artifact)
            self.compiled = aten_aot.load(artifact, device=self.device, simulate=simulate)
        self.on_gpu = not simulate

    def place(self, args: tuple[Tensor, ...]) -> list[Tensor]:
        return [x.to(self.device) for x in args]

    def synchronize(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize(self.device)


def _on_cpu(results: Any) -> list[Tensor]:
    return tree_leaves(tree_map_only(Tensor, Tensor.cpu, results))


def _eager_answers(module: torch.nn.Module, args: tuple[Tensor, ...]) -> list[tuple[Tensor, Tensor]]:
    """Eager's own sums drift in bf16, so there its f64 answer counts too."""
    plain = wide = tree_leaves(module(*args))
    if all(x.dtype == torch.bfloat16 for x in args):
        wide = tree_leaves(module(*(x.double() for x in args)))
    return list(zip(plain, wide, strict=True))


def _assert_match(got: Any, want: list[tuple[Tensor, Tensor]], how: str) -> None:
    rules = importlib.import_module("compare")  # the tests' own, in the bundle
    for index, (result, answers) in enumerate(zip(_on_cpu(got), want, strict=True)):
        try:
            rules.assert_matches(result, rules.nearer(result, *answers), normwise=True)
        except AssertionError as error:
            raise AssertionError(f"result {index}, {how}: {error}") from None


def _misaligned(x: Tensor) -> Tensor:
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def _capture(call: Callable[[], Any], device: torch.device) -> tuple[torch.cuda.CUDAGraph, Any]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=torch.cuda.Stream(device)):
        results = call()
    return graph, results


def compare(subject: Subject) -> str:
    """Hold the case against eager on the CPU, in each way that a call can be made."""
    torch.backends.cudnn.allow_tf32 = False
    case, compiled = subject.case, subject.compiled
    for call in reversed(case.calls):
        args, want = subject.place(call), _eager_answers(case.module, call)
        _assert_match(compiled(*args), want, f"for shape {list(call[0].shape)}")
    with ThreadPoolExecutor(1) as thread:
        got = thread.submit(compiled, *map(_misaligned, args)).result()
    _assert_match(got, want, "on a new thread, for misaligned inputs")
    if not subject.on_gpu:
        return "matches eager in the simulator"

    # The inputs arrive late on a side stream, so a launch on any other would read zeros.
    late = [torch.zeros_like(x) for x in args]
    subject.synchronize()
    with torch.cuda.stream(torch.cuda.Stream(subject.device)):
        torch.cuda._sleep(10**8)
        torch._foreach_copy_(late, args)
        _assert_match(compiled(*late), want, "on a side stream")
    if not case.capturable:
        return "matches eager"
    torch._foreach_zero_(late)
    graph, got = _capture(lambda: compiled(*late), subject.device)
    torch._foreach_copy_(late, args)
    graph.replay()
    subject.synchronize()
    _assert_match(got, want, "replayed from a graph")
    return "matches eager, also in a graph"


def refuse_index(subject: Subject) -> str:
    """On a GPU this loses the context, so the process is of no use afterwards."""
    index, *others = subject.place(subject.case.calls[0])
    try:
        try:
            subject.compiled(index + 10**6, *others)
        finally:  # a later launch may have failed first, but a lost context reports its cause each time
            subject.synchronize()
    except (IndexError, torch.AcceleratorError) as error:
        if isinstance(error, IndexError) or getattr(error, "error_code", None) == CUDA_ERROR_ASSERT:
            return "an index out of range fails"
        raise
    raise AssertionError("an index out of range gave no error")


def _microseconds(calls: dict[str, Callable[[], Any]], subject: Subject) -> str:
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            subject.synchronize()
            start = time.perf_counter()
            for _ in range(CALLS_PER_ROUND):
                call()
            subject.synchronize()
            samples[name].append((time.perf_counter() - start) / CALLS_PER_ROUND * 1e6)
    return ", ".join(f"{name} {statistics.median(times):.1f}" for name, times in samples.items())


def race(subject: Subject) -> str:
    """Time calls from Python, and then replays of a graph, which leave the host's share out."""
    torch.backends.cudnn.allow_tf32 = True  # PyTorch's default
    torch.compiler.reset()
    args = subject.place(subject.case.calls[0])
    eager = copy.deepcopy(subject.case.module).to(subject.device)
    peer = torch.compile(eager, backend="inductor" if subject.on_gpu else "eager")
    calls: dict[str, Callable[[], Any]] = {
        "aten-aot": lambda: subject.compiled(*args),
        "eager": lambda: eager(*args),
        "torch.compile": lambda: peer(*args),
    }
    for call in calls.values():
        call()
    if not subject.on_gpu:
        return "each runner was called; the simulator is not timed"

    line = f"microseconds a call: {_microseconds(calls, subject)}"
    graphs = {}
    for name, call in calls.items():
        try:
            graphs[name] = _capture(call, subject.device)[0]
        except RuntimeError:
            if name == "aten-aot":
                raise
            line += f"; {name} cannot be captured"
    return f"{line}; a replay: {_microseconds({name: g.replay for name, g in graphs.items()}, subject)}"
