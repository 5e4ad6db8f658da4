"""Autocast and the default dtype are those of the export, whatever is in force at the compile or the call."""

import contextlib

import pytest
import torch
from torch import nn
from torch.export import export

import aten_aot
from benchmarks.workloads import Function
from support.round_trips import reloaded

SECONDS = torch.arange(5) + 1_700_000_000


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def promoting(n):
    return (
        n > 1_700_000_000.5,
        n == 1_700_000_001.0,
        torch.bucketize(1_700_000_001.5, n),
        n / 3,
        (n % 7).sin() + torch.ones(5),
        torch.fft.fft(n % 7).real,
        (n % 7).lgamma(),
        torch.where(n % 2 == 0, n, 0.5),
        n.masked_fill(n % 2 == 0, 2.5),
    )


@pytest.mark.parametrize("forced", [(), ("aten.gt", "aten.div", "aten.sin")])
@pytest.mark.parametrize(
    ("traced", "called"), [(torch.float64, torch.float32), (torch.float32, torch.float64)]
)
def test_default_dtype_of_the_export(traced, called, forced):
    with default_dtype(traced):
        program, expected = export(Function(promoting), (SECONDS,)), promoting(SECONDS)
    with default_dtype(called):
        actual = aten_aot.compile(program, force_fallback=forced)(SECONDS)
    torch.testing.assert_close(actual, expected)


def test_default_dtype_of_a_module_that_only_compares():
    with default_dtype(torch.float64):
        compiled = aten_aot.compile(Function(lambda n: n > 1_700_000_000.5), (SECONDS,))
    assert compiled(SECONDS).tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_program_that_was_exported_under_autocast(half):
    model, x = nn.Sequential(nn.Tanh(), nn.Linear(8, 8), nn.Softmax(-1)), torch.randn(2, 8)
    with torch.autocast("cpu", half):
        program, expected = export(model, (x,)), model(x)
    torch.testing.assert_close(aten_aot.compile(reloaded(program))(x), expected)


@pytest.mark.parametrize("control", ["cond", "loop"])
def test_autocast_reaches_bodies(control):
    def fn(x, weight):
        def product(y):
            return (y @ weight).float()

        with torch.autocast("cpu", torch.bfloat16):
            if control == "cond":
                y = torch.cond(x.sum() > -100, product, torch.neg, (x,))
            else:
                y = torch.while_loop(
                    lambda i, y: i < 2, lambda i, y: (i + 1, product(y)), (torch.tensor(0), x)
                )[1]
        return y, product(x)

    args = torch.randn(4, 8), torch.eye(8)
    rounded, exact = aten_aot.compile(Function(fn), args)(*args)
    assert torch.equal(rounded, args[0].bfloat16().float())
    assert torch.equal(exact, args[0])
