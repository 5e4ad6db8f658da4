"""Graphs of any number of ops, in the shapes that strain different parts of a compiler."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

WIDTH = 32


class Stack(nn.Module):
    """Residual blocks, each with weights of its own."""

    def __init__(self, ops: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(ops // 4)
        )

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = x + block(x)
        return x


class Repeated(nn.Module):
    """Gives `function` the input and a number of steps, each of four ops."""

    def __init__(self, function: Callable[[Tensor, int], Tensor], ops: int) -> None:
        super().__init__()
        self.function, self.steps = function, ops // 4

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, self.steps)


def _chain(x: Tensor, steps: int) -> Tensor:
    """Its numbers never repeat, so neither do its kernels."""
    for step in range(steps):
        x = (x * 0.5 + step / steps).abs() - 0.25
    return x


def _sum(x: Tensor, steps: int) -> Tensor:
    """All branches are computed before the first is added."""
    first, *others = [(x + step / steps).relu() * 0.5 for step in range(steps)]
    return sum(others, first)


def _concatenate(x: Tensor, steps: int) -> Tensor:
    return torch.cat([((x + step / steps).relu() * 0.5).amax(1, keepdim=True) for step in range(steps)], 1)


def _write(x: Tensor, steps: int) -> Tensor:
    """Adds each column to the next, in place."""
    x = x.clone()
    for step in range(steps):
        x[:, (step + 1) % WIDTH].add_(x[:, step % WIDTH] * 0.25)
    return x


GRAPHS: dict[str, Callable[[int], nn.Module]] = {
    "stack": Stack,
    "chain": lambda ops: Repeated(_chain, ops),
    "sum": lambda ops: Repeated(_sum, ops),
    "cat": lambda ops: Repeated(_concatenate, ops),
    "writes": lambda ops: Repeated(_write, ops),
}


def export(module: nn.Module, example: Tensor, dynamic: bool) -> ExportedProgram:
    with torch.no_grad():
        return torch.export.export(
            module, (example,), dynamic_shapes=({0: Dim.DYNAMIC},) if dynamic else None
        )
