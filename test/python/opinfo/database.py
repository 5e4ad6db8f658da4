"""Chooses and generates the samples of the database.

Importing the database takes seconds and changes PyTorch's global settings, so pytest's process never does.
"""

import itertools
import random
import zlib
from dataclasses import dataclass

import numpy
import torch
from torch.testing._internal import common_methods_invocations

from .sample import Sample
from .verdicts import Key

# Random operators reseed through this, which export would drop. A trial seeds each whole model instead.
common_methods_invocations.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)

OPERATORS = {info.full_name: info for info in common_methods_invocations.op_db}


def _is_supported(operator, dtype):
    return OPERATORS[operator].supports_dtype(getattr(torch, dtype), "cpu")


def generate(operator, dtype):
    """Return all samples, which are the same in every run."""
    seed = zlib.crc32(f"{operator} {dtype}".encode())
    for reseed in (torch.default_generator.manual_seed, random.seed, numpy.random.seed):
        reseed(seed)
    info = OPERATORS[operator]
    # OpInfo.sample_inputs would reseed every device for each sample, which takes longer than all the rest.
    inputs = info.sample_inputs_func(info, "cpu", getattr(torch, dtype), False)
    return [
        Sample(Key(operator, dtype, index), info.op, (each.input, *each.args), each.kwargs)
        for index, each in enumerate(inputs)
    ]


@dataclass(frozen=True)
class Selection:
    operators: list[str]
    dtypes: list[str]
    groups: int | None = None  # how many pairs of an operator and a dtype
    each: int | None = None  # how many samples of each pair
    seed: int = 0

    def pairs(self):
        pairs = [pair for pair in itertools.product(self.operators, self.dtypes) if _is_supported(*pair)]
        return _choose(pairs, self.groups, self.seed)

    def __iter__(self):
        for pair in self.pairs():
            yield from _choose(generate(*pair), self.each, f"{self.seed} {pair}")


def _choose(items, count, seed):
    if count is None or count >= len(items):
        return items
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), count))]
