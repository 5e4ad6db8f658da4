"""Norms and pooling, and the contractions, which are checked and then left to LibTorch."""

import torch
import torch.nn.functional as F

from .table import F32, FLOATS, INF, NAN, Table, random

aten = torch.ops.aten


def tensors(dtype, n=19):
    special = random(dtype, 2, 3, 9, n)
    if dtype.is_floating_point:
        special[0, 0, 1, 1:3], special[0, 1], special[1, 0, 4, 4] = NAN, -INF, INF
    return {
        "x": random(dtype, 2, 6, 7, n),
        "rows": random(dtype, 3, 6, n),
        "channels_last": random(dtype, 2, 7, n, 6).permute(0, 3, 1, 2),
        "special": special,
        "row": random(dtype, n),
        "w": random(dtype, 6),
        "b": random(dtype, 6),
        "var": random(dtype, 6).abs() + 1,
    }


def layer_norm_backward(rows, row, mask):
    shape = rows.shape[-1:]
    _, mean, rstd = aten.native_layer_norm(rows, shape, row, row, 1e-5)
    gradients = aten.native_layer_norm_backward(rows.flip(0), rows, shape, mean, rstd, row, row, mask)
    return [gradient for gradient, wanted in zip(gradients, mask, strict=True) if wanted]


NORMS = [
    lambda x, row: F.layer_norm(x, row.shape, row, row),
    lambda x, row: F.rms_norm(x, row.shape, row),
    lambda x, w, b: F.group_norm(x, 2, w, b),
    lambda x, w, b, var: F.batch_norm(x, b, var, w, b),
    lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    lambda rows, row: layer_norm_backward(rows, row, [True, True, True]),
]

OTHER_NORMS = [
    lambda x: aten.native_layer_norm(x, x.shape[2:], None, None, 0.1),
    lambda x: F.rms_norm(x, x.shape[1:], eps=0.1),
    lambda rows, w: aten.native_group_norm(rows, w, None, 3, 6, 19, 3, 0.1),
    lambda channels_last, w, b: F.group_norm(channels_last, 3, w, b),
    lambda channels_last, b, var: F.batch_norm(channels_last, b, var),
    lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    lambda x, w, b, var: aten._native_batch_norm_legit_no_training(x, w, b, b, var, 0.1, 1e-5),
    lambda x, w, b: aten._native_batch_norm_legit.no_stats(x, w, b, True, 0.1, 1e-5),
    lambda x, w, b, var: aten._native_batch_norm_legit_functional(x, w, b, b, var, True, 0.1, 1e-5),
    lambda rows, row: layer_norm_backward(rows, row, [False, True, False]),
]

MAXIMA = [
    lambda special: F.max_pool2d(special, 3, 2, 1),
    lambda special: F.max_pool2d(special, (2, 3), 2, 1, ceil_mode=True, return_indices=True),
]

OTHER_MAXIMA = [
    lambda channels_last: F.max_pool2d(channels_last, 2, dilation=2),
    lambda special: F.max_pool2d(special, 7, 3, 2, return_indices=True),
    lambda rows: (F.max_pool1d(rows, 3), *F.max_pool1d(rows, 4, 3, 2, return_indices=True)),
    lambda x: (F.max_pool3d(x, 2), *F.max_pool3d(x, 3, 2, 1, return_indices=True)),
]

AVERAGES = [
    lambda x: F.avg_pool2d(x, 3, 2, 1),
    lambda x: F.avg_pool2d(x, (2, 4), 3, 1, ceil_mode=True, count_include_pad=False),
    lambda x: F.adaptive_avg_pool2d(x, 1),
    lambda x: F.adaptive_avg_pool2d(x, (3, 5)),
]

OTHER_AVERAGES = [
    lambda channels_last: F.avg_pool2d(channels_last, 6, 2, 3, ceil_mode=True),
    lambda channels_last: F.adaptive_avg_pool2d(channels_last, (9, 4)),
    lambda special: F.avg_pool2d(special, 2, divisor_override=3),
    lambda rows: (F.avg_pool1d(rows, 3, 2, 1), F.adaptive_avg_pool1d(rows, 4)),
    lambda x: (F.avg_pool3d(x, 2, ceil_mode=True), F.adaptive_avg_pool3d(x, (4, 2, 3))),
    lambda x: (aten._adaptive_avg_pool2d(x, (7, 2)), aten._adaptive_avg_pool3d(x, (1, 1, 1))),
]

# Fake tensors give these other strides than eager does.
LAYOUTS = [
    lambda rows, b, var: F.batch_norm(rows.mT.contiguous().mT, b, var),
    lambda rows, b, var: F.batch_norm(rows.mT.contiguous().mT, b.clone(), var.clone(), training=True),
    lambda rows: F.max_pool1d(rows.mT, 2),
    lambda channels_last: F.channel_shuffle(channels_last, 2),
    lambda channels_last: [F.pad(channels_last, (1,) * 6, mode) for mode in ("reflect", "replicate")],
    lambda rows, var: (rows.mT.copysign(var[0]), rows.mT.copysign(-1), rows.mT // var[0]),
    lambda rows: rows[0].t()[:, None].logical_and(rows[1].t()),
]

CONTRACTIONS = [
    lambda rows, w: F.linear(rows, rows[0], w),
    lambda rows, w: (rows[0].mm(rows[1].t()), w.addmm(rows[0], rows[1].t(), beta=2)),
    lambda rows, w: (rows.bmm(rows.mT), w.baddbmm(rows, rows.mT, alpha=2)),
    lambda x: F.conv2d(x, x[:, :3, :3, :2], None, 2, 1, (1, 2), 2),
    lambda x: F.conv_transpose2d(x, x.transpose(0, 1)[..., :3], None, 2, 1, 1),
    lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:4], is_causal=True, enable_gqa=True),
]

TABLES = [
    Table("norms", tensors, FLOATS, NORMS, normwise=True, or_f64=True),
    Table("other_norms", tensors, (torch.float32, torch.bfloat16), OTHER_NORMS, normwise=True, or_f64=True),
    Table("max_pools", tensors, (*FLOATS, torch.int32, torch.uint8), MAXIMA, exact=True),
    Table("other_max_pools", tensors, F32, OTHER_MAXIMA, exact=True),
    Table("average_pools", tensors, FLOATS, AVERAGES, or_f64=True),
    Table("other_average_pools", tensors, F32, OTHER_AVERAGES),
    Table("dynamic_layers", tensors, F32, NORMS + MAXIMA + AVERAGES, sizes=(19, 12, 64), normwise=True),
    Table("layouts", tensors, F32, LAYOUTS),
    Table("contractions", tensors, F32, CONTRACTIONS),
]
