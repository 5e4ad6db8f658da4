"""A result with the right elements is still wrong if its strides or its storage are not eager's."""

import pytest
import torch
from torch import nn

import aten_aot
from support import Function
from support.round_trips import decomposed


def reasons(found):
    return {each.name: each.difference.reason for each in found.comparisons if each.difference.reason}


def test_each_kind_of_other_place_is_a_fault():
    def model(x, ones):
        y = x * 2
        return (x * 3).t(), x[1], x + 0, y, y[0], ones[1], x[:1] * 1

    def other(x, ones):
        y = x * 2
        return (x * 3).t().contiguous(), x[1].clone(), x, y, y[0].clone(), ones[2], (x[0] * 1)[:, None].t()

    args = torch.randn(4, 3), torch.ones(3, 2)
    found = aten_aot.verify(Function(model), args, artifact=aten_aot.compile(Function(other), args))
    assert not found.ok and found.fault is None
    assert reasons(found) == {
        "0": "it has the strides [4, 1] instead of [1, 3]",
        "1": "it has storage of its own, but in eager it shares storage with input args_0",
        "2": "it shares storage with input args_0, but in eager it has storage of its own",
        "4": "it has storage of its own, but in eager it shares storage with result 3",
        "5": "it begins 16 bytes after input args_1, instead of 8",
    }
    assert aten_aot.verify(Function(model), args)


class Total(nn.Module):
    def __init__(self, result):
        super().__init__()
        self.result = result
        self.weight = nn.Parameter(torch.randn(2, 3))
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total += x
        return self.result(self.total), self.weight.t()


@pytest.mark.parametrize("step", [1.0, 0.0])
def test_sharing_with_state_is_compared(step):
    args = (torch.full((3,), step),)
    view, clone = Total(lambda total: total[1:]), Total(lambda total: total[1:].clone())
    clone.weight = view.weight
    for model, other in (view, clone), (clone, view):
        artifact = aten_aot.compile(model, args)
        assert aten_aot.verify(model, args, artifact=artifact)
        (reason,) = reasons(aten_aot.verify(other, args, artifact=artifact)).values()
        assert "a buffer that the model writes" in reason


def test_functional_program_returns_the_input_that_it_writes():
    program = torch.export.export(Function(lambda x, y: (x.add_(1), y[1:])), (torch.ones(3), torch.ones(3)))
    assert aten_aot.verify(decomposed(program))
