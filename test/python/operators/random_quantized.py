"""Draws models of a few random matmuls and convolutions, with one or both factors quantized."""

import math

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # registers PT2E's operators
import torch.nn.functional as F
from torch.export import Dim

from support import Function

from .random_contractions import CASES_PER_MODEL, SIZES, Case, Model, convolution, matmul

quantized = torch.ops.quantized_decomposed
RANGES = [
    (torch.int8, -128, 127),
    (torch.int8, -127, 127),
    (torch.uint8, 0, 255),
    (torch.int8, -8, 7),
    (torch.uint8, 0, 15),
]


def linear(pick):
    sizes = [pick((1, 1, 2, 3, 11, 16, 32, 70)), pick(SIZES), pick((32, 64, 96, 160, 576, 1031, 2624))]

    def shapes(size):
        return [(size, sizes[2]), (sizes[1], sizes[2]), (sizes[1],)]

    return Case("linear", F.linear, shapes, sizes[0])


QUANTIZED_KINDS = [linear, matmul, convolution]


def integers(shape, dtype, low, high):
    """Many are at the ends, where a sum of two products would saturate 16 bits."""
    values = torch.randint(2 * low - high, 2 * high - low + 1, shape)
    return values.clamp(low, high).to(dtype)


def draw_weight(pick, shape):
    """Return a description, and a function that gives the weight in a dtype."""
    dtype, low, high = pick(RANGES)
    values, is_symmetric = integers(shape, dtype, low, high), pick((True, True, False))
    group = pick([None, 0, 0, *(size for size in (16, 32, 32) if len(shape) == 2 and shape[1] % size == 0)])
    count = 1 if group is None else shape[0] if group == 0 else math.prod(shape) // group
    scales = (torch.rand(count) + 0.5) / (high - low)
    zeros = torch.zeros(count, dtype=torch.int64) if is_symmetric else torch.randint(low, high + 1, (count,))
    scale, zero = float(scales[0]), int(zeros[0])

    def weight(result):
        if group is None:
            return quantized.dequantize_per_tensor(values, scale, zero, low, high, dtype, out_dtype=result)
        if group == 0:
            return quantized.dequantize_per_channel(
                values, scales, zeros, 0, low, high, dtype, out_dtype=result
            )
        return quantized.dequantize_per_channel_group(values, scales, zeros, low, high, dtype, group, result)

    return f"{dtype} in [{low}, {high}], groups {group}, symmetric {is_symmetric}", weight


def draw_activation(pick, may_be_float):
    """Return a description, a function that makes an input, and one that gives its floats."""
    form = pick(("float32", "bfloat16") * may_be_float + ("static", "static", "zero point 0", "dynamic"))
    if "float" in form:
        return form, lambda shape: torch.randn(shape, dtype=getattr(torch, form)), lambda x: x
    dtype, low, high = pick(RANGES[:3])
    if form == "dynamic":

        def round_trip(x):
            parameters = *quantized.choose_qparams.tensor(x, low, high, 1e-7, dtype), low, high, dtype
            return quantized.dequantize_per_tensor.tensor(
                quantized.quantize_per_tensor.tensor(x, *parameters), *parameters
            )

        return f"dynamic {dtype}", lambda shape: torch.randn(shape) + 1, round_trip
    zero = 0 if form == "zero point 0" else pick((low, high, 3, 100))
    return (
        f"{dtype} less {zero}",
        lambda shape: integers(shape, dtype, low, high),
        lambda x: quantized.dequantize_per_tensor(x, 0.02, zero, low, high, dtype),
    )


class QuantizedModel(Model):
    def assert_computed_by(self, compiled, note=""):
        for call in self.calls:
            results = compiled(*call)
            # A result may be small by chance, so its error is held against the size of its terms.
            squares = self.in_f64(*call, convert=lambda operand: operand.double().square())
            for label, want in self.in_f64(*call, convert=torch.Tensor.double).items():
                error = (results[label] - want).norm() / max(want.norm(), squares[label].sum().sqrt(), 1e-30)
                if not error <= (1e-2 if results[label].dtype == torch.bfloat16 else 1e-5):
                    pytest.fail(f"{label}: off by {error:.1e}\n{note}")


def draw_quantized_model(kind, pick, may_be_float=True):
    runs, calls, dynamic_shapes = {}, ([], [], []), []
    while len(runs) < CASES_PER_MODEL:
        case = kind(pick)
        sizes = (case.size + 1, 2, pick(SIZES) + 1) if pick((False, False, True)) else (case.size,) * 3
        inputs, weights, *biases = zip(*map(case.shapes, sizes), strict=True)
        if len(set(weights)) > 1:
            continue
        (left, make, floats), (right, weight) = (
            draw_activation(pick, may_be_float),
            draw_weight(pick, weights[0]),
        )
        dims = [dim for dim, same in enumerate(zip(*inputs, strict=True)) if len(set(same)) > 1]
        dynamic_shapes.append(dict.fromkeys(dims, Dim.DYNAMIC))
        for call, shape in zip(calls, inputs, strict=True):
            call.append(make(shape))
        label = f"{len(runs)}: {case.label} of {case.shapes(sizes[0])} at {sizes}, {left} times {right}"
        runs[label] = case.function, floats, weight, [torch.randn(shapes[0]) for shapes in biases]

    def run_all(*args, convert=lambda operand: operand):
        results = {}
        for x, (label, (function, floats, weight, biases)) in zip(args, runs.items(), strict=True):
            x = floats(x)
            operands = x, weight(x.dtype), *(bias.to(x.dtype) for bias in biases)
            results[label] = function(*map(convert, operands)).flatten()
        return results

    return QuantizedModel(Function(run_all), tuple(map(tuple, calls)), (tuple(dynamic_shapes),), run_all)
