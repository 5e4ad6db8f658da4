"""The instructions that take several terms: that they run, how often, and that their sums are exact."""

import platform

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import aten_aot
from support import Function, assert_matches, emulator

from .contractions import AMX, DOT_LEVELS, LEVELS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator is for x86-64")
emulates_amx = pytest.mark.skipif(torch.cpu._is_amx_tile_supported(), reason="the hardware counts nothing")


@pytest.mark.parametrize("level", [*LEVELS[:2], AMX, *DOT_LEVELS])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8])
def test_no_sum_of_bytes_saturates(dtype, level):
    """With vpmaddubsw, the rows have no outliers, nothing else, a few, and many."""
    ends = torch.iinfo(dtype)
    x = torch.randint(ends.min, ends.max + 1, (23, 1000))
    x[0], x[1], x[2], x[3:9] = 0, ends.max, ends.min, x[3:9] // 2 + 2
    w = torch.randint(-128, 128, (70, 1000), dtype=torch.int8)
    w[0], w[1] = 127, -128
    compiled = aten_aot.compile(Function(lambda x: torch._int_mm(x, w.t())), (x.to(dtype),), target=level)
    assert torch.equal(compiled(x.to(dtype)).long(), x @ w.long().t())


def count(module, x):
    compiled = aten_aot.compile(module, (x,), target=AMX, fallback=False)
    emulator.take_counts()
    result = compiled(x)
    counts = emulator.take_counts()
    assert_matches(result, module(x), normwise=True)
    return counts


@emulates_amx
@torch.no_grad()
def test_amx_loads_one_tile_for_each_product():
    layer = nn.Sequential(nn.Linear(256, 192), nn.GELU()).bfloat16()
    counts = count(layer, torch.randn(128, 256).bfloat16())
    assert counts.products == counts.loads == 128 * 256 * 192 // (16 * 16 * 32)
    assert counts.stores == 128 * 192 // (16 * 16)
    assert 1 <= counts.configurations <= counts.stores / 4


@emulates_amx
def test_amx_computes_convolutions_and_their_gradients():
    weight = torch.randn(64, 64, 3, 3).bfloat16() / 24

    def both_ways(x):
        y = F.conv2d(x, weight, padding=1)
        options = [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, False]
        dx, dw, _ = torch.ops.aten.convolution_backward(x, x, weight, None, *options)
        return torch.cat([y.flatten(), dx.flatten(), dw.flatten() / 16])

    counts = count(Function(both_ways), torch.randn(2, 64, 8, 32).bfloat16())
    assert counts.products == 3 * 512 * 64 * 576 // (16 * 16 * 32)


def test_an_amx_artifact_has_a_plan_for_a_process_without_amx(monkeypatch, tmp_path):
    layer, x = nn.Linear(64, 64).bfloat16(), torch.randn(32, 64).bfloat16()
    aten_aot.compile(layer, (x,), target="cpu:x86-64-v4-amx").save(tmp_path / "model.aot")
    assert b"amx-bf16" in (tmp_path / "model.aot").read_bytes()
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", "amx-tile")
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        assert_matches(aten_aot.load(tmp_path / "model.aot")(x), layer(x), normwise=True)
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", "amx-tile,avx512f")
    with pytest.raises(RuntimeError, match="avx512f") as error:
        aten_aot.load(tmp_path / "model.aot")
    assert "'amx" not in str(error.value)


@pytest.mark.parametrize("level", [LEVELS[0], LEVELS[2], DOT_LEVELS[2]])
def test_one_row_reads_several_panels_of_large_weights(level):
    w = torch.randint(-128, 128, (2100, 1031), dtype=torch.int8)
    halves = w.bfloat16()
    module = Function(
        lambda x: (torch._int_mm(x, w.t()), F.linear(x.float(), w.float()), F.linear(x.bfloat16(), halves))
    )
    x = torch.randint(-128, 128, (1, 1031), dtype=torch.int8)
    want = x.long() @ w.long().t()
    for got in aten_aot.compile(module, (x,), target=level, fallback=False)(x):
        assert_matches(got, want.to(got.dtype), normwise=True)
