"""Triton's PTX for tensor cores gives PyTorch's answers, and faults planted in it are caught."""

import re

import pytest
import torch
import torch.nn.functional as F
import triton
from torch import bfloat16, float16, float32, int8, int32

from simulator import kernels
from support import assert_matches
from support.ptx import SimulatorError


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


def matmul(dtype, sums, sizes, *, tile=(64, 64, 32), warps=4, stages=3, by_columns=False):
    """A launch, and its answer. The factors are whole numbers, so any order of summing gives it."""
    rows, columns, terms = sizes
    low, high = (-128, 128) if dtype == int8 else (-3, 4)
    left = torch.randint(low, high, (rows, terms)).to(dtype)
    right = torch.randint(low, high, (terms, columns)).to(dtype)
    if by_columns:
        right = right.T.contiguous().T
    out = torch.full((rows, columns), 77, dtype=sums)
    launch = kernels.prepare(
        kernels.matmul,
        (left, right, out, rows, columns, terms, left.stride(0), max(right.stride())),
        out=out,
        grid=(triton.cdiv(rows, tile[0]), triton.cdiv(columns, tile[1])),
        warps=warps,
        stages=stages,
        RIGHT_BY_COLUMNS=by_columns,
        TILE_ROWS=tile[0],
        TILE_COLUMNS=tile[1],
        TILE_TERMS=tile[2],
    )
    return launch, (left.double() @ right.double()).to(sums)


def staged():
    return matmul(bfloat16, float32, (131, 80, 208))


def large():
    return matmul(bfloat16, float32, (128, 256, 320), tile=(128, 128, 64), warps=8, by_columns=True)


MATMULS = {
    "bf16": (staged, ["f32.bf16.bf16.f32", "cp.async.cg", ".x4.trans"]),
    "bf16 in large tiles": (large, ["f32.bf16.bf16.f32", "cp.async.cg"]),
    "f16 in five stages": (
        lambda: matmul(float16, float32, (70, 48, 400), tile=(32, 32, 32), warps=2, stages=5),
        ["f32.f16.f16.f32", "cp.async.cg"],
    ),
    "f16 of odd sizes": (lambda: matmul(float16, float32, (67, 45, 99)), ["f32.f16.f16.f32", "ldmatrix"]),
    "f16 with f16 sums": (
        lambda: matmul(float16, float16, (33, 32, 112), tile=(32, 32, 16), warps=1, stages=2),
        ["f16.f16.f16.f16", "cp.async"],
    ),
    "tf32 of odd sizes": (
        lambda: matmul(float32, float32, (35, 41, 77), tile=(32, 32, 16)),
        ["f32.tf32.tf32.f32", "cp.async.ca"],
    ),
    "int8": (
        lambda: matmul(int8, int32, (100, 75, 336), tile=(64, 64, 64), stages=4, by_columns=True),
        ["s32.s8.s8.s32", "cp.async.cg"],
    ),
    "int8 of odd sizes": (lambda: matmul(int8, int32, (37, 43, 131), tile=(32, 32, 32)), ["s32.s8.s8.s32"]),
}


@pytest.mark.parametrize("name", MATMULS)
def test_matmul(name):
    make, instructions = MATMULS[name]
    launch, want = make()
    assert [text for text in instructions if text not in launch.ptx] == []
    launch.run()
    assert_matches(launch.out, want, exact=True)


@pytest.mark.parametrize(("dtype", "causal", "width"), [(float16, False, 64), (bfloat16, True, 32)])
def test_attention(dtype, causal, width):
    heads, length, tile = 2, 203, 64
    queries, keys, values, out = torch.randn(4, heads, length, width).to(dtype)
    launch = kernels.prepare(
        kernels.attention,
        (queries, keys, values, out, length, width**-0.5),
        out=out,
        grid=(triton.cdiv(length, tile), heads),
        warps=4,
        stages=3,
        CAUSAL=causal,
        WIDTH=width,
        TILE=tile,
    )
    assert "mma.sync" in launch.ptx and "cp.async" in launch.ptx
    launch.run()
    want = F.scaled_dot_product_attention(queries.double(), keys.double(), values.double(), is_causal=causal)
    assert_matches(out, want.to(dtype), normwise=True)


def test_counters():
    launch, _ = large()
    counters = launch.run(count=True)
    left, right, _ = (tensor.reads for tensor in counters.tensors)
    # Both blocks read all of the left factor, and each reads half of the right.
    assert (left.bytes, left.distinct_bytes) == (2 * 128 * 320 * 2, 128 * 320 * 2)
    assert right.bytes == right.sectors * 32 == right.accesses_by_width[4] * 16 == 256 * 320 * 2
    assert counters.shared_requests > 0 and counters.bank_conflicts == 0


def test_much_shared_memory_must_be_asked_for():
    launch, _ = large()
    with pytest.raises(SimulatorError, match="65536 bytes of dynamic shared memory, and the limit is 49152"):
        launch.run(raise_shared_limit=False)
    launch._replace(shared_bytes=163 << 10).run()
    with pytest.raises(SimulatorError, match="cuFuncSetAttribute"):
        launch._replace(shared_bytes=(163 << 10) + 1).run()


def mutate(launch, pattern, replacement):
    ptx, count = re.subn(pattern, replacement, launch.ptx)
    assert count
    return launch._replace(ptx=ptx)


@pytest.mark.parametrize(
    ("pattern", "replacement", "finding"),
    [
        (r"cp\.async\.wait_group\s+[1-9];", "", "has not waited for"),
        (r"wait_group\s+([1-9])", lambda match: f"wait_group {int(match[1]) + 1}", "has not waited for"),
        (r"cp\.async\.commit_group\s*;", "", "has not waited for"),
        (r"(cp\.async\.wait_group\s+[1-9];)\s*(bar\.sync\s+0;)", r"\2 \1", "race: |has not waited for"),
    ],
    ids=["no wait", "too short a wait", "no commit", "barrier before the wait"],
)
def test_planted_fault_is_found(pattern, replacement, finding):
    launch, _ = staged()
    with pytest.raises(SimulatorError, match=finding):
        mutate(launch, pattern, replacement).run()


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"\.trans", ""), (r"(mma\.sync[^}]*}, { %r\d+), (%r\d+), (%r\d+)", r"\1, \3, \2")],
    ids=["no transposition", "two registers of A swapped"],
)
def test_planted_layout_gives_a_wrong_answer(pattern, replacement):
    launch, want = staged()
    mutate(launch, pattern, replacement).run()
    assert (launch.out != want).float().mean() > 0.9
