"""The strides that the importer gives a result are eager's, whatever those of the operands."""

import random

import pytest
import torch

from aten_aot._importer import corrections
from aten_aot._torch import schemas
from support import assert_matches

aten = torch.ops.aten
DTYPES = [torch.float32, torch.float32, torch.float16, torch.int32]


def operand(rng, shape, dtype=None):
    sizes = [1 if rng.random() < 0.2 else size for size in shape[rng.choice([0, 0, 1]) :]]
    strides, room = [0] * len(sizes), 1
    for dim in rng.sample(range(len(sizes)), len(sizes)):
        if rng.random() < 0.8:
            strides[dim], room = room, room * sizes[dim] + rng.choice([0, 0, 1])
    return torch.ones(room, dtype=dtype or rng.choice(DTYPES)).as_strided(sizes, strides)


def pair(rng, shape):
    return operand(rng, shape), operand(rng, shape)


def choice(rng, shape):
    return operand(rng, shape, torch.bool), *pair(rng, shape)


def subscript(rng, shape):
    source = operand(rng, [2, *shape]).expand(2, *shape)
    indices = [None] * source.dim()
    for dim in rng.sample(range(source.dim()), rng.choice([1, 2])):
        indices[dim] = operand(rng, [3, 2], torch.int64)
    return source, indices


@pytest.mark.parametrize(
    ("op", "draw"),
    [
        (aten.sub.Tensor, pair),
        (aten.div.Tensor, pair),
        (aten.lt.Tensor, pair),
        (aten.floor_divide.default, pair),
        (aten.where.self, choice),
        (aten.index.Tensor, subscript),
    ],
    ids=lambda value: value.__name__,
)
def test_strides_are_those_of_eager(op, draw):
    rng = random.Random(0)
    for _ in range(150):
        args = draw(rng, [rng.randint(2, 4) for _ in range(rng.randint(2, 4))])
        want = op(*args)
        # Start from a layout that is seldom right.
        got = corrections.as_in_eager(op, schemas.bind(op, args, {}), want.contiguous())
        assert_matches(got.copy_(want), want)


def test_a_new_tensor_keeps_its_gaps(check):
    def function(x):
        spaced = x.new_empty_strided((2, 3), (9, 2)).copy_(x)
        return spaced, spaced[1], x.new_empty_strided((2, 3), (0, 2)).fill_(7)

    check(function, (torch.randn(2, 3),), may_fall_back=True)
