"""Running sums, products and extremes, at lengths on both sides of each level of blocks."""

import torch

from .table import F32, FLOATS, KINDS, Table, random


def tensors(dtype, n=19):
    return {
        "x": random(dtype, 3, n),
        "signs": (random(torch.bool, n, 2) * 2 - 1).to(dtype),
        "scalar": random(dtype),
        "empty": random(dtype, 2, 0),
    }


def long_rows(dtype):
    # Each small term would be lost in an f32 accumulator.
    small = torch.full((300,), 2.0**-25)
    small[0] = 1
    special = random(dtype, 40)
    special[9], special[30] = torch.inf, torch.nan
    # Each product becomes 0 or infinite, before blocks whose own products go the other way.
    stuck = torch.full((4, 600), -128.0)
    stuck[0, 0], stuck[1, :20], stuck[2, 200:], stuck[3, 3], stuck[3, 500] = (
        0,
        2.0**-100,
        2.0**-100,
        0,
        torch.inf,
    )
    return {"small": small, "special": special, "long": random(dtype, 8 * 32 * 20 + 3), "stuck": stuck}


SCANS = [
    lambda x: x.cumsum(-1),
    lambda x: x.cumprod(0),
    lambda signs: signs.cumprod(0),
]

ODD = [
    lambda x: x.cumsum(1, dtype=torch.int8),
    lambda x: x.cumsum(0, dtype=torch.float64),
    lambda scalar: scalar.cumprod(-1),
    lambda empty: empty.cumsum(1),
    lambda small: small.cumsum(0),
    lambda special: special.cumsum(0),
    lambda long: long.cumsum(0),
    lambda stuck: stuck.cumprod(1),
    lambda special: special.cummax(0),
    lambda scalar, empty: (*scalar.cummin(0), *empty.cummax(1), scalar.logcumsumexp(0)),
]

EXTREMES = [
    lambda x: x.cummax(-1),
    lambda x: x.t().cummin(1),
]

LOG_SUMS = [
    lambda x: (x * 30).logcumsumexp(-1),
    lambda x: x.masked_fill(x < 1, -torch.inf).logcumsumexp(0),
]

TABLES = [
    Table("scans", tensors, KINDS, SCANS + EXTREMES, exact=True),
    Table("scans-odd", lambda dtype: tensors(dtype) | long_rows(dtype), F32, ODD, exact=True),
    Table("log_sums", lambda dtype: tensors(dtype, 300), FLOATS[:2], LOG_SUMS),
    Table("log_sums-special", long_rows, F32, [lambda special: special.logcumsumexp(0)]),
    Table("scans-dynamic", tensors, F32, SCANS[::2], sizes=(19, 2, 8, 9, 257, 2100), exact=True),
]
