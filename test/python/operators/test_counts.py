"""A count in floats would stall: at 2^24 in f32, at 2,048 in f16 and at 256 in bf16."""

import pytest
import torch
import torch.nn.functional as F

import aten_aot
from support import Function, check

BEYOND_F32 = 2**24 + 2**20


def test_counts_beyond_two_to_the_24():
    def counts(one, zero):
        ones, zeros = one.expand(BEYOND_F32), zero.expand(BEYOND_F32)
        return {
            "histc": ones.histc(2, 0, 4)[0],
            "norm": torch.linalg.vector_norm(ones, 0),
            "nll_loss": F.nll_loss(-ones[:, None], zeros, reduction="sum"),
            "scatter mean": one.scatter_reduce(0, zeros, ones, "mean", include_self=False)[0] * BEYOND_F32,
            "index mean": one.index_reduce(0, zeros, ones, "mean")[0] * BEYOND_F32,
            "mean": ones.mean() * BEYOND_F32,
            "pool": F.avg_pool1d(ones[None], BEYOND_F32)[0, 0] * BEYOND_F32,
        }

    args = torch.ones(1), torch.zeros(1, dtype=torch.int64)
    results = aten_aot.compile(Function(counts), args)(*args)
    assert {name: result.item() for name, result in results.items()} == dict.fromkeys(results, BEYOND_F32)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_counts_in_half_precision(dtype):
    def means(x, zeros):
        return (
            x[:1].scatter_reduce(0, zeros, x, "mean"),
            F.embedding_bag(zeros, x[:, None] * 32, zeros[:1], mode="mean"),
            F.nll_loss(x[:, None], zeros),
            F.adaptive_avg_pool1d(x[None], 1),
            torch.linalg.vector_norm(x, 0),
            torch.ops.aten.embedding_dense_backward(x[:, None], zeros, 1, -1, True),
        )

    check(means, (torch.ones(5000, dtype=dtype), torch.zeros(5000, dtype=torch.int64)), or_f64=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_the_count_of_a_mean_of_bytes_wraps_as_its_sum_does(dtype):
    def means(x, places):
        return x[:3].scatter_reduce(0, places, x, "mean", include_self=False)

    places = torch.arange(3).repeat_interleave(torch.tensor([200, 256, 300]))
    check(means, (torch.ones(756, dtype=dtype), places))
