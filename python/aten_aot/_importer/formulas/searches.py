"""Searches: for the bin of each element, and for the elements that are not zero."""

import math
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, checked, computes
from aten_aot._torch.operators import decomposition

# isin compares each element with up to this many candidates, and otherwise sorts.
_MOST_COMPARED = 256


@computes(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    sequence: Tensor, self: Any, out_int32: bool, right: bool, side: str | None, sorter: Tensor | None
) -> Any:
    """A bisection, with as many steps as the longest one takes."""
    length = sequence.shape[-1]
    if not isinstance(length, int):
        return NotImplemented
    if sorter is not None:
        sequence = sequence.gather(-1, sorter)
    dtype = torch.result_type(sequence, self)
    values = self.to(dtype) if isinstance(self, Tensor) else sequence.new_full((), self, dtype=dtype)
    low = torch.zeros_like(values, dtype=torch.int64)
    high = low + length
    for _ in range(length.bit_length()):
        middle = (low + high) >> 1
        place = middle.clamp_max(length - 1)
        pivot = (sequence.take(place) if sequence.dim() == 1 else sequence.gather(-1, place)).to(dtype)
        goes_left = (pivot > values if right or side == "right" else pivot >= values) | (low == high)
        low, high = torch.where(goes_left, low, middle + 1), torch.where(goes_left, middle, high)
    return low.int() if out_int32 else low


@computes(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(self: Any, boundaries: Tensor, out_int32: bool, right: bool) -> Any:
    return searchsorted(boundaries, self, out_int32, right, None, None)


@computes(aten.histc.default)
def histc(self: Tensor, bins: int, start: float, end: float) -> Any:
    if self.dtype not in (torch.float32, torch.float64):
        return NotImplemented
    values = self.reshape(-1)
    low, high = (self.new_full((), edge, dtype=torch.float64) for edge in (start, end))
    if start == end:
        is_empty = self.new_full((), self.numel(), dtype=torch.int64) == 0
        low = torch.where(is_empty, low, aten.constant_pad_nd(values, [0, 1], math.inf).amin())
        high = torch.where(is_empty, high, aten.constant_pad_nd(values, [0, 1], -math.inf).amax())
    margin = (low == high).double()
    message = "aten.histc: expected a finite range, whose end is above its start"
    low = checked(low, low.isfinite() & high.isfinite() & (low <= high), message)
    low, high = (low - margin).to(self.dtype), (high + margin).to(self.dtype)
    places = ((values - low) * bins / (high - low)).long().clamp(0, bins - 1)
    is_inside = (values >= low) & (values <= high)
    return places.new_zeros(bins).scatter_add(0, places, is_inside.long()).to(self.dtype)


@computes(aten.nonzero_static.default)
def nonzero_static(self: Tensor, size: int, fill_value: int) -> Any:
    if self.dim() == 0 or self.numel() == 0:
        return NotImplemented
    is_set = self.reshape(-1) != 0
    # What is zero, or finds no room, goes to an extra place at the end.
    places = (is_set.cumsum(0) - 1).clamp_max(size).masked_fill(~is_set, size)
    positions = torch.arange(self.numel(), device=self.device)
    found = places.new_full((size + 1,), -1).scatter(0, places, positions).narrow(0, 0, size)
    # Nothing is found along a size of 0, but it must not divide.
    lengths = [found.new_full((), length).clamp_min(1) for length in self.shape]
    coordinates = [found // math.prod(lengths[dim + 1 :]) % length for dim, length in enumerate(lengths)]
    return torch.stack(coordinates, 1).masked_fill(found.unsqueeze(1) < 0, fill_value)


@computes(aten.isin.Tensor_Tensor)
def isin(elements: Tensor, candidates: Tensor, assume_unique: bool, invert: bool) -> Any:
    count = candidates.numel()
    if not isinstance(count, int) or count > _MOST_COMPARED:
        return decomposition(aten.isin.Tensor_Tensor)(
            elements, candidates, assume_unique=assume_unique, invert=invert
        )
    dtype = torch.result_type(elements, candidates)
    found = (elements.to(dtype).unsqueeze(-1) == candidates.to(dtype).reshape(-1)).any(-1)
    return ~found if invert else found
