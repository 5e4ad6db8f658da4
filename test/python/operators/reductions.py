"""Reductions and softmax."""

import torch

from .table import ALL, F32, FLOATS, INF, KINDS, NAN, Table, each, random

aten = torch.ops.aten
norm = torch.linalg.vector_norm


def tensors(dtype, n=37):
    special = random(torch.float32, 7, n)
    special[0, n // 3], special[0, -1], special[1, -1], special[2, 0] = NAN, NAN, INF, -INF
    special[3], special[4] = -INF, 2
    return {
        "x": random(dtype, 3, 5, n),
        "short": random(dtype, 19, 3),
        "special": special.to(dtype) if dtype.is_floating_point else random(dtype, 7, n),
        "scalar": random(dtype),
        "empty": random(dtype, 3, 0),
    }


def long(dtype):
    return {"x": (torch.randn(3, 70_001) + 100).to(dtype), "tall": (torch.randn(20_011, 5) + 100).to(dtype)}


EXACT = [
    lambda x: (x.sum(), x.sum(-1), x.sum((0, 1), keepdim=True)),
    lambda special: (special.amax(1), special.amin(0)),
    lambda special: special.max(1),
    lambda special: special.min(0, keepdim=True),
    lambda special: (special.any(1), special.all(0)),
]

OTHER_FORMS = [
    *each("max min argmax argmin any all", "x"),
    lambda special: (special.argmax(0), special.argmin(1, keepdim=True)),
    lambda x: (x.any((0, 2)), x.all((0, 2), keepdim=True), x.amax((0, 2))),
    lambda x: (x.sum(1, dtype=torch.float64), x.sum(1, dtype=torch.int8), x.sum(1, dtype=torch.bool)),
    lambda short: (short.prod(1), short[0].prod()),
    lambda x: x.transpose(0, 2).sum(1),
]

EDGES = [
    *each("sum prod mean max argmax any", "scalar"),
    lambda scalar: (scalar.sum(0), scalar.softmax(0), scalar.logsumexp(0), scalar.var(correction=0)),
    lambda empty: (empty.sum(1), empty.prod(1), empty.mean(1), empty.any(1), empty.all(1), empty.sum(0)),
    lambda empty: (empty.softmax(1), empty.logsumexp(1), norm(empty, dim=1), empty.amax(0)),
    lambda x: (x[..., :1].sum(2), x[..., :1].argmax(2), x[..., :1].softmax(2)),
]

ROUNDED = [
    lambda x: (x.mean(), x.mean(1), x.mean(-1, dtype=torch.float32)),
    lambda special: (special.sum(1), special.var(1)),
    lambda special: special.logsumexp(1),
    lambda x: (x.var((0, 2), keepdim=True), x.std(0, correction=0)),
    lambda x: (*torch.var_mean(x, 2), *torch.std_mean(x)),
    lambda special: (special.softmax(1), special.log_softmax(1), aten._safe_softmax(special, 1)),
    lambda x: (aten._softmax(x, 0, False), aten._log_softmax(x, 1, False)),
    lambda x: x.softmax(-1, dtype=torch.float32),
    lambda x: (norm(x), norm(x, 1, 1)),
]

NORMS = [
    lambda special: (norm(special, 0, 1), norm(special, INF, 1), norm(special, -INF, 1)),
    lambda special: (norm(special, 3, 1), norm(special, -1.5, 1), norm(special, 0.5, 0, True)),
    lambda x: norm(x[:1] * 1e30, dim=0),
    lambda x: x.var(1, correction=0.5),
    lambda x: ((x * 1e30).std(2), (x * 1e-30).std(2) * 1e30),
]

LONG = [
    lambda x: (x.sum(), x.mean(1), x.var(1), x.std(), x.argmax(1), x.softmax(1)),
    lambda tall: (tall.sum(0), tall.var(0), tall.argmin(0), tall.amax()),
]

TABLES = [
    Table("exact_reductions", tensors, ALL, EXACT, exact=True),
    Table("other_reductions", tensors, (torch.float32, torch.uint8), OTHER_FORMS),
    Table("reductions_of_few_elements", tensors, F32, EDGES + NORMS),
    Table("rounded_reductions", tensors, FLOATS, ROUNDED, or_f64=True),
    Table("long_reductions", long, KINDS[:2], LONG, normwise=True, or_f64=True),
    Table("dynamic_reductions", tensors, F32, EXACT + ROUNDED, sizes=(37, 1, 2, 64, 1031), or_f64=True),
]
