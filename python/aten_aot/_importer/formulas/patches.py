"""im2col and col2im, as reads alone: PyTorch's versions scatter, which does not run in parallel."""

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes, widened


@computes(aten.im2col.default)
def im2col(
    self: Tensor, kernel_size: list[int], dilation: list[int], padding: list[int], stride: list[int]
) -> Tensor:
    windows: Tensor = aten.constant_pad_nd(self, [padding[1], padding[1], padding[0], padding[0]])
    for size, gap, step in zip(kernel_size, dilation, stride, strict=True):
        windows = windows.unfold(-2, gap * (size - 1) + 1, step)[..., ::gap]
    # From (channel, row, column, i, j) to (channel, i, j, row, column).
    windows = windows.movedim((-2, -1), (-4, -3)).clone(memory_format=torch.contiguous_format)
    return windows.flatten(-2).flatten(-4, -2)


def _add_windows(windows: Tensor, length: int, gap: int, padding: int, step: int) -> Tensor:
    """Replace the last dimensions, (tap, window), by the axis that the windows lie on."""
    size, count = windows.shape[-2:]
    positions = torch.arange(length, device=windows.device) + padding
    # Few windows cover a position: the last that starts there or earlier, and some before it.
    earlier = torch.arange(gap * (size - 1) // step + 1, device=windows.device).unsqueeze(1)
    window = positions // step - earlier
    distance = positions - window * step
    tap = distance // gap
    covers = (window >= 0) & (window < count) & (tap < size) & (tap * gap == distance)
    terms = windows[..., tap.clamp_max(size - 1), window.clamp(0, count - 1)]
    return terms.masked_fill(~covers, 0).sum(-2, dtype=windows.dtype)


@computes(aten.col2im.default)
def col2im(
    self: Tensor,
    output_size: list[int],
    kernel_size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
) -> Tensor:
    rows, columns = axes = list(zip(output_size, dilation, padding, stride, strict=True))
    counts = [
        (length + 2 * pad - gap * (size - 1) - 1) // step + 1
        for size, (length, gap, pad, step) in zip(kernel_size, axes, strict=True)
    ]
    # As (channel, i, row, j, column).
    windows = widened(self).unflatten(-1, counts).unflatten(-3, (-1, *kernel_size)).transpose(-3, -2)
    by_rows = _add_windows(windows, *columns).movedim(-1, -3)
    return _add_windows(by_rows, *rows).transpose(-1, -2).to(self.dtype)
