"""Running sums and products, at lengths on both sides of each level of blocks."""

import torch

from .table import F32, KINDS, Table, random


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
    return {"small": small, "special": special, "long": random(dtype, 8 * 32 * 20 + 3)}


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
]

TABLES = [
    Table("scans", tensors, KINDS, SCANS, exact=True),
    Table("scans-odd", lambda dtype: tensors(dtype) | long_rows(dtype), F32, ODD, exact=True),
    Table("scans-dynamic", tensors, F32, SCANS[::2], sizes=(19, 2, 8, 9, 257, 2100), exact=True),
]
