"""A kernel writes a whole input or buffer itself, unless that would spoil a read."""

import pytest
import torch
from torch import nn

from support import Function, assert_matches, runnable
from support.memory import largest_allocation


def momentum(p, m, g):
    p.sub_(m * 0.5)  # of the old m
    m.mul_(0.25).add_(g + p)


def swap(p, m, g):
    old = p.clone()
    p.copy_(m * 2)
    m.copy_(old + g)


def read_afterwards(p, m, g):
    return p.relu_().sum(0) + m.copy_(g)[0]


def both_get_one_value(p, m, g):
    m.copy_(p.add_(g))


IN_PLACE = [lambda p, m, g: p.add_(g), lambda p, m, g: p.copy_(g), momentum, both_get_one_value]
THROUGH_A_COPY = [
    lambda p, m, g: p.copy_(p.T + g),
    lambda p, m, g: p.copy_(p.roll(1, 0)),
    lambda p, m, g: p.sub_(p[0].clone()),
    lambda p, m, g: p.copy_(p @ g),
    lambda p, m, g: p.copy_(p.cumsum(0)),
    lambda p, m, g: p.sub_(p.amax(1, keepdim=True)),
    lambda p, m, g: (p * 2, p.add_(g))[0].T.contiguous().sum(1) + p.T[0],
    lambda p, m, g: p.index_fill_(0, torch.tensor([3]), 1).copy_(p.flip(1)),
    lambda p, m, g: (p + g, p.add_(g)),
    lambda p, m, g: (p.sub_(m @ g), m.add_(p)),
    swap,
    read_afterwards,
]


def operands():
    return tuple(torch.randint(-4, 5, (67, 67)).float() for _ in range(3))


@pytest.mark.parametrize("function", IN_PLACE + THROUGH_A_COPY)
def test_writes_match_eager(check, function):
    check(function, operands(), exact=True, may_fall_back=["matmul"])


@pytest.mark.parametrize("function", IN_PLACE)
def test_they_need_no_buffer(function):
    args = operands()
    compiled = runnable(Function(function), args, target="cpu")
    assert largest_allocation(lambda: compiled(*args)) < args[0].nbytes


def test_an_input_may_be_misaligned(target):
    compiled = runnable(Function(momentum), operands(), target=target)
    got, want = ([(torch.arange(67 * 67 + 1.0) * k)[1:].view(67, 67) for k in (1, 2, 3)] for _ in range(2))
    compiled(*got)
    momentum(*want)
    assert all(map(torch.equal, got, want))


def test_a_bad_index_leaves_the_destination_as_it_was():
    total, table = torch.zeros(4), torch.arange(5.0)
    function = Function(lambda total, table, at: total.add_(table[at]))
    compiled = runnable(function, (total, table, torch.arange(4)), target="cpu")
    with pytest.raises(IndexError):
        compiled(total, table, torch.tensor([0, 1, 9, 2]))
    assert not total.any()


def test_state_is_updated_in_each_call(target):
    class Average(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.ones(70, 90))

        def forward(self, x):
            before = self.mean.sum(1)
            return before, self.mean.lerp_(x, 0.5).sum(0)

    model, x = Average(), torch.full((70, 90), 3.0)
    compiled = runnable(Average(), (x,), target=target)
    for _ in range(3):
        for got, want in zip(compiled(x), model(x), strict=True):
            assert_matches(got, want, exact=True)
