"""On a CPU, a scan is one kernel, with the elementwise ops around it."""

import pytest
import torch
from torch.export import Dim

from support import check


def whole(*shape):
    """Small integers, whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).float()


@pytest.mark.parametrize("target", ["cpu:_as-x86-64-v3", "cpu:_as-x86-64-v4"])
@pytest.mark.parametrize(
    ("shape", "dim"), [((60, 257), 1), ((40, 300), 0), ((100_003,), 0), ((900, 3), 0), ((3, 50, 21), 1)]
)
def test_one_pass(shape, dim, target):
    compiled = check(
        lambda x: (x * 2).cumsum(dim) + x, (whole(*shape),), target=target, exact=True, kernels=1
    )
    assert [step.schedule for step in compiled.report().entry_points["main"].steps] == ["scan"]


def test_dynamic_sizes():
    first, *more = ((whole(*sizes),) for sizes in [(20, 30), (4, 8200), (300, 12), (1, 1), (0, 5), (3, 0)])
    shapes = ({0: Dim("rows"), 1: Dim("columns")},)
    check(lambda x: (x.cumsum(0), x.cumsum(1)), first, dynamic_shapes=shapes, more_args=more, exact=True)


def test_readers_that_cannot_share_its_kernel():
    def run(x, y):
        sums = x.cumsum(1)
        blocks = x.view(6, 2, 48).cumsum(2)
        return sums.view(6, 8, 12) * y, sums.softmax(1), blocks.transpose(1, 2) * 2, blocks.flatten(1) + x

    check(run, (whole(6, 96), whole(8, 1)))


@pytest.mark.parametrize("dtype", [torch.int8, torch.bool])
def test_wide_strips_of_bytes(dtype):
    x = whole(32, 1024).to(dtype)
    check(lambda x: (x.cummax(0).values, x.cummin(1).values), (x,), target="cpu:_as-x86-64-v4", exact=True)


def test_a_running_product_overflows_only_where_eagers_does():
    x = torch.tensor([1e-300, 1e200, 1e200, 1e-100], dtype=torch.float64).repeat(40, 10)
    check(lambda x: (x[0].cumprod(0), x.cumprod(1), x.t().contiguous().cumprod(0)), (x,), exact=True)
