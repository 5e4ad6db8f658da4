"""Draws models of a few random matmuls, layers, convolutions or attentions."""

from functools import partial
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from support import Function, assert_matches
from support.compare import nearer, widen

from .gradients import noise
from .table import random

CASES_PER_MODEL = 5
DTYPES = (torch.float32,) * 3 + (torch.float64, torch.float16, torch.bfloat16)
# Only these reach the tensor cores.
CUDA_DTYPES = (torch.float16, torch.bfloat16) * 3 + (torch.float32,) * 2 + (torch.float64,)
# Around the edges of vectors, tiles and panels.
SIZES = (1, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 40, 48, 64, 65, 130)


class Case(NamedTuple):
    label: str
    function: object
    # Each operand's shape, given the one size that may be dynamic.
    shapes: object
    size: int


def matmul(pick):
    sizes = [pick((1, 1, 2, 5)), pick(SIZES), pick(SIZES), pick((*SIZES, 300, 514))]
    varying, flips = pick(range(4)), (pick((False, True)), pick((False, True)))
    is_batched = pick((False, True))

    def shapes(size):
        batch, rows, columns, terms = (size if i == varying else s for i, s in enumerate(sizes))
        left, right = (rows, terms), (terms, columns)
        left, right = (s[::-1] if flip else s for s, flip in zip((left, right), flips, strict=True))
        return [(batch, *left), (batch, *right) if is_batched else right]

    def function(a, b):
        return (a.mT if flips[0] else a) @ (b.mT if flips[1] else b)

    return Case(f"matmul, transposing {flips}", function, shapes, sizes[varying])


def layer(pick):
    """A linear layer with what usually comes before and after it."""
    sizes = [pick((1, 1, 2, 3, 8, 11, 16, 17, 70)), pick(SIZES), pick((24, 64, 100, 136, 576, 1031, 1536))]
    varying, norm = pick((0, 0, 1, 2)), pick((None, F.rms_norm, F.layer_norm))
    after = pick(("nothing", "bias", "residual", "gate"))

    def shapes(size):
        rows, columns, terms = (size if i == varying else s for i, s in enumerate(sizes))
        return [(rows, terms), (columns, terms), (columns, terms), (columns,), (rows, columns)]

    def function(x, weight, up, bias, residual):
        x = (norm(x, x.shape[-1:]) if norm else x) / 16
        y = F.linear(x, weight, bias if after == "bias" else None)
        if after == "gate":
            return F.silu(y) * F.linear(x, up)
        return y + residual if after == "residual" else y.relu()

    return Case(f"layer with {norm and norm.__name__} and {after}", function, shapes, sizes[varying])


def convolution(pick):
    rank, groups = pick((1, 2, 2, 2, 3)), pick((1, 1, 1, 2, 3, 5, 18))
    inputs = pick(SIZES if groups == 1 else (1, 1, 2, 3, 4, 8, 10))
    outputs = pick(SIZES if groups == 1 else (inputs, inputs, 1, 2, 5))
    window, stride, padding, dilation = (
        [pick(choices) for _ in range(rank)]
        for choices in ((1, 2, 3, 3), (1, 1, 2, 3), (0, 0, 1, 2), (1, 1, 2))
    )
    image = [(w - 1) * d + pick((1, 2, 4, 9)) for w, d in zip(window, dilation, strict=True)]
    is_transposed = pick((False, False, False, True))
    if is_transposed:
        padding = [min(p, (w - 1) // 2) for p, w in zip(padding, window, strict=True)]
    weight = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
    batch = pick((1, 1, 2, 3))
    options = {"stride": stride, "padding": padding, "dilation": dilation, "transposed": is_transposed}
    options |= {"output_padding": [0] * rank, "groups": groups}

    def shapes(size):
        return [(size, groups * inputs, *image), (*weight, *window), (groups * outputs,)]

    return Case(f"convolution {options}", partial(torch.convolution, **options), shapes, batch)


def convolution_backward(pick):
    forward, wanted = convolution(pick), pick((0, 1))
    options = forward.function.keywords | {"output_mask": [wanted == 0, wanted == 1, False]}

    def function(x, weight, bias):
        sizes = forward.function(x, weight, bias).shape
        gradient = noise(sizes, x.dtype)
        return torch.ops.aten.convolution_backward(gradient, x, weight, None, **options)[wanted]

    return forward._replace(label=f"gradient {wanted} of {forward.label}", function=function)


def attention(pick):
    sizes = [pick((1, 2)), pick(SIZES), pick(SIZES)]
    varying, heads, sharing = pick(range(3)), pick((1, 2, 3)), pick((1, 1, 2))
    width, value_width = pick((1, 3, 8, 20)), pick((1, 3, 8, 20))
    kind = pick(("plain", "causal", "bias", "mask", "written out"))

    def shapes(size):
        batch, queries, keys = (size if i == varying else s for i, s in enumerate(sizes))
        return [
            (batch, heads * sharing, queries, width),
            (batch, heads, keys, width),
            (batch, heads, keys, value_width),
            (queries, keys),
        ]

    def function(q, k, v, bias):
        if kind == "written out":
            k, v = (t.repeat_interleave(sharing, 1) for t in (k, v))
            wide = torch.promote_types(q.dtype, torch.float32)
            return ((q @ k.mT).to(wide) / 16 + bias).softmax(-1) @ v.to(wide)
        mask = {"bias": bias, "mask": bias > -1}.get(kind)
        return F.scaled_dot_product_attention(
            q, k, v, mask, is_causal=kind == "causal", scale=1 / 16, enable_gqa=True
        )

    return Case(f"{kind} attention", function, shapes, sizes[varying])


KINDS = [matmul, layer, convolution, convolution_backward, attention]


class Model(NamedTuple):
    module: Function
    calls: tuple
    dynamic_shapes: tuple
    # None, or the same in f64. Eager adds up a weight's gradient in its own dtype, one image at a time.
    in_f64: object

    def assert_computed_by(self, compiled, note=""):
        for call in self.calls:
            results = compiled(*call)
            expected = self.module(*call)
            if self.in_f64:
                expected = {
                    k: nearer(results[k], expected[k], wide) for k, wide in self.in_f64(*call).items()
                }
            for label, want in expected.items():
                try:
                    assert_matches(results[label], want, normwise=True)
                except AssertionError as error:
                    pytest.fail(f"{label}: {error}\n{note}")


def draw_model(kind, pick, target):
    dtypes = (
        (torch.bfloat16,) if target.endswith(("bf16", "amx")) else CUDA_DTYPES if "cuda" in target else DTYPES
    )
    runs, calls, dynamic_shapes = {}, ([], [], []), []
    for number in range(CASES_PER_MODEL):
        case, dtype = kind(pick), pick(dtypes)
        sizes = (case.size + 1, 2, pick(SIZES) + 1) if pick((False, False, True)) else (case.size,) * 3
        operands = []
        for position, shapes in enumerate(zip(*map(case.shapes, sizes), strict=True)):
            dims = {
                dim: Dim.DYNAMIC for dim, same in enumerate(zip(*shapes, strict=True)) if len(set(same)) > 1
            }
            if not dims and pick((False, position > 0, True)):
                operands.append(random(dtype, *shapes[0]))  # a constant
                continue
            operands.append(len(dynamic_shapes))
            dynamic_shapes.append(dims)
            for call, shape in zip(calls, shapes, strict=True):
                call.append(random(dtype, *shape))
        runs[f"{number}: {case.label} of {case.shapes(sizes[0])} in {dtype}, at {sizes}"] = (case, operands)

    def run_all(*args, convert=lambda operand: operand):
        return {
            label: case.function(*(convert(args[o] if isinstance(o, int) else o) for o in operands)).flatten()
            for label, (case, operands) in runs.items()
        }

    in_f64 = partial(run_all, convert=widen) if kind is convolution_backward else None
    return Model(Function(run_all), tuple(map(tuple, calls)), (tuple(dynamic_shapes),), in_f64)
