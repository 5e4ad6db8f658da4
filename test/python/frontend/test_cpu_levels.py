"""One artifact for several CPUs."""

import platform

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot import _native

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are those of x86-64")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, x = nn.Sequential(nn.Linear(512, 512), nn.Tanh()), torch.randn(9, 512)
    folder = tmp_path_factory.mktemp("levels")
    for levels in ("x86-64-v3", "armv8-a,x86-64-v3,x86-64-v4,x86-64-v3"):
        aten_aot.compile(model, (x,), target=f"cpu:{levels}").save(folder / f"{levels.count(',')}.aot")
    return folder / "0.aot", folder / "3.aot", x, model(x).detach()


@pytest.mark.parametrize("hidden", ["", "sve,avx512f"])
def test_each_level_gives_eagers_answer(saved, hidden, monkeypatch):
    _, several, x, expected = saved
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", hidden)
    torch.testing.assert_close(aten_aot.load(several)(x), expected)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="it needs AVX-512")
def test_the_best_level_is_chosen(saved, monkeypatch):
    chosen = _native.Model.load(saved[1], defer=True)
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", "avx512f")
    with pytest.raises(RuntimeError, match="needs 'avx512f'"):
        chosen.prepare()


def test_weights_are_stored_once(saved):
    narrow, several, *_ = saved
    assert several.stat().st_size < 1.2 * narrow.stat().st_size


def test_a_cpu_that_fits_none_is_told_what_it_lacks(saved, monkeypatch):
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", "fma,avx512f")
    with pytest.raises(RuntimeError, match="needs 'fma', which this CPU lacks"):
        aten_aot.load(saved[1])
