"""Kernels that memory bounds: the benchmark's patterns, scatters and scans."""

from functools import partial

import torch
from torch import Tensor

from benchmarks import workloads
from benchmarks.workloads import Function
from gpu_check.bench import Bench, Case
from gpu_check.cases.products import DTYPES
from gpu_check.race import Program, race_program


def _pattern_shapes(small: bool) -> dict[str, list[tuple[int, ...]]]:
    """About 32M elements, so that a kernel's start and end are a few percent of its time."""
    count = 16 if small else 32768
    rows, row = (count, 1024), (1024,)
    image, square = ((2, 64, 6, 6), (40, 40)) if small else ((160, 64, 56, 56), (6000, 6000))
    return {
        "bias_gelu": [rows, row],
        "swiglu": [(count, 2048)],
        "residual_layer_norm": [rows, rows, row, row],
        "rms_norm": [rows, row],
        "masked_softmax": [(2, 8, count // 8, 512), (2, 1, 1, 512)],
        "rope": [(8, 16, count // 8, 64), (count // 8, 64), (count // 8, 64)],
        "scale_add_relu": [image, image, (64, 1, 1), (64, 1, 1)],
        "group_norm_silu": [image, (64,), (64,)],
        "column_sum": [(count * 4, 256)] * 2,
        "transpose_add": [square, square],
        "layer_norm_backward": [rows, rows, row],
        "adam_step": [(count * 512,)] * 4,
    }


def _pattern(name: str, dtype: torch.dtype, bench: Bench) -> None:
    inputs = tuple(torch.randn(shape).to(dtype) for shape in _pattern_shapes(bench.setup.small)[name])
    race_program(bench, Program(workloads.build(name)[0], inputs, aim="bandwidth"))


PATTERNS: dict[str, Case] = {
    f"{name}_{dtype}": partial(_pattern, name, DTYPES[dtype])
    for name in workloads.PATTERNS
    for dtype in ("f32", "bf16")
    if (name, dtype) != ("layer_norm_backward", "bf16")  # eager on CUDA takes its statistics only in f32
}


def _embedding_gradient(dtype: torch.dtype, skew: int, bench: Bench) -> None:
    """A `skew` above 1 makes a few tokens far more frequent than the rest, as in text."""
    tokens, width, vocabulary = (96, 32, 300) if bench.setup.small else (16384, 768, 50257)

    def function(gradient: Tensor, index: Tensor) -> Tensor:
        return torch.ops.aten.embedding_dense_backward(gradient, index, vocabulary, -1, False)

    index = (torch.rand(tokens) ** skew * (vocabulary - 1)).long()
    race_program(bench, Program(Function(function), (torch.randn(tokens, width).to(dtype), index)))


def _index_add(bench: Bench) -> None:
    edges, nodes = (200, 50) if bench.setup.small else (1_000_000, 100_000)
    inputs = torch.randn(nodes, 64), torch.randint(nodes, (edges,)), torch.randn(edges, 64)
    race_program(bench, Program(Function(lambda x, index, y: x.index_add(0, index, y)), inputs))


def _scatter_add(bench: Bench) -> None:
    updates, size = (500, 100) if bench.setup.small else (4_000_000, 1_000_000)
    inputs = torch.randn(size), torch.randint(size, (updates,)), torch.randn(updates)
    race_program(bench, Program(Function(lambda x, index, y: x.scatter_add(0, index, y)), inputs))


SCATTERS: dict[str, Case] = {
    "embedding_gradient": partial(_embedding_gradient, torch.float32, 1),
    "embedding_gradient_skewed_bf16": partial(_embedding_gradient, torch.bfloat16, 4),
    "index_add": _index_add,
    "scatter_add": _scatter_add,
}


def _scan(shape: tuple[int, ...], small: tuple[int, ...], dim: int, dtype: torch.dtype, bench: Bench) -> None:
    x = torch.randn(small if bench.setup.small else shape).to(dtype)
    race_program(bench, Program(Function(lambda x: x.cumsum(dim)), (x,)))


SCANS: dict[str, Case] = {
    "rows": partial(_scan, (8192, 4096), (5, 300), 1, torch.float32),
    "rows_bf16": partial(_scan, (8192, 4096), (5, 300), 1, torch.bfloat16),
    "columns": partial(_scan, (4096, 8192), (100, 40), 0, torch.float32),
    "long": partial(_scan, (1 << 25,), (20000,), 0, torch.float32),
}
