"""Views, rearranged copies and new tensors. They only move elements, so all are exact."""

import torch
import torch.nn.functional as F

from .table import F32, INF, KINDS, Table, copied, each, random

aten = torch.ops.aten


def tensors(dtype, n=19):
    return {
        "x": random(dtype, 3, 5, n),
        "y": random(dtype, 3, 2, n),
        "matrix": random(dtype, 7, n),
        "row": random(dtype, n),
        "volume": random(dtype, 2, 4, 3, n),
        "scalar": random(dtype),
        "empty": random(dtype, 3, 0, n),
        "channels_last": random(dtype, 2, 3, n, 4).permute(0, 3, 1, 2),
    }


VIEWS = [
    *each("alias detach t", "matrix"),
    lambda x: x.view(15, -1),
    lambda x: x.view(-1, 3, 5),
    lambda x: x.transpose(0, 2).reshape(-1, 15),
    lambda x: x.permute(1, -1, 0).contiguous(),
    lambda x: x[:, :1].squeeze(1).unsqueeze(-1),
    lambda x: (x[:1, :1].squeeze(), x[:1, :1].squeeze((0, 1))),
    lambda row: row[:, None].expand(2, -1, 3),
    lambda x: x[1:, ::2, 1:-1:3],
    lambda x: x[..., -4:],
    lambda x: x[-1, :, -2],
    lambda x: (x.diagonal(1, 2, 0), x.diagonal(-2)),
    lambda x: x.unfold(2, 3, 2),
    lambda x: x.split(2, 1),
    lambda x: x.split([1, x.shape[2] - 3, 2], -1),
    lambda y: y.unbind(1),
]

COPIES = [
    lambda x, y: torch.cat([x, y, x], 1),
    lambda x: torch.cat([x, x[..., :3], x[..., 1:]], -1),
    lambda matrix, row: torch.cat([matrix, row[None].double()]),
    lambda x: torch.stack([x, x.flip(0), x.flip(1, 2)], -1),
    lambda x: x.roll((1, -20), (0, 2)),
    lambda x: x.roll(7),
    lambda matrix: matrix.repeat(2, 1, 3),
    lambda x: (x.tril(1), x.triu(-2)),
    lambda x: F.pad(x, (2, 3, -1, 1), value=1),
    lambda x: F.pad(x, (3, 2), "reflect"),
    lambda x: F.pad(x, (2, -1), "replicate"),
    lambda x, y: x.slice_scatter(y, 1, 1, 5, 2),
    lambda x: x.select_scatter(x[..., 0], 2, -2),
    lambda x: x.diagonal_scatter(x[0, :3].t(), 1),
]

RARER = [
    lambda volume: (F.pad(volume, (1, 2, 2, 0), "reflect"), F.pad(volume, (1, 0, 2, 1, 1, 3), "reflect")),
    lambda volume: (F.pad(volume, (1, 2, 4, 0), "replicate"), F.pad(volume, (1,) * 6, "replicate")),
    lambda x: F.pad(x, (1, 1), value=-INF),
    lambda x: F.pad(x, (2, 1), "circular"),
    lambda channels_last: (channels_last.flip(1), F.pad(channels_last, (1, 1)), channels_last.contiguous()),
    lambda channels_last: torch.cat([channels_last, channels_last], 1),
    lambda channels_last: F.pad(channels_last, (1, 1, 1, 1), "reflect"),
    lambda x, empty: torch.cat([empty, x, empty], 1),
    lambda x, empty: torch.cat([x, empty.flatten()]),
    lambda empty: F.pad(empty, (0, 0, 1, 1), value=2),
    lambda empty: (empty.flip(1), empty.roll(1, 1), empty.repeat(1, 2, 1)),
    lambda x: (x[:, 9:].clone(), x[:, -99:99].clone(), x.diagonal(9).clone()),
    lambda scalar: (scalar.expand(3).clone(), scalar.t().clone(), scalar.flip(0), torch.stack([scalar] * 2)),
    lambda x: aten._unsafe_view(x + 1, [15, -1]),
]

CREATION = [
    *each("zeros_like ones_like zero clone lift_fresh_copy", "x"),
    lambda x: (torch.zeros(x.shape, dtype=x.dtype), torch.ones(x.shape, dtype=x.dtype)),
    lambda x: torch.full(x.shape[1:], 2.7, dtype=x.dtype),
    lambda x: torch.scalar_tensor(3, dtype=x.dtype),
    lambda x: (x.new_full((2, x.shape[2]), 3), x.new_zeros(5), x.new_ones(())),
    lambda channels_last: torch.full_like(channels_last, 7),
    lambda x, scalar: (torch.fill(x, 2), aten.fill.Tensor(x, scalar)),
    lambda x, row: aten.copy(x, row.double()),
    lambda x: torch.arange(x.shape[2], dtype=x.dtype),
    lambda x: torch.arange(x.shape[2], -4, -3),
]

# Eager leaves the elements of these undefined, so each is then filled.
UNINITIALIZED = [
    lambda x: (torch.empty(x.shape).copy_(x), torch.empty_like(x).copy_(x), x.new_empty(3).fill_(1)),
    lambda x: torch.empty_permuted(x.shape, (2, 0, 1)).copy_(x),
]

RANGES = [
    lambda row: torch.arange(2, 21) + row,
    lambda row: torch.arange(0.5, 3, 0.25, dtype=row.dtype),
    lambda row: torch.arange(0, dtype=row.dtype),
    lambda row: torch.full((3,), 2**62 + 1),
]

TABLES = [
    Table("views", tensors, (torch.float32, torch.bool), copied(VIEWS), exact=True),
    Table("copies", tensors, (*KINDS, torch.float64), COPIES, exact=True),
    Table("rarer_copies", tensors, F32, RARER + UNINITIALIZED + RANGES, exact=True),
    Table("creation", tensors, KINDS, CREATION, exact=True),
    Table("dynamic_views", tensors, F32, copied(VIEWS), sizes=(19, 8, 64), exact=True),
    Table("dynamic_copies", tensors, F32, COPIES + CREATION, sizes=(19, 8, 64), exact=True),
]
