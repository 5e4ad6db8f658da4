"""Race an AdamW update alone, and whole steps from `export_training`, against eager's fused optimizer.

Dropout is off, so that every runner's weights can be checked against eager's after one step.
"""

import argparse
import copy
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import aten_aot

from .. import timing
from ..arguments import at_least, some_of
from ..case import WrongResultError
from ..report import format_table, significant
from . import workloads

MODELS = ("deeprecommender", "minilm", "resnext50")
# With a smaller epsilon, Adam makes a whole step of a gradient that is only rounding.
make_optimizer = partial(torch.optim.AdamW, lr=1e-4, eps=1e-3)
# Of the distance that the weights have moved. On resnext50, eager itself is 0.04 from a step in f64.
TOLERANCE = 0.1

Step = Callable[[], Any]
Runner = tuple[Step, Callable[[], dict[str, Tensor]]]  # a step, and the weights that it leaves


def update_alone(module: nn.Module, args: tuple[Tensor, ...], compiled: bool) -> Runner:
    module(*args).backward()
    optimizer = make_optimizer(module.parameters(), fused=not compiled)
    step = torch.compile(optimizer.step, backend="aten_aot") if compiled else optimizer.step
    return step, module.state_dict


def whole_step(module: nn.Module, args: tuple[Tensor, ...], compiled: bool) -> Runner:
    optimizer = make_optimizer(module.parameters(), fused=True)
    if compiled:
        trainer = aten_aot.compile(aten_aot.export_training(module, optimizer, args))
        return partial(trainer, *args), trainer.state

    def step() -> None:
        optimizer.zero_grad()
        module(*args).backward()
        optimizer.step()

    return step, module.state_dict


def race(
    make: Callable[..., Runner], module: nn.Module, args: tuple[Tensor, ...], rounds: int
) -> list[float]:
    runners = [make(copy.deepcopy(module), args, compiled) for compiled in (False, True)]
    moves = []
    for step, weights in runners:
        step()
        now = weights()
        moves.append(
            torch.cat([(now.get(n, p) - p).detach().flatten() for n, p in module.named_parameters()])
        )
    if not (error := float((moves[1] - moves[0]).norm() / moves[0].norm())) <= TOLERANCE:
        raise WrongResultError(f"the update is off by {error:.1e}")
    times = timing.race({"eager": runners[0][0], "aten_aot": runners[1][0]}, rounds)
    return list(map(statistics.median, times.values()))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training.updates", description=__doc__)
    parser.add_argument("--models", type=some_of(MODELS), default=MODELS, help="default: all")
    parser.add_argument("--rounds", type=at_least(1), default=3, help="default: %(default)s")
    parser.add_argument("--small", action="store_true", help="use the sizes of the tests")
    options = parser.parse_args(arguments)
    rows = [["workload", "what", "eager, ms", "aten-aot, ms", "speed-up"]]
    for name in options.models:
        module, args = workloads.build(name, options.small)
        for layer in module.modules():
            layer.training = isinstance(layer, nn.BatchNorm2d)
        for title, make in (("update", update_alone), ("whole step", whole_step)):
            eager, ours = race(make, module, args, options.rounds)
            rows.append(
                [name, title, significant(eager * 1e3), significant(ours * 1e3), f"{eager / ours:.2f}x"]
            )
    print(format_table("AdamW", rows))


if __name__ == "__main__":
    main()
