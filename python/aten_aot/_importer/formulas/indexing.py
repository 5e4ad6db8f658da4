"""Gathers and scatters, in terms of the few that the compiler declares."""

from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, checked, computes, number_segments
from aten_aot._torch.operators import decomposition
from aten_aot._torch.shapes import statically_known_true


def _without_wrapping(index: Tensor) -> Tensor:
    """A subscript counts a negative index from the end, where these operators refuse it."""
    return index.masked_fill(index < 0, torch.iinfo(index.dtype).min)


def _spread(index: Tensor, dim: int, source: Tensor) -> Tensor:
    """Turn an index for each slice of `source` into one for each element."""
    shape = [1] * source.dim()
    shape[dim] = index.numel()
    return index.reshape(shape).expand(source.shape)


def _sized_like(target: Tensor, dim: int, source: Tensor) -> Tensor:
    """Export does not equate their other sizes, so a scatter would need a guard on dynamic ones."""
    for axis, (size, given) in enumerate(zip(target.shape, source.shape, strict=True)):
        if axis != dim % target.dim() and not statically_known_true(size == given):
            places = torch.arange(size, device=source.device)
            is_equal = places.new_full((), size - given) == 0
            source = source.index_select(axis, checked(places, is_equal, "the source has the wrong shape"))
    return source


@computes(aten.index_add.default)
def index_add(self: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> Any:
    is_half = self.dtype in (torch.float16, torch.bfloat16)
    is_outermost_or_last = self.dim() > 1 and dim % self.dim() in (0, self.dim() - 1)
    if is_half and is_outermost_or_last and index.dtype == torch.int64 and alpha == 1:
        # Eager takes this way too, which rounds once and not after each term.
        return self.scatter_add(dim, _spread(index, dim, source), source)
    index = _without_wrapping(index)
    return decomposition(aten.index_add.default)(self, dim, index, source, alpha=alpha)


@computes(aten.index_copy.default)
def index_copy(self: Tensor, dim: int, index: Tensor, source: Tensor) -> Any:
    index = _without_wrapping(index)
    return decomposition(aten.index_copy.default)(self, dim, index, source)


@computes(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(self: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    if self.dim() == 0:
        return index_fill(self.unsqueeze(0), 0, index, value).squeeze(0)
    value = value.to(self.dtype) if isinstance(value, Tensor) else self.new_full((), value)
    result: Tensor = aten.index_put(self, [None] * (dim % self.dim()) + [index.reshape(-1)], value)
    return result


@computes(aten.index_reduce.default)
def index_reduce(
    self: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if self.dim() == 0:
        return index_reduce(self.unsqueeze(0), 0, index, source, reduce, include_self).squeeze(0)
    source = _sized_like(self, dim, torch.atleast_1d(source))
    # This raises eager's IndexError, where the scatter would raise a RuntimeError.
    index = torch.arange(self.shape[dim], device=index.device).index_select(0, index)
    return self.scatter_reduce(dim, _spread(index, dim, source), source, reduce, include_self=include_self)


@computes(aten.take.default)
def take(self: Tensor, index: Tensor) -> Tensor:
    result: Tensor = aten.index(self.reshape(-1), [index])
    return result


@computes(aten.put.default)
def put(self: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    return self.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate).view(self.shape)


@computes(aten.masked_scatter.default)
def masked_scatter(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    self, mask = torch.broadcast_tensors(self, mask)
    counts = mask.reshape(-1).cumsum(0)
    message = "aten.masked_scatter: 'source' has fewer elements than the mask selects"
    counts = checked(counts, mask.sum() <= source.numel(), message)
    # The extra element stands before the first that is selected, and lets the source be empty.
    padded = aten.constant_pad_nd(source.reshape(-1), [1, 0])
    return torch.where(mask, padded.gather(0, counts.clamp_max(source.numel())).view(self.shape), self)


@computes(aten.max_unpool2d.default, aten.max_unpool3d.default)
def max_unpool(self: Tensor, indices: Tensor, output_size: list[int], *_: Any) -> Tensor:
    rank = len(output_size)
    zeros = self.new_zeros(*self.shape[:-rank], *output_size)
    return zeros.flatten(-rank).scatter(-1, indices.flatten(-rank), self.flatten(-rank)).view(zeros.shape)


@computes(aten.repeat_interleave.Tensor)
def repeat_interleave(repeats: Tensor, output_size: int | None) -> Any:
    if output_size is None:
        return NotImplemented
    message = "aten.repeat_interleave: expected counts that are not negative, and add up to 'output_size'"
    repeats = checked(repeats, (repeats >= 0).all() & (repeats.sum() == output_size), message)
    starts = repeats.cumsum(0, dtype=repeats.dtype) - repeats
    return number_segments(starts.clamp(0, output_size), output_size)


@computes(aten.embedding_renorm.default)
def embedding_renorm(self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """An index that repeats writes the same row again."""
    rows = self[indices.reshape(-1)]
    norms = torch.linalg.vector_norm(rows, norm_type, dim=1, keepdim=True).double()
    scaled = rows * (max_norm / (norms + 1e-7)).to(self.dtype)
    return self.index_put((indices.reshape(-1),), torch.where(norms > max_norm, scaled, rows))


@computes(aten.native_channel_shuffle.default)
def native_channel_shuffle(self: Tensor, groups: int) -> Tensor:
    return torch.channel_shuffle(self, groups)
