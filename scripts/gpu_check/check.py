"""Holds results against eager's, by the rule of `aten-aot verify`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from aten_aot._inspect.accuracy import compare
from gpu_check.bench import Bench


def synchronize(bench: Bench) -> None:
    if not bench.setup.simulate:
        torch.cuda.synchronize(bench.setup.device)


def place(args: Sequence[Tensor], device: str) -> tuple[Tensor, ...]:
    return tuple(x.to(device) for x in args)


def copy_to(module: nn.Module, device: str) -> nn.Module:
    return copy.deepcopy(module).to(device)


def _download(results: Any) -> list[Tensor]:
    return [x.detach().cpu() for x in tree_leaves(results)]


class Answers:
    """What `run(module, *args)` gives in eager, and in f64, which tells how much eager itself rounds.

    They come from the GPU, since a CPU would take minutes for some. `on_cpu` and rehearsals take the CPU's.
    """

    def __init__(
        self,
        bench: Bench,
        module: nn.Module,
        args: Sequence[Tensor],
        run: Callable[..., Any] = lambda module, *args: module(*args),
        on_cpu: bool = False,
    ) -> None:
        self._bench = bench
        device = "cpu" if on_cpu or bench.setup.small else bench.setup.device
        args = place(args, device)
        self.eager = _download(run(copy_to(module, device), *args))
        wide = [x.double() if x.is_floating_point() else x for x in args]
        self._wide = _download(run(copy_to(module, device).double(), *wide))
        if not all(x.isfinite().all() and x.any() for x in self.eager):
            raise AssertionError(
                "eager gives only zeros, or numbers that are not finite, so nothing can be told"
            )
        if device != "cpu":
            torch.cuda.empty_cache()  # the other processes need the memory

    def only(self, index: int) -> "Answers":
        part = copy.copy(self)
        part.eager, part._wide = [self.eager[index]], [self._wide[index]]
        return part

    def check(self, call: Callable[[], Any], how: str) -> None:
        with self._bench.alone():
            synchronize(self._bench)
            results = call()
            synchronize(self._bench)
        self.compare(results, how)

    def compare(self, results: Any, how: str) -> None:
        for index, answers in enumerate(zip(_download(results), self.eager, self._wide, strict=True)):
            difference = compare(*answers)
            if difference.verdict == "fault":
                worst = f", most at {list(difference.absolute_index)}" if difference.absolute_index else ""
                raise AssertionError(f"result {index} is wrong {how}{worst}: {difference.reason}")
        self._bench.passed(how)
