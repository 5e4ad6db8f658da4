"""The programs that a bundle holds. Both hosts build them, the one to compile and the other to compare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from benchmarks import workloads


@dataclass
class Case:
    module: nn.Module
    calls: list[tuple[Tensor, ...]]  # the first is the example
    dynamic_shapes: Any = None
    capturable: bool = True


@torch.library.custom_op("gpu_check::on_host", mutates_args=(), device_types="cpu")
def on_host(x: Tensor) -> Tensor:
    return x.cumsum(0)


on_host.register_fake(torch.empty_like)


def _workload(name: str, dtype: torch.dtype = torch.float32) -> Case:
    module, args = workloads.build(name)
    return Case(module, [tuple(x.to(dtype) if x.is_floating_point() else x for x in args)])


def _odd_sizes() -> Case:
    def function(x: Tensor) -> tuple[Tensor, ...]:
        return x.softmax(1), x.sum(0), x.abs().sum(), x.t().contiguous(), F.pad(x, (1, 2)) * 2

    shapes = [(33, 130), (2, 3), (257, 1031), (3, 70001), (4096, 8)]
    dynamic = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    return Case(workloads.Function(function), [(torch.randn(s),) for s in shapes], ((dynamic,),))


def _indexing() -> Case:
    def function(index: Tensor, table: Tensor) -> tuple[Tensor, ...]:
        return F.embedding(index, table) + 1, table.index_put((index,), table[:50], accumulate=True)

    return Case(workloads.Function(function), [(torch.randint(0, 99, (50,)), torch.randn(99, 40))])


def _attention() -> Case:
    def function(q: Tensor, mask: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q * 2, q, q + 1, mask[:, 1:] / 4).tanh()

    return Case(workloads.Function(function), [(torch.randn(2, 3, 19, 32), torch.randn(19, 20))])


def _cpu_operator() -> Case:
    module = workloads.Function(lambda x: on_host(x * 2) + 1)
    return Case(module, [(torch.randn(100),)], capturable=False)


RACED: dict[str, Callable[[], Case]] = {
    **{name: partial(_workload, name) for name in workloads.PATTERNS},
    **{f"{name}_bf16": partial(_workload, name, torch.bfloat16) for name in workloads.PATTERNS},
    **{name: partial(_workload, name) for name in workloads.MODELS},
}
CASES: dict[str, Callable[[], Case]] = {
    "odd_sizes": _odd_sizes,
    "indexing": _indexing,
    "attention": _attention,
    "lstm": lambda: Case(nn.LSTM(8, 16).eval(), [(torch.randn(5, 3, 8),)]),
    "cpu_operator": _cpu_operator,
    **RACED,
}
