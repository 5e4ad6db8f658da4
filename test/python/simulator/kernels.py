"""Triton kernels, and their compilation for a GPU that is not there."""

import functools
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from support.ptx import run_ptx


@triton.jit
def matmul(
    left,
    right,
    out,
    rows,
    columns,
    terms,
    left_stride,
    right_stride,
    RIGHT_BY_COLUMNS: tl.constexpr,
    TILE_ROWS: tl.constexpr,
    TILE_COLUMNS: tl.constexpr,
    TILE_TERMS: tl.constexpr,
):
    row = (tl.program_id(0) * TILE_ROWS + tl.arange(0, TILE_ROWS))[:, None]
    column = (tl.program_id(1) * TILE_COLUMNS + tl.arange(0, TILE_COLUMNS))[None, :]
    sums = tl.zeros((TILE_ROWS, TILE_COLUMNS), out.dtype.element_ty)
    for first in range(0, terms, TILE_TERMS):
        term = first + tl.arange(0, TILE_TERMS)
        across, down = term[None, :], term[:, None]
        place = column * right_stride + down if RIGHT_BY_COLUMNS else down * right_stride + column
        a = tl.load(left + row * left_stride + across, (row < rows) & (across < terms), 0)
        b = tl.load(right + place, (down < terms) & (column < columns), 0)
        sums = tl.dot(a, b, sums, out_dtype=out.dtype.element_ty)
    tl.store(out + row * columns + column, sums, (row < rows) & (column < columns))


@triton.jit
def attention(
    queries, keys, values, out, length, scale, CAUSAL: tl.constexpr, WIDTH: tl.constexpr, TILE: tl.constexpr
):
    """Flash attention: one tile of a head's queries goes through the keys with a running softmax."""
    head = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    row = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    query = tl.load(queries + head + row * WIDTH, row < length, 0)
    peak = tl.full((TILE, 1), -float("inf"), tl.float32)
    total = tl.zeros((TILE, 1), tl.float32)
    sums = tl.zeros((TILE, WIDTH), tl.float32)
    for first in range(0, length, TILE):
        position = first + tl.arange(0, TILE)
        place, inside = head + position[:, None] * WIDTH, position[:, None] < length
        scores = tl.dot(query, tl.trans(tl.load(keys + place, inside, 0))) * scale
        seen = position[None, :] <= (row if CAUSAL else length - 1)
        scores = tl.where(seen, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
        weights, decay = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        total = total * decay + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(query.dtype), tl.load(values + place, inside, 0), sums * decay)
        peak = new_peak
    tl.store(out + head + row * WIDTH, (sums / total).to(query.dtype), row < length)


POINTERS = {
    torch.float32: "*fp32",
    torch.float16: "*fp16",
    torch.bfloat16: "*bf16",
    torch.int8: "*i8",
    torch.int32: "*i32",
}


class Launch(NamedTuple):
    ptx: str
    args: tuple
    out: torch.Tensor
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int

    def run(self, **options):
        return run_ptx(
            self.ptx,
            (*self.args, 0, 0),  # Triton adds two pointers to scratch memory, which these kernels do not use
            outputs=[self.out],
            grid=self.grid,
            threads=self.threads,
            shared_bytes=self.shared_bytes,
            **options,
        )


def prepare(kernel, args, *, out, grid, warps, stages, **constants):
    """Compile for sm_80. Like Triton's launcher, tell it which arguments are multiples of 16."""
    compiled = _compile(kernel, tuple(map(_describe, args)), warps, stages, **constants)
    return Launch(compiled.asm["ptx"], args, out, grid, 32 * warps, compiled.metadata.shared)


def _describe(arg):
    if isinstance(arg, torch.Tensor):
        return POINTERS[arg.dtype], arg.data_ptr() % 16 == 0
    return ("i32", arg % 16 == 0) if isinstance(arg, int) else ("fp32", False)


@functools.cache
def _compile(kernel, arguments, warps, stages, **constants):
    types = [name for name, _ in arguments] + ["constexpr"] * len(constants)
    aligned = {(i,): [["tt.divisibility", 16]] for i, (_, divides) in enumerate(arguments) if divides}
    return triton.compile(
        ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), constants, aligned),
        target=GPUTarget("cuda", 80, 32),
        options={"num_warps": warps, "num_stages": stages},
    )
