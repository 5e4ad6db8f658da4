"""Gathers and scatters. Indices repeat, so the order of updates shows."""

import torch
import torch.nn.functional as F

from .table import F32, KINDS, Table, random

aten = torch.ops.aten


def tensors(dtype, n=19):
    return {
        "x": random(dtype, 4, 5, n),
        "matrix": random(dtype, 7, n),
        "rows": random(dtype, 24, n),
        "row": random(dtype, n),
        "scalar": random(dtype),
        "picks": torch.randint(0, 4, (24,)),
        "signed": torch.randint(-4, 4, (2, 3)),
        "places": torch.randint(0, 7, (24, n)),
        "columns": torch.randint(0, 8, (n,), dtype=torch.int32),
        "mask": torch.rand(5, n) < 0.5,
    }


GATHERS = [
    lambda matrix, picks: F.embedding(picks.view(2, 12), matrix),
    lambda matrix, places: matrix.gather(0, places),
    lambda rows, places: rows.gather(-1, places[:5, :3]),
    lambda x, picks: x.index_select(1, picks),
    lambda x, columns: x.index_select(-1, columns),
    lambda x, signed: x[signed],
    lambda x, signed: x[:, signed, signed[0]],
    lambda x, signed: x[signed, :, signed[:, :1]],
]

SCATTERS = [
    lambda matrix, picks, rows: matrix.index_put((picks,), rows),
    lambda matrix, picks, rows: matrix.index_put((picks,), rows, accumulate=True),
    lambda x, signed, scalar: aten.index_put(x, [signed, None, signed], scalar, True),
    lambda x, mask, scalar: aten.index_put(x, [None, mask], scalar),
    lambda matrix, places, rows: matrix.scatter(0, places, rows),
    lambda rows, places: rows.scatter(1, places[:, :5], 1),
    lambda matrix, places, rows: matrix.scatter_add(0, places[:3], rows),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places[:3], rows, "amax", include_self=False),
]

RARER = [
    lambda matrix, picks: matrix[picks[:0]],
    lambda matrix, picks: matrix.index_select(0, picks[0]),
    lambda matrix, picks: matrix[:1][picks * 0 - 1],
    lambda matrix, picks: matrix.t()[picks].t()[picks[:5] + 1] * 2,
    lambda scalar, picks: (scalar.gather(0, picks * 0), scalar.index_select(0, picks[0] * 0)),
    lambda scalar, picks: scalar.scatter_add(0, picks[0] * 0, scalar),
    lambda matrix, picks: aten._unsafe_index(matrix, [picks]),
    lambda matrix, picks, row: aten._unsafe_index_put(matrix, [picks], row[None], True),
    lambda matrix, picks, rows: matrix.index_put((picks[:0],), rows[:0]),
    lambda matrix, picks, row: matrix.t().index_put((picks,), row[:7]),
    lambda matrix, picks, rows: matrix.index_add(0, picks, rows, alpha=2),
    lambda matrix, picks, rows: matrix.index_copy(0, picks, rows).index_fill(1, picks[:2], 3),
    lambda row, columns: row.index_put((columns,), row, accumulate=True),
    lambda row, picks: (row.scatter(0, picks[:3], 1), row.scatter(0, picks[3:], 2), row.clone()),
    lambda matrix, places, rows: matrix.scatter(0, places[:2], rows, reduce="multiply"),
    lambda matrix, places: matrix.scatter(0, places, 2, reduce="add"),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places[:4], rows, "mean"),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places[:4], rows, "mean", include_self=False),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places[:2], rows, "prod", include_self=False),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places, rows, "amin"),
]

# The sums have more digits than the dtype, so each rounding shows.
ROUNDED_SUMS = [
    lambda matrix, places, rows: matrix.scatter_add(0, places, rows * 9),
    lambda matrix, places, rows: matrix.scatter_reduce(0, places, rows * 9, "mean", include_self=False),
    lambda matrix, picks, rows: (
        matrix.index_add(0, picks, rows * 9),
        matrix.index_add(0, picks.int(), rows * 9),
    ),
]

SEGMENTS = [
    lambda rows, picks: torch.segment_reduce(rows, "sum", offsets=picks[:8].cumsum(0)),
    lambda x, picks: torch.segment_reduce(x, "sum", offsets=picks[:3].cummax(0).values.int()),
    lambda row, picks: torch.segment_reduce(row, "sum", offsets=picks[:3].cumsum(0)),
]

TABLES = [
    Table("segment_sums", tensors, (*F32, torch.float64), SEGMENTS),
    Table("rounded_scatters", tensors, (torch.bfloat16,), ROUNDED_SUMS, exact=True),
    Table("indexing", tensors, KINDS, GATHERS + SCATTERS, exact=True),
    Table("rarer_indexing", tensors, (*F32, torch.int64), RARER, exact=True),
    # Above 3,000 updates, eager's threads race on repeated indices.
    Table("dynamic_indexing", tensors, F32, GATHERS + SCATTERS, sizes=(19, 8, 123), exact=True),
]
