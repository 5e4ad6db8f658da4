"""Matmul, convolution and attention. Products of `random` are exact, so any order of summing is."""

import torch
import torch.nn.functional as F

from .table import F32, FLOATS, NAN, Table, random

HALVES = (torch.bfloat16, torch.float16)
# Each level's tiles, in the instructions of whatever CPU runs the tests.
LEVELS = [f"cpu:_as-{level}" for level in ("x86-64-v3", "x86-64-v4", "x86-64-v4-bf16", "armv8-a")]
AMX = "cpu:_as-x86-64-v4-amx"
# These differ from the others only for integers.
DOT_LEVELS = [f"cpu:_as-{level}" for level in ("x86-64-v3-vnni", "x86-64-v4-vnni", "armv8-a-dotprod")]


def matrices(dtype, n=37):
    return {
        "a": random(dtype, n, 22),
        "b": random(dtype, 22, 41),
        "w": random(dtype, 70, 22),
        "bias": random(dtype, 41),
        "stack": random(dtype, 3, n, 22),
        "others": random(dtype, 3, 22, 19),
        "deep": random(dtype, 9, 600 + n),
        "row": random(dtype, 22),
    }


PRODUCTS = [
    lambda a, b: a @ b,
    lambda a, b, bias: torch.addmm(bias, a, b, beta=2, alpha=-3),
    lambda stack, b, bias: F.linear(stack, b.t(), bias).relu(),
    lambda stack, others: stack @ others,
    lambda stack, others: torch.baddbmm(others[:, :1], stack, others),
    lambda a: a.t() @ a,
    lambda deep: deep @ deep.t(),
]

RARER_PRODUCTS = [
    lambda a, w: F.linear(a[:1], w),
    lambda a, b: a[:2] @ b,
    lambda a, row: (F.linear(a, row), a @ row, row @ row),
    lambda a, w: F.linear(w, a[:3]),
    lambda a, b: a[:, :1] @ b[:1],
    lambda a, b, bias: (a[:0] @ b, torch.addmm(bias, a[:, :0], b[:0])),
    lambda a, b, bias: torch.addmm(bias * NAN, a, b, beta=0),
    lambda a, b, bias: torch.addmm(bias, a * NAN, b, alpha=0),
    lambda a, b: (a[::2, 1::3] @ b[::3][:7, 2:]).t().contiguous(),
    lambda stack, w: F.linear(stack.transpose(0, 1), w) + 1,
    lambda stack, b: torch.bmm(stack, b.expand(3, -1, -1)),
    lambda a, b, w: (a @ b)[:, :22] @ w.t() + a @ w.t(),
    lambda a, b: (a @ b).sum(0),
    lambda a, b: torch.cat([a, a]) @ torch.cat([b, b], 1),
]


def images(dtype, n=13):
    return {
        "x": random(dtype, 2, 16, 9, n),
        "rgb": random(dtype, 1, 3, 11, n),
        "odd": random(dtype, 1, 12, 5, n),
        "w": random(dtype, 24, 16, 3, 3),
        "bias": random(dtype, 24),
    }


CONVOLUTIONS = [
    lambda x, w, bias: F.conv2d(x, w, bias, padding=1).relu(),
    lambda x, w: F.conv2d(x, w, stride=2, padding=(2, 1), dilation=(2, 1)),
    lambda x, w: F.conv2d(x, w[..., :1, :1]),
    lambda rgb, w: F.conv2d(rgb, w[:, :3], stride=2, padding=3),
    lambda x, w: F.conv2d(x, w[:16, :1], padding=1, groups=16),
    lambda x, w: F.conv2d(x, w[:16, :4], padding=1, groups=4),
    lambda x, w: F.conv2d(x, w[:, :8], padding=1, groups=2),
    lambda x, w: F.conv_transpose2d(x, w[:16], stride=2, padding=1, output_padding=1),
]

RARER_CONVOLUTIONS = [
    lambda x, w: F.conv1d(x[:, :, 0], w[:, :, 0], padding=2, dilation=2),
    lambda x, w: F.conv3d(x[:, None], w[:5, None, :2], padding=1),
    lambda x, w: F.conv2d(x.contiguous(memory_format=torch.channels_last), w),
    lambda x, w: F.conv2d(x, w[..., :1, :1], stride=2, padding=1),
    lambda x, w: F.conv2d(x, w[..., :2], padding="same"),
    lambda x, w: F.conv2d(x, w[:1], padding=1),
    lambda x, w: F.conv2d(x[:0], w),
    lambda odd, w: F.conv2d(odd, w[:12, :1], padding=1, stride=2, groups=12),
    lambda odd, w: F.conv2d(odd, w[:, :1], padding=1, groups=12),
    lambda odd, w: F.conv2d(odd, w[:12, :2], padding=1, groups=6),
    lambda odd, w: F.conv2d(odd, w[:12, :3], padding=1, groups=4),
    lambda x, w: F.conv2d(x, w[:16, :8], padding=1, groups=2),
    lambda x, w: F.conv2d(F.conv2d(x, w[:16], padding=1).relu() / 64 + x, w[..., :1, :1]),
    lambda rgb, w: F.conv_transpose2d(rgb, w[:3], stride=(3, 1), dilation=2),
    lambda x, w, bias: F.conv_transpose2d(x, w[:16, :6], bias, stride=2, padding=3, groups=4),
    lambda x, w: F.conv_transpose1d(x[:, :, 0], w[:16, :1, 0], stride=2, groups=16),
]


def heads(dtype, n=21):
    mask = torch.rand(2, 1, n, n + 3) < 0.7
    mask[0, 0, 2] = False
    return {
        "q": random(dtype, 2, n, 4, 16).transpose(1, 2) / 4,
        "k": random(dtype, 2, 4, n + 3, 16) / 4,
        "v": random(dtype, 2, 4, n + 3, 10),
        "mask": mask,
        "bias": random(dtype, 4, n, n + 3),
    }


attend = F.scaled_dot_product_attention
ATTENTION = [
    lambda q, k, v: attend(q, k, v),
    lambda q, k, v, mask: attend(q, k, v, mask),
    lambda q, k, v: attend(q, k, v, is_causal=True, scale=0.5),
    lambda q, k, v, bias: attend(q, k[:, :2], v[:, :2], bias, enable_gqa=True),
    # Written out, a row with nothing to attend to gives NaN.
    lambda q, k, v, mask: (q @ k.mT / 4).masked_fill(~mask, -torch.inf).softmax(-1) @ v,
]

RARER_ATTENTION = [
    lambda q, k, v: attend(q[:, :, :1], k, v),
    lambda q, k, v: attend(q[0, 0], k[0, 0], v[0, 0]),
    lambda q, k, v: attend(q, k[:1, :1], v[:, :1]),
    lambda q, k, v: attend(q, k[:, :, :1], v[:, :, :1]),
    lambda q, k, v, mask: attend(q, k, v, mask[:, :, :1]),
    lambda q, k: attend(attend(q, k, k), k, k),
    lambda q, k, v: (weights := (q @ k.mT).softmax(-1), weights @ v),
    lambda q, k, v, bias: ((q @ k.mT).tanh() * 3 + bias).log_softmax(-1) @ v,
    lambda q, k, v: (q @ k.mT).softmax(-2) @ v,
]


def narrow(dtype):
    return {
        "x": random(dtype, 19, 64),
        "bytes": random(torch.int8, 19, 64),
        "w": random(torch.int8, 48, 64),
        "packed": random(torch.uint8, 48, 32),
        "scales": random(dtype, 2, 48, 2),
    }


NARROW_PRODUCTS = [
    lambda bytes, w: torch._int_mm(bytes, w.t()),
    lambda x, w, scales: torch._weight_int8pack_mm(x, w, scales[0, :, 0].clone()),
    lambda x, packed, scales: torch._weight_int4pack_mm_for_cpu(x, packed, 32, scales),
]

TABLES = [
    Table("narrow_products", narrow, F32, NARROW_PRODUCTS, normwise=True),
    Table("products", matrices, (*FLOATS[:2], torch.int64), PRODUCTS, exact=True),
    Table("half_products", matrices, HALVES, PRODUCTS, normwise=True),
    Table("rarer_products", matrices, F32, RARER_PRODUCTS, normwise=True),
    Table("dynamic_products", matrices, F32, PRODUCTS, sizes=(37, 2, 3, 5, 300), exact=True),
    Table("convolutions", images, FLOATS[:2], CONVOLUTIONS, normwise=True),
    Table("half_convolutions", images, HALVES[:1], CONVOLUTIONS, normwise=True),
    Table("rarer_convolutions", images, F32, RARER_CONVOLUTIONS, normwise=True),
    Table("dynamic_convolutions", images, F32, CONVOLUTIONS, sizes=(13, 6, 40), normwise=True),
    Table("attention", heads, FLOATS[:3], ATTENTION, normwise=True),
    Table("rarer_attention", heads, F32, RARER_ATTENTION, normwise=True),
    Table("dynamic_attention", heads, F32, ATTENTION, sizes=(21, 5, 70), normwise=True),
]
