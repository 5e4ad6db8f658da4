"""Where eager raises an error, a compiled model must not give an answer."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from support import Function, runnable


@pytest.mark.parametrize("divide", [torch.floor_divide, torch.remainder, torch.fmod])
def test_integer_division_by_zero(target, divide):
    x, divisor = torch.arange(19), torch.full((19,), 3)
    compiled = runnable(Function(divide), (x, divisor), target=target, fallback=False)
    # The lanes beyond the tail must not count as zeros.
    assert torch.equal(compiled(x, divisor), divide(x, divisor))
    divisor[-1] = 0
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(x, divisor)


def test_lowest_integer_over_minus_one_wraps(target):
    x, divisor = torch.tensor([-(2**63), 6]), torch.tensor([-1, -1])
    compiled = runnable(Function(lambda x, y: (x // y, x % y)), (x, divisor), target=target)
    assert [t.tolist() for t in compiled(x, divisor)] == [[-(2**63), -6], [0, 0]]


@pytest.mark.parametrize(
    ("function", "size"),
    [
        pytest.param(lambda x: x.amax(1), 0, id="maximum_of_nothing"),
        pytest.param(lambda x: x[:, 4] + 1, 4, id="index_beyond_the_end"),
        pytest.param(lambda x: F.pad(x, (4, 4), "reflect"), 4, id="reflection_beyond_the_end"),
        pytest.param(lambda x: F.avg_pool1d(x, 5), 4, id="window_beyond_the_end"),
        pytest.param(lambda x: x.unfold(1, 5, 1) + 1, 4, id="unfold_beyond_the_end"),
    ],
)
def test_size_that_eager_refuses(target, function, size):
    shapes = (({1: Dim.DYNAMIC},),)
    compiled = runnable(Function(function), (torch.randn(3, 19),), dynamic_shapes=shapes, target=target)
    for model in (function, compiled):
        with pytest.raises((RuntimeError, IndexError, ValueError)):
            model(torch.randn(3, size))
