"""Antialiased resizing, grids, patches and adaptive maxima."""

import torch
import torch.nn.functional as F

from .resizing import resize
from .table import F32, FLOATS, INF, NAN, Case, Table, random

aten = torch.ops.aten


def tensors(dtype, n=7):
    # Multiples of 1/8 put many points half way between two pixels.
    grid = torch.cat([random(dtype, 2, 3, n, 2) / 2, (torch.randn(2, 2, n, 2) * 0.7).to(dtype)], 1)
    wild = torch.tensor([[NAN, 0], [INF, 0], [-INF, 0], [0, NAN], [0.5, 0.5]], dtype=dtype)
    return {
        "image": random(dtype, 2, 2, 6, n),
        "wide": random(dtype, 1, 1, 3, 19 * n),
        "channels_last": random(dtype, 2, 9, n, 4).permute(0, 3, 1, 2),
        "volume": random(dtype, 2, 2, 3, 4, n),
        "grid": grid,
        "grid3": random(dtype, 2, 2, 3, n, 3) / 2,
        "wild": wild.expand(2, 1, 5, 2).clone(),
        "patches": random(dtype, 2, 12, 15),
    }


ANTIALIASED = [
    resize("image", "bilinear", size=(4, 3), antialias=True),
    resize("image", "bicubic", scale_factor=(0.6, 2.1), antialias=True),
    resize("channels_last", "bicubic", size=(9, 4), antialias=True, align_corners=True),
    resize("wide", "bilinear", size=(1, 9), antialias=True, align_corners=True),
    lambda image: aten._upsample_bilinear2d_aa(image, [4, 9], False, 0.7, 1.3),
    lambda image: aten._upsample_bicubic2d_aa(image, [1, 2], False),
]


def sample(inputs, mode, padding, corners):
    return Case(
        f"{mode} {padding} {corners} {inputs}",
        lambda x, grid: F.grid_sample(x, grid, mode, padding, corners),
        tuple(inputs.split()),
    )


GRIDS = [
    sample("image grid", "bilinear", "zeros", False),
    sample("image grid", "bilinear", "reflection", True),
    sample("image grid", "nearest", "border", False),
    sample("image grid", "bicubic", "reflection", False),
    sample("channels_last grid", "nearest", "zeros", True),
    sample("volume grid3", "bilinear", "border", True),
    sample("volume grid3", "nearest", "reflection", False),
    sample("image wild", "bilinear", "zeros", False),
    sample("image wild", "bilinear", "reflection", False),
    lambda image, grid: F.grid_sample(image[:, :, :1], grid, "nearest", "reflection", True),
    lambda volume, wild: F.grid_sample(volume, F.pad(wild, (0, 1))[:, None], align_corners=False),
    lambda image, grid: torch.ops.aten.grid_sampler_2d_backward(
        F.grid_sample(image, grid, align_corners=True), image, grid, 1, 0, True, [True, True]
    ),
]

WINDOWS = [
    lambda image: F.unfold(image, (2, 3), dilation=(2, 1), padding=(1, 2), stride=(1, 2)),
    lambda image: F.fold(F.unfold(image, 3, padding=1), image.shape[2:], 3, padding=1),
    lambda image: F.adaptive_max_pool2d(image, (4, 3), return_indices=True),
]
ODD_WINDOWS = [
    lambda image: F.unfold(image[0], 2, stride=3),
    lambda patches: F.fold(patches, (5, 7), (2, 3), dilation=(3, 1), padding=(2, 2), stride=(2, 2)),
    lambda patches: F.fold(patches[0], (6, 11), 2, stride=2),
    lambda channels_last: F.adaptive_max_pool2d(channels_last, (10, 1)),
    lambda volume: F.adaptive_max_pool3d(volume, (2, 3, 5), return_indices=True),
    lambda patches: F.adaptive_max_pool1d(patches, 4),
    lambda image: F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2, output_size=(6, 7)),
    lambda volume: F.max_unpool3d(*F.max_pool3d(volume, 2, return_indices=True), 2, output_size=(3, 4, 7)),
]

TABLES = [
    Table("antialiasing", tensors, F32, ANTIALIASED),
    Table("grids", tensors, F32, GRIDS),
    # Eager rounds positions to the dtype.
    Table("sampling-dtypes", tensors, FLOATS[1::2], [ANTIALIASED[1], GRIDS[0]], or_f64=True),
    Table("patches", tensors, F32, WINDOWS + ODD_WINDOWS, exact=True),
    Table("sampling-dynamic", tensors, F32, [ANTIALIASED[0], GRIDS[2], WINDOWS[1]], sizes=(9, 3)),
]
