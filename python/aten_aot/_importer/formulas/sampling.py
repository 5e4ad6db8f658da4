"""The gradient of grid_sample in two dimensions: a scatter to the taps, and a sum over them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes, widened

_BILINEAR, _NEAREST, _BICUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)
_CUBIC = -0.75


@dataclass(frozen=True)
class _Taps:
    """What each point of the grid reads along one axis, as (batch, tap, point)."""

    indices: Tensor
    inside: Tensor
    weights: Tensor
    slopes: Tensor  # of the weights, by the grid's coordinate


def _padded(position: Tensor, size: int, padding: int, corners: bool) -> tuple[Tensor, Tensor]:
    """Return the position that padding reads instead, and its slope."""
    slope = torch.ones_like(position)
    if padding == _REFLECTION:
        low = 0.0 if corners else -0.5
        # Where the span would be 0, the clamp below leaves only one position.
        span = (slope * (size - corners)).clamp_min(1)
        distance = (position - low).abs()
        is_flipped, rest = (distance / span).floor() % 2 == 1, distance.fmod(span)
        slope = torch.where(is_flipped != (position < low), -slope, slope)
        position = torch.where(is_flipped, span - rest, rest) + low
    if padding != _ZEROS:
        slope = slope.masked_fill((position <= 0) | (position >= size - 1), 0)
        position = position.clamp(0, size - 1)
    return position, slope


def _cubic(distance: Tensor, is_near: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight of a tap at this distance, and its slope."""
    near = ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1
    far = ((_CUBIC * distance - 5 * _CUBIC) * distance + 8 * _CUBIC) * distance - 4 * _CUBIC
    near_slope = (3 * (_CUBIC + 2) * distance - 2 * (_CUBIC + 3)) * distance
    far_slope = (3 * _CUBIC * distance - 10 * _CUBIC) * distance + 8 * _CUBIC
    return torch.where(is_near, near, far), torch.where(is_near, near_slope, far_slope)


def _taps(coordinates: Tensor, size: int, mode: int, padding: int, corners: bool) -> _Taps:
    scale = torch.ones_like(coordinates) * (size - corners) / 2
    position = (coordinates + 1) * scale - (0 if corners else 0.5)
    if mode != _BICUBIC:
        position, slope = _padded(position, size, padding, corners)
        scale = scale * slope
    if mode == _NEAREST:
        places, weights, slopes = position.round(), torch.ones_like(position), torch.zeros_like(position)
    else:
        reach = 2 if mode == _BICUBIC else 1
        offsets = torch.arange(1 - reach, 1 + reach, device=position.device).unsqueeze(1)
        places, fraction = position.floor() + offsets, position - position.floor()
        distance, sign = (fraction - offsets).abs(), torch.where(offsets > 0, -1, 1)
        if mode == _BICUBIC:
            places = _padded(places, size, padding, corners)[0]
            weights, slopes = _cubic(distance, (offsets == 0) | (offsets == 1))
            slopes = slopes * sign * scale
        else:
            weights, slopes = 1 - distance, -sign * scale
    inside = (places >= 0) & (places <= size - 1)
    return _Taps(places.masked_fill(~inside, 0).long(), inside, weights, slopes)


@computes(aten.grid_sampler_2d_backward.default)
def grid_sampler_2d_backward(
    grad_output: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: int,
    padding: int,
    corners: bool,
    output_mask: list[bool],
) -> tuple[Tensor | None, Tensor]:
    batch, channels, height, width = input.shape
    points = widened(grid).flatten(1, 2).unsqueeze(1)
    rows = _taps(points[..., 1], height, mode, padding, corners)
    columns = _taps(points[..., 0], width, mode, padding, corners)

    def pairs(of_rows: Tensor, of_columns: Tensor) -> tuple[Tensor, Tensor]:
        """As (batch, channel, row tap, column tap, point)."""
        return of_rows[:, None, :, None], of_columns[:, None, None]

    grad = widened(grad_output).flatten(2)[:, :, None, None]
    outside = ~torch.logical_and(*pairs(rows.inside, columns.inside))
    places = torch.add(*pairs(rows.indices * width, columns.indices))
    indices = places.flatten(2).expand(-1, channels, -1)

    grad_input = None
    if output_mask[0]:
        terms = (grad * torch.mul(*pairs(rows.weights, columns.weights))).masked_fill(outside, 0)
        sums = terms.new_zeros(batch, channels, height * width).scatter_add(2, indices, terms.flatten(2))
        grad_input = sums.unflatten(2, (height, width)).to(input.dtype)

    if mode == _NEAREST:
        return grad_input, grid.new_zeros(grid.shape)
    read = widened(input).flatten(2).gather(2, indices).unflatten(2, places.shape[2:])
    products = (read.masked_fill(outside, 0) * grad).sum(1, keepdim=True)
    slopes = pairs(rows.weights, columns.slopes), pairs(rows.slopes, columns.weights)
    grad_grid = torch.stack([(products * torch.mul(*each)).sum((1, 2, 3)) for each in slopes], -1)
    return grad_input, grad_grid.unflatten(1, grid.shape[1:3]).to(grid.dtype)
