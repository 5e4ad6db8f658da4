"""exp, expm1, log, erf and tanh are our own polynomials, so try them across all of f32."""

import platform

import pytest
import torch

import aten_aot
from benchmarks.workloads import Function

FUNCTIONS = (torch.exp, torch.expm1, torch.log, torch.erf, torch.tanh)
# A narrower level scales exp's result by other code.
TARGETS = ["cpu", "cpu:x86-64-v3"] if platform.machine() == "x86_64" else ["cpu"]
MAX_ULPS = 8


def arguments():
    every_exponent = torch.arange(0, 0x7F800000, 9973, dtype=torch.int32).view(torch.float32)
    limits = torch.finfo(torch.float32)
    edges = torch.tensor([1e-45, limits.tiny, 1, 3.92, 9.02, 87.33655, 88.72284, 103.97208, 104, limits.max])
    near_edges = (edges.view(torch.int32)[:, None] + torch.arange(-1, 2, dtype=torch.int32)).view(
        torch.float32
    )
    positive = torch.cat([every_exponent, near_edges.flatten(), torch.linspace(0, 110, 100_001)])
    return torch.cat([positive, -positive, torch.tensor([torch.nan])])


@pytest.mark.parametrize("level", TARGETS)
def test_error_is_a_few_ulps(level):
    x = arguments()
    model = Function(lambda x: [function(x) for function in FUNCTIONS])
    results = aten_aot.compile(model, (x,), target=level, fallback=False)(x)
    for function, got in zip(FUNCTIONS, results, strict=True):
        exact = function(x.double())
        want = exact.float()
        finite = want.isfinite()
        torch.testing.assert_close(got[~finite], want[~finite], equal_nan=True, msg=function.__name__)
        assert torch.equal(got[finite].signbit(), want[finite].signbit()), function.__name__
        ulp = want.abs().double() - want.abs().nextafter(torch.tensor(0.0))
        ulps = ((got - exact).abs() / ulp.clamp(min=2.0**-149))[finite]
        assert ulps.max() <= MAX_ULPS, f"{function.__name__}({x[finite][ulps.argmax()]})"


def test_bounded_functions_stay_bounded_and_saturate():
    x = arguments()[:-1]
    model = Function(lambda x: (x.erf(), x.tanh()))
    for got in aten_aot.compile(model, (x,), fallback=False)(x):
        assert got.abs().max() == 1
        assert torch.equal(got[x.abs() > 10], x[x.abs() > 10].sign())


def test_scalars_tails_and_halves(check):
    special = torch.tensor([-torch.inf, -1e30, -0.0, 0.0, 1e-40, 0.7, 1e30, torch.inf, torch.nan])
    inputs = special, special.half(), special.bfloat16(), special.double(), torch.tensor(0.7)
    check(lambda *xs: [function(x) for x in xs for function in FUNCTIONS], inputs, relative=True)
