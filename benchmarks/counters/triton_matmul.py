"""Triton's code for a product of whole tiles, as a yardstick for ours. Compiling it needs no GPU."""

from collections.abc import Sequence

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def _linear(
    x: tl.tensor,
    weight: tl.tensor,
    result: tl.tensor,
    N: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    TERMS: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    terms = tl.arange(0, TERMS)
    lhs = x + rows[:, None] * K + terms[None, :]
    rhs = weight + columns[None, :] * K + terms[:, None]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for _ in range(K // TERMS):
        sums = tl.dot(tl.load(lhs), tl.load(rhs), sums)
        lhs += TERMS
        rhs += TERMS
    tl.store(result + rows[:, None] * N + columns[None, :], sums.to(tl.bfloat16))


def compile_linear(columns: int, terms: int, block: Sequence[int], warps: int, stages: int) -> bytes:
    """Return a cubin for sm_80. For later GPUs Triton would choose other instructions."""
    sizes = dict(zip(("N", "K", "ROWS", "COLUMNS", "TERMS"), (columns, terms, *block), strict=True))
    pointers = dict.fromkeys(("x", "weight", "result"), "*bf16")
    aligned = {(position,): [["tt.divisibility", 16]] for position in range(len(pointers))}
    source = ASTSource(_linear, pointers | dict.fromkeys(sizes, "constexpr"), sizes, aligned)
    options = {"num_warps": warps, "num_stages": stages}
    return triton.compile(source, target=GPUTarget("cuda", 80, 32), options=options).asm["cubin"]
