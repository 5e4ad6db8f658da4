"""Interpolation. A wrong source pixel shows at once in random data."""

import torch
import torch.nn.functional as F

from .table import F32, FLOATS, INF, NAN, Case, Table, random

aten = torch.ops.aten


def tensors(dtype, n=7):
    return {
        "signal": random(dtype, 2, 2, n),
        "image": random(dtype, 1, 2, 5, n),
        "channels_last": random(dtype, 2, 5, n, 4).permute(0, 3, 1, 2),
        "volume": random(dtype, 1, 2, 3, 5, n),
    }


def with_holes(dtype):
    inputs = tensors(dtype)
    for x in inputs.values():
        x[0, 0, ..., 3], x[0, 1, ..., -1], x[0, 1, ..., 0] = INF, -INF, NAN
    return inputs


def resize(name, mode, **options):
    return Case(f"{mode} {name} {options}", lambda x: F.interpolate(x, mode=mode, **options), (name,))


# 1.15 keeps a size of 5 and 2.1 doubles one of 7, which some of eager's kernels notice.
NEAREST = [
    resize(name, mode, **options)
    for mode in ("nearest", "nearest-exact")
    for name, options in [
        ("signal", {"scale_factor": 2.1}),
        ("signal", {"size": 41}),
        ("image", {"scale_factor": (1.15, 2.1)}),
        ("image", {"scale_factor": (1.15, 19.3)}),
        ("image", {"scale_factor": (4, 3)}),
        ("channels_last", {"scale_factor": (1.15, 19.3)}),
        ("channels_last", {"size": (2, 3)}),
        ("volume", {"scale_factor": (0.7, 1.15, 2.1)}),
        ("volume", {"scale_factor": (0.7, 1.15, 19.3)}),
    ]
]

SMOOTH = [
    resize("signal", "linear", scale_factor=1.1),
    resize("signal", "linear", size=1, align_corners=True),
    resize("image", "bilinear", scale_factor=(1.15, 2.1)),
    resize("image", "bilinear", size=(9, 7), align_corners=True),
    resize("channels_last", "bilinear", scale_factor=4),
    resize("channels_last", "bilinear", size=(5, 7)),
    resize("volume", "trilinear", scale_factor=(1.5, 0.5, 2)),
    resize("image", "bicubic", scale_factor=(1.15, 2.1)),
    resize("channels_last", "bicubic", size=(3, 11), align_corners=True),
]

# Eager still multiplies the other taps by 0.
SAME_SIZE = [
    resize("signal", "linear", size=7),
    resize("image", "bilinear", size=(5, 9)),
    resize("channels_last", "bilinear", size=(5, 7)),
    resize("volume", "trilinear", scale_factor=1),
    resize("image", "bicubic", size=(5, 7)),
    resize("channels_last", "bicubic", size=(8, 7), align_corners=True),
]

# F.interpolate calls the other overloads.
WITH_SIZES_AND_SCALES = [
    lambda signal: aten.upsample_nearest1d(signal, [14], 1.5),
    lambda signal: aten._upsample_nearest_exact1d(signal, [9]),
    lambda signal: aten.upsample_linear1d(signal, [9], False, 1.3),
    lambda image: aten.upsample_nearest2d(image, [7, 9], None, 1.3),
    lambda image: aten._upsample_nearest_exact2d(image, [7, 9], 1.5),
    lambda image: aten.upsample_bilinear2d(image, [7, 9], False, 1.5, 1.3),
    lambda image: aten.upsample_bicubic2d(image, [5, 9], False),
    lambda volume: aten.upsample_nearest3d(volume, [2, 7, 9]),
    lambda volume: aten._upsample_nearest_exact3d(volume, [2, 7, 9]),
    lambda volume: aten.upsample_trilinear3d(volume, [2, 7, 9], True),
]

TABLES = [
    Table("nearest", tensors, F32, NEAREST, exact=True),
    Table("nearest-dtypes", tensors, (*FLOATS[1:], torch.uint8), NEAREST[2:4], exact=True),
    Table("interpolation", tensors, F32, SMOOTH + WITH_SIZES_AND_SCALES),
    Table("interpolation-infinite", with_holes, F32, SAME_SIZE),
    # Eager rounds cubic weights to the dtype.
    Table("interpolation-dtypes", tensors, FLOATS[1:], SMOOTH[4:5] + SMOOTH[7:8], or_f64=True),
    Table("resizing-dynamic", tensors, F32, NEAREST[1:5] + SMOOTH[:1] + SMOOTH[2:6], sizes=(9, 7, 70)),
]
