"""torchvision's RoIAlign, as a weighted sum of the pixels that each bin samples."""

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import checked, computes_named


def _taps(
    start: Tensor, end: Tensor, size: int, bins: int, samples: int, aligned: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the pixels along one axis, their weights and which samples miss, as (box, bin, tap).

    A sample's value jumps where it leaves the image, so its position is rounded in eager's steps.
    """
    extent = end - start if aligned else (end - start).clamp_min(1)
    start, step = start[:, None, None], (extent / bins)[:, None, None]
    tap = torch.arange(2 * samples, device=start.device)
    first = start + torch.arange(bins, dtype=start.dtype, device=start.device)[:, None] * step
    position = first + ((tap // 2).to(start.dtype) + 0.5) * step / samples
    misses = (position < -1) | (position > size)
    position = position.clamp(0, size - 1)
    fraction = position - position.floor()
    pixels = (position.nan_to_num().long() + tap % 2).clamp_max(size - 1)
    return pixels, torch.where(tap % 2 == 1, fraction, 1 - fraction), misses


@computes_named("torchvision.roi_align.default")
def roi_align(
    input: Tensor, rois: Tensor, scale: float, rows: int, columns: int, samples: int, aligned: bool
) -> Tensor:
    # Without a sampling ratio, each box has its own number of samples.
    if samples <= 0 or input.dtype not in (torch.float32, torch.float64) or rois.dtype != input.dtype:
        return NotImplemented
    images, _, height, width = input.shape
    left, top, right, bottom = (rois[:, 1:] * scale - (0.5 if aligned else 0)).unbind(1)
    # As (box, row, column, row tap, column tap).
    y, y_weights, y_misses = (
        t[:, :, None, :, None] for t in _taps(top, bottom, height, rows, samples, aligned)
    )
    x, x_weights, x_misses = (
        t[:, None, :, None] for t in _taps(left, right, width, columns, samples, aligned)
    )
    # A sample that misses takes the first pixel times zero, as in eager.
    misses = y_misses | x_misses
    image = rois[:, 0]
    image = checked(
        image, (image > -1) & (image < images), "roi_align: a box names an image outside the batch"
    )
    pixels = (y * width + x).masked_fill(misses, 0) + image.long()[:, None, None, None, None] * height * width
    weights = (y_weights * x_weights).masked_fill(misses, 0)
    channels = torch.embedding(input.permute(0, 2, 3, 1).contiguous().flatten(0, 2), pixels.flatten(3))
    sums = (channels * weights.flatten(3)[..., None]).sum(3)
    return (sums / samples**2).permute(0, 3, 1, 2)
