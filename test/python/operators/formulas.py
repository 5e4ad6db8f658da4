"""Operators that are compiled through a decomposition, ours or PyTorch's."""

import torch
import torch.nn.functional as F

from .elementwise import special
from .table import F32, FLOATS, INF, NAN, Case, Table, each, random

aten = torch.ops.aten
flash_attention = aten._scaled_dot_product_flash_attention_for_cpu


def tensors(dtype, n=19):
    return {
        "matrix": random(dtype, 7, n),
        "rows": random(dtype, 24, n),
        "row": random(dtype, n),
        "scalar": random(dtype),
        "picks": torch.randint(0, 5, (24,)),
        "signed": torch.randint(-9, 9, (2, 12)),
        "mask": torch.rand(n) < 0.5,
        "offsets": torch.tensor([0, 3, 3, 10, 24]),
        "counts": torch.tensor([2, 0, 0, 3, 1, 0]),
        "edges": random(dtype, 7, 5).sort().values,
        "batch": random(dtype, 3, 4, 5),
    }


def numbers(dtype):
    x = special(dtype)
    return {
        "x": x,
        "exponents": torch.tensor([0, 1, -3, 20, 200, -140, 1100, -1060, 2**31 - 1])[:, None],
        "permuted": random(dtype, 3, 4, 5).permute(2, 0, 1),
        "small": random(dtype, 4, 3).t(),
        "wild": torch.tensor([[NAN, 1], [0, 3], [1, INF], [2, NAN]], dtype=dtype),
    }


INDEXING = [
    lambda matrix, picks, rows: matrix.index_add(0, picks, rows),
    lambda matrix, picks, rows: matrix.index_copy(0, picks, rows),
    lambda matrix, picks, rows: matrix.index_reduce(0, picks, rows, "amax", include_self=False),
    lambda matrix, signed, scalar: matrix.t().index_fill(0, signed[0], scalar),
    lambda matrix, signed: matrix.t().take(signed),
    lambda matrix, signed, rows: matrix.t().put(signed, rows[:, 0], accumulate=True),
    lambda matrix, mask, rows: matrix.masked_scatter(mask, rows),
    lambda edges, matrix: torch.searchsorted(edges, matrix, right=True),
]

RARER_INDEXING = [
    lambda matrix, picks, rows: matrix.t().index_reduce(-1, picks, rows.t(), "mean"),
    lambda scalar, picks: scalar.index_reduce(0, picks[0] * 0, scalar, "prod").index_fill(0, picks * 0, 3),
    lambda matrix, signed, rows: matrix.put(signed, rows[:, 0]),
    lambda row, mask: row.masked_scatter(mask & ~mask, row[:0]),
    lambda matrix, counts: matrix[:6].repeat_interleave(counts, 0, output_size=6),
    lambda edges, matrix: torch.bucketize(matrix, edges[0], out_int32=True),
    lambda edges: (torch.searchsorted(edges[0], 0.5), torch.bucketize(1, edges[0, :0])),
    lambda edges, row: torch.searchsorted(edges[0].flip(0), row, sorter=torch.arange(5).flip(0)),
    lambda matrix: (matrix.histc(7, -2, 3), matrix.histc(5)),
    lambda batch: (batch.nonzero_static(size=7), (batch > 3).nonzero_static(size=40, fill_value=-3)),
    lambda matrix, rows: (
        torch.isin(matrix.t(), rows[:2]),
        torch.isin(matrix[0, 0], rows[0, :0], invert=True),
    ),
    lambda matrix, signed: aten.embedding_renorm(matrix, signed.clamp(-2, 3), 8.0, 2.0),
    lambda row, picks: aten._functional_assert_async(picks[0] >= 0, "never raised", row * 2),
    lambda batch: torch.native_channel_shuffle(batch[None].permute(0, 3, 1, 2), 5),
]

STRIDES = [
    lambda matrix: matrix.as_strided((4, 5), (3, 2), 7) * 2,
    lambda matrix: torch.as_strided_copy(matrix.t()[1:], (4, 5), (0, 2)),
    lambda matrix, edges: matrix.as_strided_scatter(edges, (7, 5), (2, 14), 3),
    lambda row: (row * 2)[1:].as_strided_scatter(row[:4], (4,), (3,)) + 1,
    lambda matrix: torch.empty_strided((3, 7), (1, 3), dtype=matrix.dtype).copy_(matrix[:, :3].t()),
]

COPIES = [
    lambda matrix: (torch.t_copy(matrix), torch.diagonal_copy(matrix), torch.view_copy(matrix, [-1])),
    lambda matrix: (torch.expand_copy(matrix, [2, -1, -1]), torch.unfold_copy(matrix, 0, 2, 2)),
    lambda matrix: torch.split_with_sizes_copy(matrix, [3, 4]),
]


def bags(op, mode, *, scaled=False, last=False, padding=-1):
    def function(matrix, picks, offsets, rows):
        return op(matrix, picks, offsets, False, mode, False, rows[:, 0] if scaled else None, last, padding)

    label = f"{op} {mode} {scaled} {last} {padding}"
    return Case(label, function, ("matrix", "picks", "offsets", "rows"))


BAGS = [
    bags(aten._embedding_bag, 0, last=True),
    bags(aten._embedding_bag, 1, padding=2),
    bags(aten._embedding_bag_forward_only, 2, padding=1),
    lambda matrix, picks: F.embedding_bag(picks.view(4, 6), matrix),
    lambda matrix, picks, offsets, rows: F.embedding_bag(
        picks, matrix, offsets, mode="sum", per_sample_weights=rows[:, 0], padding_idx=3
    ),
]


def flash_attention_backward(query, key, value):
    saved = flash_attention(query, key, value, is_causal=True)
    backward = aten._scaled_dot_product_flash_attention_for_cpu_backward
    return backward(query.flip(-1), query, key, value, *saved, 0.0, True)


ATTENTION_GRADIENTS = [
    lambda batch: flash_attention_backward(batch[None] / 2, batch[None, :1], batch[None, 1:2]),
]

PRODUCTS = [
    lambda batch: torch.addbmm(batch[0, :, 0], batch, batch.transpose(1, 2), beta=2, alpha=0.5),
    lambda batch, edges: F.bilinear(edges[:, :4], edges, batch),
    lambda matrix, rows: (torch.cdist(matrix, rows), torch.cdist(matrix, rows, 1.5)),
    lambda matrix: (F.pdist(matrix), F.pdist(matrix, 0)),
    lambda batch: flash_attention(batch[None], batch[None, :1], batch[None, 1:2], is_causal=True),
    lambda batch: flash_attention(*[batch[None]] * 3, attn_mask=batch[0, :, :1].relu().log().expand(4, 4)),
    lambda matrix: matrix.renorm(2, 0, 1.5),
    lambda matrix: matrix.var(1, False),
]

WINDOWS = [
    lambda: (torch.hamming_window(9), torch.hamming_window(1, False), torch.hamming_window(8, False, 0.4)),
    lambda: (torch.hamming_window(7, True, 0.6, 0.4), torch.blackman_window(9), torch.bartlett_window(8)),
    lambda: (torch.blackman_window(0, False), torch.bartlett_window(9, False, dtype=torch.float64)),
]

EXACT = [
    *each("frexp angle", "x"),
    lambda x, exponents: x.expand(9, -1).ldexp(exponents),
    lambda x: (x.round(decimals=2), x.round(decimals=-1)),
]

INEXACT = [
    lambda small, permuted: (small.ldexp(permuted), permuted.ldexp(small)),
    lambda x: F.soft_margin_loss(x, -torch.ones_like(x), reduction="none"),
    lambda wild: torch.addmv(wild[:, 1], wild, wild[0], alpha=0),
    lambda wild: F.multi_margin_loss(wild, torch.arange(4) % 2, 2, 0.5, wild[1], reduction="none"),
    lambda wild: F.multilabel_margin_loss(
        wild, torch.tensor([[1, -1], [0, 0], [1, -1], [-1, 1]]), reduction="none"
    ),
    lambda small: F.binary_cross_entropy(small.sigmoid(), (small > 0).to(small.dtype)),
    lambda wild: (torch.cdist(wild, wild, INF), torch.cdist(wild, wild, 0), F.pdist(wild, INF)),
]

SPECIAL_FUNCTIONS = [
    *each("digamma special_erfcx special_log_ndtr i0 special_i0e special_i1 special_i1e", "x"),
    *each("special_modified_bessel_i0 special_modified_bessel_i1", "x"),
    lambda x: (x.polygamma(1), x.polygamma(2), x.polygamma(5)),
]

TABLES = [
    Table("formulas-special", numbers, F32, SPECIAL_FUNCTIONS, relative=True, or_f64=True),
    Table("formulas-indexing", tensors, F32, INDEXING + STRIDES, exact=True),
    Table("formulas-integers", tensors, (torch.int32,), INDEXING[5:], exact=True),
    Table("formulas-rarer", tensors, F32, RARER_INDEXING + COPIES + BAGS + PRODUCTS + WINDOWS),
    Table("formulas-dynamic", tensors, F32, [*INDEXING[2:7:2], BAGS[3]], sizes=(19, 10)),
    Table("formulas-attention", tensors, F32, ATTENTION_GRADIENTS, normwise=True),
    Table("formulas-exact", numbers, FLOATS[:3], EXACT, exact=True),
    Table("formulas-inexact", numbers, FLOATS[:3:2], INEXACT),
]
