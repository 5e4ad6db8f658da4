"""Where eager raises an error, a compiled model must not give an answer."""

import math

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
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(x, divisor * (x < 18))
    assert torch.equal(compiled(x, divisor), divide(x, divisor))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        pytest.param(lambda x, i: x[i] * 2, IndexError, id="subscript"),
        pytest.param(lambda x, i: x.index_reduce(0, i, x, "amin"), IndexError, id="index_reduce"),
        pytest.param(lambda x, i: F.embedding(i, x), IndexError, id="embedding"),
        pytest.param(lambda x, i: x.gather(1, i[None]), RuntimeError, id="gather"),
        pytest.param(lambda x, i: x.scatter(1, i[None], 1.0), RuntimeError, id="scatter"),
        pytest.param(lambda x, i: F.nll_loss(x, i), IndexError, id="target"),
        pytest.param(lambda x, i: x[i].long() // (i - 1), IndexError, id="beside_another_kind"),
        pytest.param(lambda x, i: x[i % 3].long() // (i - 3), RuntimeError, id="the_other_kind"),
        pytest.param(
            lambda x, i: torch.ops.aten._functional_assert_async.msg((i < 3).all(), "index too large", x),
            RuntimeError,
            id="message_that_starts_with_index",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_an_error_has_the_type_that_it_has_in_eager(target, function, error):
    x, good, bad = torch.arange(9.0).view(3, 3), torch.tensor([0, 2, 0]), torch.tensor([0, 3, 0])
    compiled = runnable(Function(function), (x, good), target=target, fallback=False)
    for model in (function, compiled):
        with pytest.raises(error):
            model(x, bad)


def test_hyperbolic_functions_reach_the_largest_f64(target):
    """Eager's vector lanes overflow here, though its scalar tail does not."""
    x = torch.full((9,), -710.0, dtype=torch.float64)
    sinh, cosh = runnable(Function(lambda x: (x.sinh(), x.cosh())), (x,), target=target)(x)
    assert sinh.tolist() == pytest.approx([math.sinh(-710)] * 9, rel=1e-13)
    assert cosh.tolist() == pytest.approx([math.cosh(-710)] * 9, rel=1e-13)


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


def _bag(x, offsets):
    return F.embedding_bag(torch.arange(3), x, offsets)


@pytest.mark.parametrize(
    ("function", "good", "bad", "message"),
    [
        pytest.param(lambda x, i: x.index_add(0, i, x), [0, 1, 1], [0, -1, 1], "range", id="index_add"),
        pytest.param(lambda x, i: x.index_copy(0, i, x), [0, 2, 1], [0, -1, 1], "range", id="index_copy"),
        pytest.param(lambda x, i: x.index_reduce(0, i, x, "amin"), [0] * 3, [3] * 3, "range", id="reduce"),
        pytest.param(lambda x, i: x.put(i, x[0]), [-6, 5], [0, 6], "range", id="put"),
        pytest.param(lambda x, m: x.masked_scatter(m > 0, x[:2]), [0, 1], [1, 1], "fewer", id="mask"),
        pytest.param(
            lambda x, p: F.binary_cross_entropy(p, x[0]), [0.0, 1.0], [0.0, 1.5], "between", id="probability"
        ),
        pytest.param(_bag, [0, 3], [1, 2], "offsets", id="first_offset"),
        pytest.param(_bag, [0, 3], [0, 4], "offsets", id="last_offset"),
        pytest.param(
            lambda x, n: x.repeat_interleave(n, 1, output_size=3), [1, 2], [2, 2], "add up", id="repeats"
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_data_that_eager_refuses(target, function, good, bad, message):
    x, good, bad = torch.arange(6.0).view(3, 2), torch.tensor(good), torch.tensor(bad)
    compiled = runnable(Function(function), (x, good), target=target, fallback=False)
    with pytest.raises((RuntimeError, IndexError)):
        function(x, bad)
    with pytest.raises((RuntimeError, IndexError), match=message):
        compiled(x, bad)
    assert torch.equal(compiled(x, good), function(x, good))
