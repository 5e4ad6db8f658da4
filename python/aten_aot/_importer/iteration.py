"""The layout that eager's elementwise loop gives its result.

Fake tensors get it wrong when they convert an operand: they do so after broadcasting it, and also widen
16-bit floats. Each copy has strides of its own, which then take part in the choice.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from aten_aot._importer.meta import dense_strides
from aten_aot._torch.numbers import hint_of


def _in_example(numbers: Sequence[int | torch.SymInt]) -> list[int] | None:
    """Comparing symbols would add guards. A number that depends on data has no example."""
    hints = [*map(hint_of, numbers)]
    return None if None in hints else hints


def _is_outside(dim: int, other: int, sizes: list[int], operands: list[list[int]]) -> bool | None:
    """The first operand that steps along both dimensions, and by different amounts, decides."""
    for strides in operands:
        if strides[dim] and strides[other]:
            if strides[dim] != strides[other]:
                return strides[dim] > strides[other]
            if sizes[dim] > sizes[other]:
                return True
    return None


def _order(sizes: list[int], operands: list[list[int]]) -> list[int]:
    """Return the dimensions from outermost to innermost. Undecided pairs rule out other sorts."""
    order = list(reversed(range(len(sizes))))
    for place in range(1, len(order)):
        for earlier in reversed(range(place)):
            is_outside = _is_outside(order[earlier], order[place], sizes, operands)
            if is_outside is False:
                break
            if is_outside:
                order[earlier], order[place] = order[place], order[earlier]
                place = earlier
    return order[::-1]


def laid_out_by(result: Tensor, operands: Sequence[Tensor]) -> Tensor:
    """Return a tensor like `result`, as a loop over these operands would allocate it."""
    sizes, actual = _in_example(result.shape), _in_example(result.stride())
    if sizes is None or actual is None or 0 in sizes:
        return result
    steps = []
    for operand in operands:
        shape, strides = _in_example(operand.shape), _in_example(operand.stride())
        if shape is None or strides is None:
            return result
        added = len(sizes) - len(shape)
        kept = (
            stride * (own == size) for stride, own, size in zip(strides, shape, sizes[added:], strict=True)
        )
        steps.append([0] * added + list(kept))
    order = _order(sizes, steps)
    expected = dense_strides(sizes, order)
    if all(size == 1 or a == b for size, a, b in zip(sizes, actual, expected, strict=True)):
        return result
    return torch.empty_permuted(result.shape, order, dtype=result.dtype, device=result.device)
