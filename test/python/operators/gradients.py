"""The backward ops of training, and the loss that starts them."""

import math

import torch
import torch.nn.functional as F

from .table import F32, FLOATS, INF, NAN, Table, each, random

aten = torch.ops.aten

BF16 = (torch.bfloat16,)
COMMON = F32 + BF16
ALL_THREE, INPUT = (True, True, True), (True, False, False)


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


def widened(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def noise(shape, dtype):
    """Stands for the gradient of a result. These are small multiples of 1/8 too."""
    return (torch.arange(math.prod(shape), dtype=torch.float32) * 37 % 23 / 8 - 1.25).to(dtype).view(shape)


def noise_like(y):
    return noise(y.shape, y.dtype)


def values(dtype):
    """Whole vectors, since eager's loop for the rest treats NaN in another way."""
    edges = [0.0, -0.0, 0.3, -0.3, 0.5, -0.5, 1, -1, 3, -3, 6, 20, 21, -100, 100, INF, -INF, NAN]
    x = torch.cat([torch.tensor(edges), torch.randn(64 - len(edges)) * 3]).to(dtype)
    return {"g": random(dtype, 64), "x": x, "finite": random(dtype, 64), "mask": random(torch.bool, 64)}


ACTIVATIONS = [
    *each("silu_backward mish_backward hardsigmoid_backward hardswish_backward", "g x"),
    lambda g, x: aten.elu_backward(g, 1.3, 1.1, 0.7, False, x),
    lambda g, x: aten.elu_backward(g, 1.3, 1.1, 0.7, True, x),
    lambda g, x: aten.leaky_relu_backward(g, x, 0.3, False),
    lambda g, x: aten.hardtanh_backward(g, x, -0.3, 6),
    lambda g, x: aten.softplus_backward(g, x, 0.7, 14.5),
    lambda g, x: aten.hardshrink_backward(g, x, 0.3),
    lambda g, x: aten.softshrink_backward(g, x, 0.3),
    lambda x, mask: aten.native_dropout_backward(x, mask, 1 / 0.9),
    lambda mask: aten.native_dropout_backward(mask.long(), mask, 1.25),
]


def layers(dtype, n=19, batch=2):
    targets = torch.randint(0, 6, (batch, 5, n))
    return {
        "x": random(dtype, batch, 6, 5, n),
        "g": random(dtype, batch, 6, 5, n),
        "w": random(dtype, 6),
        "positive": random(dtype, 6).abs() + 1,
        "targets": targets,
    }


def softmax_backward(g, x, dim):
    return (
        aten._softmax_backward_data(g, x, dim, x.dtype),
        aten._log_softmax_backward_data(g, -x.abs(), dim, x.dtype),
    )


def batch_norm_backward(g, x, w, positive, train, mask=ALL_THREE):
    mean = positive - 2
    return aten.native_batch_norm_backward(g, x, w, -mean, positive, mean, positive / 4, train, 0.1, mask)


def group_norm_backward(g, x, w, groups, mask=ALL_THREE):
    sizes = (*x.shape[:2], math.prod(x.shape[2:]), groups)
    _, mean, rstd = aten.native_group_norm(x, w, None, *sizes, 1e-5)
    return aten.native_group_norm_backward(g, x, mean, rstd, w, *sizes, mask)


def nll_loss(x, targets, w, reduction, ignored=2):
    name = "nll_loss2d" if x.dim() == 4 else "nll_loss"
    arguments = (x, targets, w, reduction, ignored)
    loss, total = getattr(aten, f"{name}_forward")(*arguments)
    return loss, total, getattr(aten, f"{name}_backward")(noise_like(loss), *arguments, total)


def embedding_backward(g, targets, padding, by_frequency):
    return aten.embedding_dense_backward(g.permute(0, 2, 3, 1), targets, 8, padding, by_frequency)


LAYERS = [
    lambda g, x: softmax_backward(g, x, -1),
    lambda g, x, w, positive: batch_norm_backward(g, x, w, positive, True),
    lambda g, x, w: group_norm_backward(g, x, w, 2),
    lambda x, targets, positive: nll_loss(x.abs(), targets, positive, 1),
    lambda x, targets: nll_loss(x.movedim(1, -1).flatten(0, 2), targets.flatten(), None, 0),
    lambda g, targets: embedding_backward(g, targets, 3, False),
]

RARER_LAYERS = [
    lambda g, x: softmax_backward(g, x, 1),
    lambda g, x: softmax_backward(channels_last(g), channels_last(x), 2),
    lambda g, x: softmax_backward(g[0, 0, 0, 0], x[0, 0, 0, 0], 0),
    lambda g, x, w, positive: batch_norm_backward(g, x, w, positive, False),
    lambda g, x, w, positive: batch_norm_backward(channels_last(g), channels_last(x), w, positive, True),
    lambda g, x, w, positive: batch_norm_backward(g, channels_last(x), w, positive, True),
    lambda g, x, w, positive: batch_norm_backward(channels_last(g), x, w, positive, False),
    lambda g, x, positive: batch_norm_backward(g[0, :, 0].t(), x[0, :, 0].t(), None, positive, True, INPUT),
    lambda g, x, w, positive: batch_norm_backward(g, x, w, positive, True, [False, True, False]),
    lambda g, x, w: group_norm_backward(channels_last(g), channels_last(x), w, 3),
    lambda g, x: group_norm_backward(g, x, None, 6, INPUT),
    lambda g, x, w: group_norm_backward(g, x, w, 1, [False, True, True]),
    lambda x, targets, w: nll_loss(x, targets, w, 0),
    lambda x, targets, w: nll_loss(x[0, :, 0].t(), targets[0, 0], w, 2),
    lambda x, targets: nll_loss(x[0, :, 0].t(), targets[0, 0] * 0 - 100, None, 1, -100),
    lambda x, targets, w: nll_loss(x[0, :, 0, 0], targets[0, 0, 0], w, 0, -100),
    lambda x, targets: F.cross_entropy(x, targets, label_smoothing=0.1),
    lambda g, targets: embedding_backward(g, targets, -1, True),
]

# Under autocast, a norm keeps its own tensors in f32.
MIXED_LAYERS = [
    lambda g, x, w, positive: batch_norm_backward(g, x, widened(w), widened(positive), True),
    lambda g, x, w: group_norm_backward(g, x, widened(w), 2),
    lambda x, w: aten.native_group_norm(x, widened(w), None, *x.shape[:2], x[0, 0].numel(), 2, 1e-5),
    lambda x, w: aten.native_layer_norm(x.movedim(1, -1), w.shape, widened(w), None, 1e-5),
    lambda x, w: aten.native_batch_norm(x, widened(w), None, None, None, True, 0.1, 1e-5),
]

# These compile from PyTorch's decompositions.
DECOMPOSED = [
    lambda g: aten.slice_backward(g, [*g.shape[:3], 3 * g.shape[3]], 3, 2, 2 + 2 * g.shape[3], 2),
    lambda g: aten.select_backward(g, [3, *g.shape], 0, -1),
    lambda g: aten.diagonal_backward(g[:, :, 0, :5], [2, 6, 5, 6], 1, 2, 3),
    lambda g: aten.unfold_backward(g[:, :, :3], [2, 6, 4 + g.shape[3]], 2, g.shape[3], 2),
    lambda g, x: aten.glu_backward(g[:, :3], channels_last(x), 1),
    lambda g, x: aten.logit_backward(channels_last(g), x.sigmoid(), 0.1),
    lambda g, x: aten.log_sigmoid_backward(g, x, (-x.abs()).exp()),
    lambda g, x, w: aten._prelu_kernel_backward(g, x, w[:, None, None]),
    lambda g, x, w: aten.mse_loss_backward(w[0], channels_last(x), g, 1),
    lambda g, x, w: aten.smooth_l1_loss_backward(w[0], x, g, 1, 0.5),
]


def max_pool_backward(x, *window):
    name = f"max_pool{len(window[0])}d_with_indices"
    y, indices = getattr(aten, name)(x, *window)
    return getattr(aten, f"{name}_backward")(noise_like(y), x, *window, indices)


def avg_pool_backward(x, *window):
    name = f"avg_pool{len(window[0])}d"
    return getattr(aten, f"{name}_backward")(noise_like(getattr(aten, name)(x, *window)), x, *window)


def pad_backward(mode, x, *pads):
    name = f"{mode}_pad{len(pads) // 2}d"
    return getattr(aten, f"{name}_backward")(noise_like(getattr(aten, name)(x, pads)), x, pads)


def resize_backward(name, g, sizes, *options):
    return getattr(aten, f"{name}{len(sizes)}d_backward")(g, g.shape[2:], [*g.shape[:2], *sizes], *options)


WINDOWS = [
    lambda x: max_pool_backward(x, [3, 3], [2, 2], [1, 1], [1, 1], False),
    lambda x: avg_pool_backward(x, [3, 3], [2, 2], [1, 1], False, True, None),
    lambda x: avg_pool_backward(x, [2, 4], [3, 2], [1, 1], True, False, None),
    lambda g, x: aten._adaptive_avg_pool2d_backward(g[..., :3, :4], x),
    lambda x: pad_backward("reflection", x, 3, 1, 2, 4),
    lambda x: pad_backward("replication", x, 3, 1, 0, 7),
    lambda g: resize_backward("upsample_nearest", g, [2, 7]),
]
# PyTorch exports it with static sizes only.
BILINEAR = [lambda g: resize_backward("upsample_bilinear", g, [3, 11], False)]

RARER_WINDOWS = [
    lambda x: max_pool_backward(channels_last(x), [2, 3], [], [1, 0], [2, 1], True),
    lambda x: max_pool_backward(x, [2, 2, 3], [1, 2, 2], [0, 1, 1], [1, 1, 1], False),
    # Eager follows an index out of its window too, and skips -1.
    lambda g, x, targets: aten.max_pool2d_with_indices_backward(
        g[:, 0], x[:, 0], 1, 1, 0, 1, False, targets - 1
    ),
    lambda g, x, targets: aten.adaptive_max_pool2d_backward(g[:, 0], x[:, 0], targets * 9),
    lambda g, x, targets: aten.adaptive_max_pool3d_backward(g[None, :, 0], x[:1], targets[None] * 99),
    lambda x: avg_pool_backward(channels_last(x), [2, 2], [], [0, 0], False, True, 3),
    lambda x: avg_pool_backward(x, [5, 7], [1, 1], [2, 3], False, False, None),
    lambda x: avg_pool_backward(x, [3, 2, 2], [2, 1, 3], [1, 0, 1], True, True, None),
    lambda g, x: aten._adaptive_avg_pool2d_backward(g[..., :1, :1], channels_last(x)),
    lambda g, x: aten._adaptive_avg_pool3d_backward(g, x[:, :4, :, :3]),
    lambda x: pad_backward("reflection", x[0], -2, 5),
    lambda x: pad_backward("reflection", channels_last(x), 0, 18, 1, -1),
    lambda x: pad_backward("reflection", x, 1, 2, 2, 1, 3, 3),
    lambda x: pad_backward("replication", x[0], 30, -3),
    lambda x: pad_backward("replication", channels_last(x)[..., :1], 2, 2, -1, 1),
    lambda x: pad_backward("replication", x, 1, 2, 2, 1, 3, 3),
]


def infinite_gradients(dtype):
    """Each channel has an infinity or a NaN at another place."""
    g = random(dtype, 1, 2 * 6 * 8, 6, 8)
    g.view(2, 48, 48).diagonal(0, 1, 2).copy_(torch.tensor([[torch.inf], [torch.nan]]))
    return {"g": g}


ZERO_TAPS = [
    lambda g: resize_backward("upsample_bilinear", g, [3, 2], False),
    lambda g: resize_backward("upsample_bilinear", g, [2, 8], False),
    lambda g: resize_backward("upsample_bilinear", g, [4, 15], True),
    lambda g: resize_backward("upsample_linear", g.flatten(2), [7], False),
    lambda g: resize_backward("upsample_linear", g.flatten(2), [48], False),
    lambda g: resize_backward("upsample_bicubic", g, [6, 8], False),
    lambda g: resize_backward("upsample_bicubic", g, [6, 4], False),
    lambda g: resize_backward("upsample_bicubic", g, [2, 3], False),
]

RESIZES = [
    lambda g: resize_backward("upsample_nearest", g[..., :4, :16], [2, 4], 2.0, 4.0),
    lambda g: resize_backward("upsample_nearest", channels_last(g), [5, 9], 1.1, 2.2),
    lambda g: resize_backward("upsample_nearest", g[0], [50]),
    lambda g: resize_backward("upsample_nearest", g[None], [2, 1, 6], 3.0, 5.0, 3.3),
    lambda g: resize_backward("_upsample_nearest_exact", g[0], [7]),
    lambda g: resize_backward("_upsample_nearest_exact", g[..., :4, :], [2, 30]),
    lambda g: resize_backward("_upsample_nearest_exact", g[None], [4, 3, 7]),
    lambda g: resize_backward("upsample_linear", g[0], [1], True),
    # The factor need not agree with the sizes, and the last element then takes the rest.
    lambda g: resize_backward("upsample_linear", g[0], [6], False, 1.5),
    lambda g: resize_backward("upsample_bilinear", g[..., :4, :16], [2, 4], False),
    lambda g: resize_backward("upsample_bilinear", channels_last(g), [2, 40], True),
    lambda g: resize_backward("upsample_trilinear", g[None], [3, 5, 7], False),
    lambda g: resize_backward("upsample_bicubic", g[..., :4, :], [2, 7], False),
    lambda g: resize_backward("upsample_bicubic", channels_last(g), [9, 4], True),
    lambda g: resize_backward("upsample_bicubic", g, [5, 19], False, 1.1, 1.02),
]


def images(dtype, n=13):
    return {"x": random(dtype, 2, 16, 8, n), "w": random(dtype, 24, 16, 3, 3)}


def convolution_backward(x, w, stride=1, padding=0, dilation=1, groups=1, extra=None, mask=ALL_THREE):
    """`extra` is the output padding of a transposed convolution."""
    stride, padding, dilation, more = (
        list(value) if isinstance(value, tuple) else [value] * (x.dim() - 2)
        for value in (stride, padding, dilation, extra or 0)
    )
    arguments = (stride, padding, dilation, extra is not None, more, groups)
    y = aten.convolution(x, w, None, *arguments)
    return aten.convolution_backward(noise_like(y), x, w, y.shape[1:2], *arguments, mask)


CONVOLUTIONS = [
    lambda x, w: convolution_backward(x, w, padding=1),
    lambda x, w: convolution_backward(x, w, stride=2, padding=1),
    lambda x, w: convolution_backward(x, w[..., :1, :1]),
    lambda x, w: convolution_backward(x, w[:16, :1], padding=1, groups=16),
]

RARER_CONVOLUTIONS = [
    lambda x, w: convolution_backward(channels_last(x), w, stride=(2, 3), padding=(2, 0), dilation=2),
    lambda x, w: convolution_backward(x, w[..., :1, :1], stride=2, mask=INPUT),
    lambda x, w: convolution_backward(x[:, :3], w[:, :3], stride=3, mask=[False, True, True]),
    lambda x, w: convolution_backward(x, w[:16, :1], stride=2, padding=1, groups=16),
    lambda x, w: convolution_backward(x[:, :12], w[:, :1], stride=2, groups=12),
    lambda x, w: convolution_backward(x, w[:16, :4], padding=1, groups=4),
    lambda x, w: convolution_backward(x, w[:, :8], stride=2, padding=3, groups=2),
    lambda x, w: convolution_backward(x, w[:16], stride=2, padding=1, extra=1),
    lambda x, w: convolution_backward(x, w[:16, :3], dilation=2, groups=4, extra=1),
    lambda x, w: convolution_backward(x[:, :, 0], w[:, :, 0], padding=3, dilation=2),
    lambda x, w: convolution_backward(x[:, None], w[:5, None, :2], stride=(2, 1, 1), padding=1),
]


# These add overlaps as a gradient does: in a loop, and with one term in each product.
SPREADING = [
    lambda x, w: F.conv_transpose2d(x[:, :3], x[:, :3, :7].transpose(0, 1), None, (1, 2), 2),
    lambda x, w: F.conv_transpose2d(x[:, :3], w[:3, :2], None, 3, 1, 2, 3),
]

EMPTY = [
    *WINDOWS,
    *BILINEAR,
    lambda g, x: (*softmax_backward(g, x, 0), *softmax_backward(g, x, 1)),
    lambda g, x: aten.elu_backward(g, 1, 1, 1, False, x),
    lambda g, x, w: group_norm_backward(g, x, w, 2),
    lambda x, targets: (*nll_loss(x, targets, None, 1), *nll_loss(x[..., 0, 0], targets[:, 0, 0], None, 2)),
    lambda g, targets: embedding_backward(g, targets, 3, True),
    lambda x, w: convolution_backward(x, w[:, None, None].expand(4, 6, 3, 3), stride=2),
]

TABLES = [
    Table("activation_gradients", values, FLOATS, ACTIVATIONS),
    Table("layer_gradients", layers, FLOATS[1:], LAYERS, normwise=True, or_f64=True),
    Table("rarer_layer_gradients", layers, F32, RARER_LAYERS, normwise=True),
    Table("mixed_layer_gradients", layers, BF16, MIXED_LAYERS, normwise=True, or_f64=True),
    Table("decomposed_gradients", layers, COMMON, DECOMPOSED, or_f64=True),
    Table("window_gradients", layers, (torch.float64, *BF16), WINDOWS + BILINEAR, normwise=True, or_f64=True),
    Table("rarer_window_gradients", layers, F32, RARER_WINDOWS),
    Table("resize_gradients", layers, F32, RESIZES),
    Table("infinite_resize_gradients", infinite_gradients, F32, ZERO_TAPS),
    Table("dynamic_gradients", layers, F32, LAYERS + WINDOWS, sizes=(19, 8, 33), normwise=True),
    Table("convolution_gradients", images, F32, CONVOLUTIONS + RARER_CONVOLUTIONS, exact=True),
    Table("spreading", images, (torch.float32, torch.int64), SPREADING, exact=True),
    Table("half_convolution_gradients", images, BF16, CONVOLUTIONS, normwise=True, or_f64=True),
    Table("dynamic_convolution_gradients", images, F32, CONVOLUTIONS, sizes=(13, 6, 40), normwise=True),
    Table("empty_gradients", lambda dtype: layers(dtype, batch=0), F32, EMPTY),
]
