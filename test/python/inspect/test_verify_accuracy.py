"""The figures and the verdict for one result."""

import json
import math

import pytest
import torch

from aten_aot._inspect.accuracy import compare
from aten_aot._inspect.copies import widen
from aten_aot._inspect.document import as_json


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def changed(tensor, index, value):
    tensor = tensor.clone()
    tensor[index] = value
    return tensor


def test_figures_of_a_large_transposed_tensor_are_those_of_plain_formulas():
    eager = (random(300_000, 2) + 1000).T
    got = eager + random(2, 300_000) / 100
    got[1, 299_999] += 50
    eager[0, 270_000], got[0, 270_000] = 1e-3, 1.0
    found = compare(got, eager)
    assert found.mismatched == (~torch.isclose(got.double(), eager.double(), 1.3e-6, 1e-5)).sum()
    assert (found.absolute_index, found.relative_index) == ((1, 299_999), (0, 270_000))
    assert (found.absolute, found.relative) == pytest.approx((50, 999), rel=1e-2)
    pairs = torch.stack([got.flatten(), eager.flatten()]).double()
    assert found.correlation == pytest.approx(pairs.corrcoef()[0, 1].item(), abs=1e-12)
    assert (found.count, found.verdict) == (600_000, "fault")


X = random(8, 8)
SPECIAL = torch.tensor([math.nan, math.inf, -math.inf, 1.0, 2.0])
MASKED = X.masked_fill(X > 0, -1e30)
BIG = torch.tensor([2**62, 1])
VERDICTS = {
    "special values": (SPECIAL, SPECIAL.clone(), "exact"),
    "a new NaN": (changed(SPECIAL, 3, math.nan), SPECIAL, "fault"),
    "a lost NaN": (changed(SPECIAL, 0, 1.0), SPECIAL, "fault"),
    "the other infinity": (changed(SPECIAL, 1, -math.inf), SPECIAL, "fault"),
    "rounding beside special values": (SPECIAL * (1 + 1e-7), SPECIAL, "rounding"),
    "an error beside a mask": (changed(MASKED, (0, 0), 3.0), MASKED, "fault"),
    "integers beyond f64": (BIG + torch.tensor([1, 0]), BIG, "fault"),
    "bools": (X > 0, X > 0.5, "fault"),
    "unsigned": (BIG.to(torch.uint64), BIG.to(torch.uint64), "exact"),
    "complex": (torch.complex(X, X), torch.complex(X, X).conj(), "fault"),
    "complex rounding": (torch.complex(X, X) * (1 + 1e-7), torch.complex(X, X), "rounding"),
    "bf16": ((X * 1.004).bfloat16(), X.bfloat16(), "rounding"),
    "f16": ((X * 1.004).half(), X.half(), "fault"),
    "f8": (X.to(torch.float8_e4m3fn), (-X).to(torch.float8_e4m3fn), "fault"),
    "empty": (X[:0], X[:0], "exact"),
    "shape": (X[:4], X, "fault"),
    "dtype": (X.double(), X, "fault"),
    "layout": (X.to_sparse(), X, "fault"),
    "no stored elements": ((X * 0).to_sparse(), (X * 0).to_sparse(), "exact"),
    "a number": (1.0, 1.0 + 1e-8, "rounding"),
    "a wrong number": (3, 4, "fault"),
    "none": (None, X, "fault"),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_verdict(name):
    got, eager, verdict = VERDICTS[name]
    found = compare(got, eager)
    assert found.verdict == verdict
    assert bool(found.reason) == (verdict == "fault")
    json.dumps(json.loads(as_json(vars(found))), allow_nan=False)


def test_a_constant_has_no_correlation():
    assert compare(torch.full((7,), 0.1), torch.full((7,), 0.1)).correlation is None
    assert compare(X, X).correlation == 1


def test_sparse_tensors_are_never_made_dense():
    eager = torch.sparse_coo_tensor([[1], [2]], [1.0], (10**9, 10**9), check_invariants=True)
    got = torch.sparse_coo_tensor([[1, 7], [2, 9]], [1.0, 5.0], eager.shape, check_invariants=True)
    found = compare(got, eager)
    assert (found.mismatched, found.count, found.absolute, found.absolute_index) == (1, 10**18, 5, (7, 9))


def test_the_wide_run_tells_rounding_from_a_fault():
    noise = random(64).flip(0).view(8, 8) / 1000
    assert compare(X + noise, X - noise, X.double()).verdict == "rounding"
    assert compare(X + noise, X, X.double()).verdict == "fault"
    tiny = X * 1e-9  # which any absolute tolerance would pass
    assert compare(tiny * 2, tiny, tiny.double()).verdict == "fault"


def test_widen_copies_and_keeps_strides_and_sharing():
    base, integers = X.clone(), torch.arange(3)
    a, b, c, dtype = widen((base[1:, ::2], base[0].expand(3, 8), integers, torch.bfloat16))
    assert (a.dtype, a.stride(), b.stride(), dtype) == (torch.float64, (8, 2), (0, 1), torch.float64)
    assert a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
    assert torch.equal(a, base[1:, ::2].double())
    assert c.data_ptr() != integers.data_ptr()
