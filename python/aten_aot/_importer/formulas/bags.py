"""embedding_bag, as sums over segments of the rows that the indices pick, or a scatter of their maxima."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, checked, computes, number_segments, widened
from aten_aot._torch.operators import OpOverload

_SUM, _MEAN, _MAX = range(3)


@dataclass(frozen=True)
class _Bags:
    count: int
    # The bag of each index. An index that counts for none has the number `count`.
    owners: Tensor

    def fold(self, terms: Tensor, reduce: str) -> Tensor:
        """An empty bag gives 0."""
        owners = (self.owners if terms.dim() == 1 else self.owners.unsqueeze(1)).expand(terms.shape)
        zeros = terms.new_zeros(self.count + 1, *terms.shape[1:])
        folded = zeros.scatter_reduce(0, owners, terms, reduce, include_self=reduce == "sum")
        return folded.narrow(0, 0, self.count)

    def spread(self, values: Tensor) -> Tensor:
        """Return for each index the value of its bag."""
        return aten.constant_pad_nd(values, [0, 0] * (values.dim() - 1) + [0, 1]).index_select(0, self.owners)


def _find_maxima(bags: _Bags, rows: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Eager starts from a bag's first row, and takes what is greater. So only a NaN in that row counts."""
    length = indices.shape[0]
    positions = torch.arange(length, device=indices.device)
    is_later = (positions != bags.spread(bags.fold(positions, "amin"))).unsqueeze(1)
    rows = rows.masked_fill(rows.isnan() & is_later, -torch.inf)
    maxima = bags.fold(rows, "amax")
    wins = (rows == bags.spread(maxima)) | rows.isnan()
    # Counting from 1 leaves 0 to an empty bag.
    winners = bags.fold(torch.where(wins, positions.unsqueeze(1) + 1, length), "amin")
    return maxima, aten.constant_pad_nd(indices, [1, 0])[winners]


def _embedding_bag(op: OpOverload, *arguments: Any) -> Any:
    weight, indices, offsets, _, mode, _, scales, includes_end, padding_idx = arguments
    _, *extras = op(*arguments)  # only for their shapes, which depend on the kernel that eager takes
    if not weight.is_cpu or indices.dim() != 1:
        return NotImplemented
    length, count = indices.shape[0], offsets.shape[0] - includes_end
    ends = aten.constant_pad_nd(offsets, [0, 1], length).narrow(0, 1, offsets.shape[0])
    message = "aten.embedding_bag: expected offsets that rise from 0 to at most the number of indices"
    first = aten.constant_pad_nd(offsets, [0, 1])[0]
    offsets = checked(offsets, (first == 0) & (offsets <= ends).all(), message).clamp(0, length)
    numbers = number_segments(offsets, length).long().clamp_max(count - 1).clamp_min(0)

    bags = _Bags(count, numbers.masked_fill(indices == padding_idx, count))
    bounds = aten.constant_pad_nd(offsets.narrow(0, 0, count), [0, 1], length)
    rows = widened(torch.embedding(weight, indices))
    sizes = bounds.diff().long() if padding_idx < 0 else bags.fold(torch.ones_like(indices), "sum")
    if mode == _MAX:
        output, winners = _find_maxima(bags, rows, indices)
    else:
        terms = rows if scales is None else rows * widened(scales).unsqueeze(1)
        if padding_idx >= 0:
            terms = terms.masked_fill((indices == padding_idx).unsqueeze(1), 0)
        # Where the last offset falls short, only eager's fast kernel for sums leaves out the rest.
        elif includes_end and weight.dtype != torch.float64 and weight.stride(1) == 1:
            bounds = offsets
        output = aten.segment_reduce(terms, "sum", offsets=bounds)
        if mode == _MEAN:
            output = output / sizes.clamp_min(1).unsqueeze(1)
        else:
            sizes = torch.zeros_like(sizes)
        winners = sizes

    def like(extra: Tensor, value: Tensor) -> Tensor:
        return aten.constant_pad_nd(value, [0, extra.shape[-1] - value.shape[-1]]).to(extra.dtype)

    return output.to(weight.dtype), *map(like, extras, (numbers, sizes, winners))


for _op in (aten._embedding_bag.default, aten._embedding_bag_forward_only.default):
    computes(_op)(functools.partial(_embedding_bag, _op))
