"""Formulas and decompositions are traced as if a dynamic size were at least 2. They must hold for 0 and 1."""

import pytest
import torch
import torch.nn.functional as F

from support import check

from .formulas import flash_attention
from .table import F32, Table, random

aten = torch.ops.aten


def tensors(dtype, n):
    return {
        "row": random(dtype, n),
        "tall": random(dtype, n, 4),
        "wide": random(dtype, 4, n),
        "square": random(dtype, n, n),
        "fixed": random(dtype, 4, 4),
        "images": random(dtype, n, 4, 4, 4),
        "strip": random(dtype, 2, 4, 4, n),
        "picks": torch.randint(0, 4, (n,)),
        "labels": torch.randint(-1, 4, (n, 4)),
        "starts": torch.arange(n),
    }


def zeros(count):
    return torch.zeros(count, dtype=torch.int64)


ANY_SIZE = [
    lambda row: row.masked_scatter(row > 0, row),
    lambda tall: tall.masked_scatter(tall[:, :1] > 0, tall.t()),
    lambda fixed, row: fixed.masked_scatter(fixed > 99, row),
    lambda fixed, picks, tall: fixed.index_add(0, picks, tall),
    lambda fixed, picks, wide: fixed.bfloat16().index_add(1, picks, wide.bfloat16()),
    lambda wide: wide.index_add(0, zeros(4), wide, alpha=2),
    lambda tall, starts: tall.index_copy(0, starts, tall.flip(0)),
    lambda row, starts: row.index_copy(0, starts, row.flip(0)),
    lambda fixed, picks: fixed.index_fill(1, picks, 2),
    lambda tall, starts: tall.index_fill(0, starts, 2),
    lambda fixed, picks, tall: fixed.index_reduce(0, picks, tall, "mean", include_self=False),
    lambda tall, starts: tall.index_reduce(0, starts, tall, "prod"),
    lambda wide: wide.index_reduce(0, zeros(4), wide, "amax"),
    lambda fixed, picks: fixed.take(picks),
    lambda tall, starts: tall.take(starts),
    lambda tall, starts, row: tall.put(starts, row, accumulate=True),
    lambda images: F.max_unpool2d(*F.max_pool2d(images, 2, return_indices=True), 2),
    lambda picks: torch.repeat_interleave(torch.ones_like(picks), output_size=picks.shape[0]),
    lambda tall: tall.repeat_interleave(2, 0),
    lambda fixed, picks: aten.embedding_renorm(fixed, picks, 1.0, 2.0),
    lambda images: torch.channel_shuffle(images, 2),
    lambda picks, fixed: F.embedding_bag(picks, fixed, zeros(2), mode="sum"),
    lambda picks, fixed: F.embedding_bag(picks, fixed, zeros(2), mode="mean", padding_idx=1),
    lambda picks, fixed: F.embedding_bag(picks, fixed, zeros(2), mode="max"),
    lambda picks, fixed, starts: F.embedding_bag(picks, fixed, starts, mode="mean"),
    lambda picks, fixed, starts: F.embedding_bag(picks, fixed, starts, mode="max"),
    lambda labels, fixed: F.embedding_bag(labels.abs(), fixed),
    lambda row: row.histc(4, -2, 2),
    lambda row: row.histc(4),
    lambda tall: tall.nonzero_static(size=3),
    lambda wide: wide.nonzero_static(size=3),
    lambda row, fixed: torch.bucketize(row, fixed[0].cumsum(0).abs().cumsum(0)),
    lambda tall: torch.searchsorted(tall.abs().cumsum(1), tall),
    lambda row, fixed: torch.isin(row, fixed),
    lambda row, fixed: torch.isin(fixed, row),
    lambda row: (row.frexp(), row.ldexp(row.long()), row.angle(), row.round(decimals=1)),
    lambda row: (row.digamma(), row.i0(), row.sinc(), torch.xlogy(row, row), row.logaddexp(row)),
    lambda row: row.abs().add(2).mvlgamma(2),
    lambda row: torch.eye(row.shape[0]),
    lambda row: torch.eye(3, row.shape[0]),
    lambda row: F.soft_margin_loss(row, row.sign()),
    lambda row: F.binary_cross_entropy(row.sigmoid(), row.cos().abs()),
    lambda row: F.binary_cross_entropy_with_logits(row, row.cos().abs()),
    lambda row: (F.mse_loss(row, -row), F.huber_loss(row, -row), F.smooth_l1_loss(row, -row)),
    lambda tall, picks: F.multi_margin_loss(tall, picks, reduction="none"),
    lambda tall, labels: F.multilabel_margin_loss(tall, labels, reduction="none"),
    lambda row: aten.mse_loss_backward(row.sum(), row, -row, 1),
    lambda row: aten.huber_loss_backward(row.sum(), row, -row, 1, 1.0),
    lambda row: aten.smooth_l1_loss_backward(row.sum(), row, -row, 1, 1.0),
    lambda row: aten.soft_margin_loss_backward(row.sum(), row, row.sign(), 1),
    lambda row: aten.binary_cross_entropy_backward(row.sum(), row.sigmoid(), row.cos().abs()),
    lambda images: F.unfold(images, 2),
    lambda images: F.fold(images.flatten(1, 2), (3, 3), 2),
    lambda tall, fixed, row: torch.addmv(row, tall, fixed[0]),
    lambda wide, fixed, row: torch.addmv(fixed[0], wide, row, beta=2),
    lambda images, fixed: torch.addbmm(fixed, images[:, 0], images[:, 1]),
    lambda tall, fixed: F.bilinear(tall, tall, fixed.expand(3, 4, 4)),
    lambda tall, fixed: torch.cdist(tall, fixed, 1),
    lambda tall, fixed: torch.cdist(fixed, tall, torch.inf),
    lambda wide: torch.cdist(wide, wide.flip(0), 1.5),
    lambda tall, fixed: aten._euclidean_dist(tall, fixed),
    lambda wide: (F.pdist(wide), F.pdist(wide, torch.inf)),
    lambda row, wide: (wide.mv(row), row.dot(row), row.vdot(row)),
    lambda square, row: torch.addr(square, row, row),
    lambda wide, tall, fixed: aten._addmm_activation(fixed, wide, tall),
    lambda tall: torch.linalg.cross(tall[:, :3], tall[:, 1:]),
    lambda row: (torch.dist(row, -row), aten.norm(row, 3), row.nansum(), row.count_nonzero()),
    lambda tall: tall.aminmax(dim=1),
    lambda tall: tall.renorm(2, 0, 1),
    lambda tall: tall.renorm(2, 1, 1),
    lambda tall, fixed: F.prelu(tall, fixed[0]),
    lambda wide, row: F.prelu(wide, row),
    lambda tall, fixed: aten._prelu_kernel_backward(tall, tall, fixed[:1]),
    lambda tall: (F.glu(tall), aten.glu_backward(tall[:, :2], tall, 1), F.logsigmoid(tall)),
    lambda square: square.trace(),
    lambda tall: tall.trace(),
    lambda row: (row.diag_embed(), row.diag_embed(1), row.diag()),
    lambda tall, row, fixed: torch.block_diag(tall, row, fixed),
    lambda tall: (tall.rot90(), tall.rot90(2)),
    lambda images: F.pixel_shuffle(images, 2),
    lambda strip: F.pixel_shuffle(strip, 2),
    lambda tall, picks: aten.embedding_dense_backward(tall, picks, 4, 1, True),
    lambda row: aten.select_backward(row, [row.shape[0], 3], 1, 2),
    lambda tall: aten.slice_backward(tall[1:], tall.shape, 0, 1, 2**62, 1),
    lambda row: aten.diagonal_backward(row, [row.shape[0]] * 2, 0, 0, 1),
    lambda tall: aten.unfold_backward(tall.unfold(1, 2, 1), tall.shape, 1, 2, 1),
    lambda tall: (torch.t_copy(tall), torch.view_copy(tall, [-1]), torch.unfold_copy(tall, 1, 2, 2)),
    lambda square: torch.diagonal_copy(square),
    lambda fixed, picks: aten._unsafe_masked_index(fixed[0], picks > 0, [picks], 7),
    lambda images: aten.grid_sampler_2d_backward(
        images, images, images[..., :2] / 3, 0, 0, False, [True] * 2
    ),
    lambda row: (row.nanmean(), row.std(), row.cumsum(0), row.logsumexp(0), row.roll(1)),
    lambda tall: (
        F.normalize(tall, dim=0),
        F.cosine_similarity(tall, -tall, 0),
        F.pairwise_distance(tall, -tall),
    ),
    lambda tall, picks: F.cross_entropy(tall, picks, label_smoothing=0.1),
    lambda tall: torch.einsum("ij,ik->jk", tall, tall),
    lambda row: torch.outer(row, row),
]

# For a size of 0, eager refuses most of these, or crashes, or leaves its result unset.
NOT_EMPTY = [
    lambda fixed, picks: F.embedding_bag(zeros(3), fixed, picks * 0, mode="sum"),
    lambda strip: F.max_unpool2d(*F.max_pool2d(strip, (2, 1), return_indices=True), (2, 1)),
    lambda labels, fixed: F.embedding_bag(labels.abs().t(), fixed),
    lambda tall, picks: F.multi_margin_loss(tall, picks),
    lambda wide: F.multi_margin_loss(wide, zeros(4)),
    lambda tall, labels: F.multilabel_margin_loss(tall, labels),
    lambda wide, labels: F.multilabel_margin_loss(wide, labels.t().clamp_max(0)),
    lambda strip: F.unfold(strip, 3, padding=1),
    lambda wide: F.fold(wide, (2, wide.shape[1] + 1), 2),
    lambda row: torch.dist(row, -row, torch.inf),
    lambda row: aten.norm(row, torch.inf),
    lambda tall: tall.aminmax(dim=0),
    lambda tall: aten._weight_norm_interface(tall, tall[:, :1] * 2, 0),
    lambda wide, fixed: aten._weight_norm_interface(wide, fixed[:, :1] * 2, 0),
    lambda tall: aten.native_batch_norm(tall, None, None, None, None, True, 0.1, 1e-5),
    lambda images: F.affine_grid(images[:, 0, :2, :3], [images.shape[0], 1, 3, 2], False),
    lambda fixed, row: aten.select_backward(fixed[0], [row.shape[0], 4], 0, -1),
    lambda tall: aten.unfold_backward(tall[:, :2], [tall.shape[0] + 1], 0, 2, 1),
    lambda tall: torch.narrow_copy(tall, 0, 1, tall.shape[0] - 1),
    lambda tall: aten._chunk_cat([tall.t(), tall.t()], 0, 3),
    lambda row, fixed: aten._unsafe_masked_index(row, fixed[0] > 99, [zeros(4)], 7),
    lambda row, fixed: aten._unsafe_masked_index_put_accumulate(row, fixed[0] > 99, [zeros(4)], fixed[0]),
    lambda strip, fixed: aten.grid_sampler_2d_backward(
        fixed.expand(2, 4, 4, 4), strip, fixed[:, :2].expand(2, 4, 4, 2) / 3, 2, 2, True, [True] * 2
    ),
    lambda images: flash_attention(images, images, images, is_causal=True),
    lambda strip: flash_attention(*[strip.mT.contiguous()] * 3),
    lambda strip: F.interpolate(strip, (3, 3), mode="bilinear", antialias=True),
    lambda images: F.pixel_unshuffle(images, 2),
    lambda tall: F.pad(tall[None], (0, 0, 1, 1), mode="circular"),
]


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")  # the deviation of one element
@pytest.mark.parametrize(("cases", "sizes"), [(ANY_SIZE, (5, 1, 0)), (NOT_EMPTY, (5, 1))], ids=["0", "1"])
def test_the_smallest_size(cases, sizes):
    function, (args, *more), dims = Table("", tensors, F32, cases, sizes=sizes).build()
    # In f64, eager's embedding_bag crashes without bags.
    check(function, args, dynamic_shapes=dims, more_args=more, may_fall_back=True, or_f64=0 not in sizes)
