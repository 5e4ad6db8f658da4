"""The runtime cuts tasks up for the threads that it has, and no result depends on that."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import aten_aot
from aten_aot import _native
from support import Function, assert_matches
from support.threads import threads

from .contractions import AMX

PRODUCTS = {
    # Its kernel has a large frame and an early exit, with which LLVM's stack probes lost a register.
    "batched": (torch.bmm, (24, 64, 64), (24, 64, 512)),
    "ragged": (lambda x, w: F.linear(x, w).relu(), (131, 700), (200, 700)),
    "convolution": (lambda x, w: F.conv2d(x, w, padding=1), (1, 96, 13, 11), (80, 96, 3, 3)),
}


@pytest.mark.parametrize(
    ("target", "dtype"), [("cpu", torch.float32), ("cpu", torch.bfloat16), (AMX, torch.bfloat16)]
)
@pytest.mark.parametrize("name", PRODUCTS)
def test_results_do_not_depend_on_the_threads(name, target, dtype):
    function, *shapes = PRODUCTS[name]
    args = tuple(torch.randn(shape).to(dtype) for shape in shapes)
    compiled = aten_aot.compile(Function(function), args, target=target)
    with threads(1):
        alone = compiled(*args)
    assert_matches(alone, function(*args), normwise=True)
    for count in (2, 5, 64):
        with threads(count):
            assert_matches(compiled(*args), alone, exact=True)


@pytest.mark.parametrize("sizes", [None, ({0: Dim.DYNAMIC},)])
def test_more_threads_get_more_pieces(sizes):
    model, x = torch.nn.Linear(768, 768).requires_grad_(False), torch.randn(128, 768)
    compiled = aten_aot.compile(model, (x,), dynamic_shapes=sizes)
    with threads(64):
        ((used, pieces),) = _native.time_ranges(lambda: compiled(x))
        assert_matches(compiled(x), model(x), normwise=True)
    with threads(2):
        ((_, few),) = _native.time_ranges(lambda: compiled(x))
    assert used >= 48 and len(pieces) > len(few)
