"""Random quantized layers, drawn so that each of the table's instructions for integers computes some."""

import random

import pytest
import torch
import torch.nn.functional as F

from support import Function

from .contractions import AMX
from .random_quantized import QuantizedModel, integers, quantized
from .test_random_schedules import Scheduled

U8, I8, I4 = (torch.uint8, 0, 255), (torch.int8, -128, 127), (torch.int8, -8, 7)
# A target that has the instruction, and the ranges of the activations and the weights that select it.
INSTRUCTIONS = {
    "mma.u8": ("cuda:sm_90", U8, I8),
    "mma.s8": ("cuda:sm_80", I8, I8),
    "tdpbusd": (AMX, U8, I8),
    "tdpbssd": (AMX, I8, I8),
    "vpdpbusd.512": ("cpu:_as-x86-64-v4-vnni", U8, I8),
    "vpdpbusd.256": ("cpu:_as-x86-64-v3-vnni", U8, I8),
    "sdot": ("cpu:_as-armv8-a-dotprod", I8, I8),
    "vpmaddubsw": ("cpu:_as-x86-64-v3", U8, I4),
    "vpmaddubsw.i8": ("cpu:_as-x86-64-v3", U8, I8),
    "vpmaddwd": ("cpu:_as-x86-64-v3", I8, (torch.uint8, 0, 255)),
    "mad.i32": ("cuda:sm_75", I8, I8),
}


def dequantize(values, scale, limits):
    dtype, low, high = limits
    return quantized.dequantize_per_tensor(values, scale, 0, low, high, dtype)


@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_random_layers_match_eager(instruction, tmp_path):
    target, left, right = INSTRUCTIONS[instruction]
    pick = random.Random(instruction).choice
    sizes = [(pick((17, 32, 45)), pick((20, 33, 64, 100)), pick((48, 64, 128, 272, 320))) for _ in range(5)]
    inputs = tuple(integers((rows, terms), *left) for rows, _, terms in sizes)
    weights = [integers((columns, terms), *right) for _, columns, terms in sizes]

    def run(*args, convert=lambda operand: operand):
        return {
            f"{number}: {size}": F.linear(
                convert(dequantize(x, 0.02, left)), convert(dequantize(w, 0.01, right))
            )
            for number, (size, x, w) in enumerate(zip(sizes, args, weights, strict=True))
        }

    model = QuantizedModel(Function(run), (inputs,), None, run)
    scheduled = Scheduled(tmp_path, model.module, inputs, None, target)
    assert f'instruction = "{instruction}"' in scheduled.text
    model.assert_computed_by(scheduled.load({}))
