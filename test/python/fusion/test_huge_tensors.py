"""Indices beyond 32 bits. Eager would widen such a tensor to sum it, so answers are worked out instead."""

import pytest
import torch
from torch.export import Dim

from support import Function, runnable

COUNT = 2**31 + 4099
MARKS = {0: 3, 2**30 + 1: 5, 2**31 - 1: 7, 2**31: 11, COUNT - 9: 250, COUNT - 1: 13}


@pytest.fixture(scope="module")
def huge():
    tensor = torch.ones(COUNT, dtype=torch.uint8)
    tensor[list(MARKS)] = torch.tensor(list(MARKS.values()), dtype=torch.uint8)
    return tensor


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_more_than_two_billion_bytes(huge, is_dynamic):
    def function(x):
        return x * 2 + 7, x.sum(), x.amax()

    example, shapes = (huge[:9].clone(), (({0: Dim("count")},),)) if is_dynamic else (huge, None)
    program = torch.export.export(Function(function), (example,), dynamic_shapes=shapes)
    mapped, total, largest = runnable(program, target="cpu", fallback=False)(huge)

    assert total == COUNT + sum(mark - 1 for mark in MARKS.values())
    assert largest == 250
    assert mapped[list(MARKS)].tolist() == [(mark * 2 + 7) % 256 for mark in MARKS.values()]
    mapped[list(MARKS)] = 9
    assert mapped.shape == huge.shape
    assert mapped.amin() == mapped.amax() == 9


def test_steps_whose_product_is_beyond_64_bits(check):
    def function(x):
        return x[:: 2**32].clone()[:: 2**32] * 2

    check(function, (torch.randn(5),), dynamic_shapes=({0: Dim.AUTO},), more_args=[(torch.randn(9),)])
