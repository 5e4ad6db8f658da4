"""On CUDA, a scan takes one pass over its terms, or two if it has too few rows to fill the GPU."""

from functools import partial

import pytest
import torch
from torch.export import Dim

import support
from benchmarks.counters import count_call
from benchmarks.counters.calls import MULTIPROCESSORS

check = partial(support.check, target="cuda:sm_90")


def whole(*shape, dtype=torch.float32):
    """Small integers, whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).to(dtype)


@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "passes"),
    [
        ((600, 256), 1, torch.float32, 1),
        ((140, 2056), 1, torch.bfloat16, 1),
        ((40, 8448), 0, torch.float32, 1),
        ((2**19 + 2**16,), 0, torch.float32, 2),
        ((3, 200_001), 1, torch.float32, 2),
        ((9000, 64), 0, torch.float32, 2),
    ],
)
def test_passes(shape, dim, dtype, passes):
    x = whole(*shape, dtype=dtype)
    compiled = check(lambda x: (x * 2).cumsum(dim) + 1, (x,), exact=True, kernels=2 * passes - 1)
    launches = count_call(compiled, x)[1]["launches"]
    large = [each for launch in launches for each in launch["operands"] if each["size"] >= x.nbytes]
    assert sum(each["reads"]["bytes"] for each in large) <= passes * x.nbytes
    assert sum(each["writes"]["bytes"] for each in large) == x.nbytes
    assert launches[-1]["schedule"] == "scan"
    assert launches[-1]["blocks"] >= MULTIPROCESSORS


def test_a_sum_in_f32_is_as_accurate_as_eagers_in_f64():
    x = torch.randn(2, 15_000)
    check(lambda x: (x.cumsum(1), x[:, :4000].t().cumsum(0)), (x,), relative=True)


def test_a_running_product_overflows_only_where_eagers_does():
    def run(*tensors):
        rows = [torch.cat([torch.ones_like(x[:, :1]), x], 1) for x in tensors]
        return [each for x in rows for each in (x.cumprod(1), x.t().contiguous().cumprod(0))]

    doubles = torch.tensor([1e-300, -1e200, 1e200, 1e-100], dtype=torch.float64).repeat(3, 10)
    floats = torch.tensor([1e-30] * 7 + [1e30] * 14 + [1e-30] * 7).repeat(3, 2)
    check(run, (doubles, floats), relative=True)


def test_extremes_and_integers_in_blocks():
    def run(x, flags):
        return *x.cummax(0), *x.view(-1, 8).cummin(0), flags.cumsum(0), *flags.cummax(0)

    x = whole(20_000) + torch.arange(20_000) // 1000
    x[19_000] = torch.nan
    check(run, (x, torch.rand(17_001) < 0.001), exact=True)


def test_dynamic_sizes():
    def run(rows, columns):
        return rows.cumsum(1), columns.cumsum(0)

    def inputs(count, length):
        return whole(count, length), whole(length, count)

    count, length = Dim("count"), Dim("length")
    shapes = {0: count, 1: length}, {0: length, 1: count}
    more = [inputs(*sizes) for sizes in [(4, 8200), (5, 4097), (300, 12), (1, 1), (0, 5), (3, 0)]]
    for example in (inputs(600, 20), inputs(2, 5000)):
        check(run, example, dynamic_shapes=shapes, more_args=more, exact=True)


def test_readers_that_cannot_share_its_kernel():
    def run(x, y):
        sums = x.cumsum(1)
        return (
            sums.view(6, 8, 12) * y,
            sums.softmax(1),
            x.sum(1),
            x.view(6, 2, 48).cumsum(2).transpose(1, 2) * 2,
        )

    x, y = whole(6, 96), whole(8, 1)
    launches = count_call(check(run, (x, y)), x, y)[1]["launches"]
    assert sum(launch["schedule"] == "scan" for launch in launches) == 2
