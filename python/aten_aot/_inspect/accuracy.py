"""How a result differs from eager's, and whether rounding explains that (docs/verify.md)."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from aten_aot import _notation

Verdict = Literal["exact", "rounding", "fault"]
Index = tuple[int, ...]

# torch.testing's rtol and atol, and then the error that any whole tensor may have, relative to its norm.
_TOLERANCES = {
    torch.float64: (1e-7, 1e-7, 1e-10),  # generous, since no wider run measures a long chain's error
    torch.float32: (1.3e-6, 1e-5, 2e-5),
    torch.float16: (1e-3, 1e-5, 2e-3),
    torch.bfloat16: (1.6e-2, 1e-5, 1.6e-2),
}
_MULTIPLE = 3  # of eager's own error
_WORST_ELEMENT = 4  # how much more one element may be off than the whole
_OUTLIER = 64  # an element this many times the largest that differs, such as a mask's, is left out of norms
_MOST_LUCK = 30  # in f32, how much nearer to the run in f64 eager may be by chance
_PIECE = 1 << 18  # elements that are widened at a time


@dataclass(frozen=True)
class Difference:
    """`mismatched` counts the elements that torch.testing.assert_close would. The verdict judges the whole.

    A difference is infinite where only one side is NaN or infinite, a relative one also where eager has 0.
    Pearson's r is over the finite elements, and is None if either side is constant.
    """

    verdict: Verdict
    count: int
    mismatched: int = 0
    absolute: float = 0.0
    absolute_index: Index | None = None
    relative: float = 0.0
    relative_index: Index | None = None
    correlation: float | None = None
    reason: str = ""  # of a fault


@torch.no_grad()
def compare(got: Any, eager: Any, wide: Any = None, slack: Tensor | None = None) -> Difference:
    """Compare two tensors, numbers or other leaves. `wide` is the same result of a run in f64.

    `slack` says how far each element moves when near ties, as in argmax or floor, go the other way.
    """
    if type(got) is type(eager) is float:  # it may be the `item` of an f32 tensor
        values = [
            torch.tensor(x, dtype=torch.float64) if type(x) is float else None for x in (got, eager, wide)
        ]
        return _compare_dense([*values, slack], torch.float32)
    if not (isinstance(got, Tensor) and isinstance(eager, Tensor)):
        if type(got) is type(eager) and got == eager:
            return Difference("exact", 1)
        return Difference("fault", 1, 1, reason=f"it is {_describe(got)} instead of {_describe(eager)}")
    if _describe(got) != _describe(eager):
        count = eager.numel()
        return Difference(
            "fault", count, count, reason=f"it is {_describe(got)} instead of {_describe(eager)}"
        )
    if eager.is_meta or not eager.numel():
        return Difference("exact", eager.numel())
    others = [t if isinstance(t, Tensor) and _shape(t) == _shape(eager) else None for t in (wide, slack)]
    tensors = [got, eager, *others]
    if eager.layout not in (torch.strided, torch.jagged) and not eager.is_mkldnn:
        return _compare_sparse(got, eager, others[0])
    dense = [None if tensor is None else _dense(tensor) for tensor in tensors]
    return _compare_dense(dense, torch.float32 if eager.is_quantized else eager.dtype)


def _shape(tensor: Tensor) -> list[Any]:
    return [list(part.shape) for part in tensor.unbind()] if tensor.is_nested else list(tensor.shape)


def _describe(value: Any) -> str:
    if not isinstance(value, Tensor):
        return repr(value)
    layout = "" if value.layout == torch.strided else f" in {value.layout}"
    return f"{_notation.spell(value.dtype)}{_shape(value)}{layout}"


def _dense(tensor: Tensor) -> Tensor:
    if tensor.is_nested:
        return torch.cat([part.flatten() for part in tensor.unbind()])
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def _compare_sparse(got: Tensor, eager: Tensor, wide: Tensor | None) -> Difference:
    """Only the elements that one of them stores are looked at, since the dense form may be huge."""
    given = [t.cpu().to_sparse_coo().coalesce() for t in (got, eager, wide) if t is not None]
    if len({t.sparse_dim() for t in given}) > 1:
        return _compare_dense([got.to_dense(), eager.to_dense(), None, None], eager.dtype)
    if not any(t.values().numel() for t in given):
        return Difference("exact", eager.numel())
    stored, places = torch.cat([t.indices() for t in given], 1).unique(dim=1, return_inverse=True)
    values: list[Tensor | None] = [None] * 4
    for number, (t, place) in enumerate(
        zip(given, places.split([len(t.values()) for t in given]), strict=True)
    ):
        values[number] = (
            t.values().new_zeros(stored.shape[1], *t.values().shape[1:]).index_put_((place,), t.values())
        )
    found = _compare_dense(values, eager.dtype)
    absolute, relative = (
        index and (*stored[:, index[0]].tolist(), *index[1:])
        for index in (found.absolute_index, found.relative_index)
    )
    return dataclasses.replace(found, count=eager.numel(), absolute_index=absolute, relative_index=relative)


def _pieces(tensors: Sequence[Any]) -> Iterator[list[Any]]:
    """Yield flat pieces on the CPU, in row-major order. None stays None."""
    count, rows = tensors[0].numel(), len(tensors[0]) if tensors[0].dim() else 1
    if count <= _PIECE:
        yield [None if t is None else t.reshape(-1).cpu().resolve_conj() for t in tensors]
        return
    step = _PIECE // (count // rows)
    for start in range(0, rows, step or 1):
        part = slice(start, start + step) if step else start
        yield from _pieces([None if t is None else t[part] for t in tensors])


def _numbers(piece: Tensor) -> Tensor:
    return piece.to(torch.complex128 if piece.is_complex() else torch.float64)


def _is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """It is 0 between NaNs and between equal infinities, and infinite from those to all else."""
    if not _is_inexact(a.dtype):  # f64 cannot tell all integers apart
        return (_numbers(a) - _numbers(b)).abs_().clamp_min_(1).masked_fill_(a == b, 0)
    a, b = _numbers(a), _numbers(b)
    distance = (a - b).abs()
    if distance.sum().isnan():
        distance.nan_to_num_(math.inf, math.inf).masked_fill_((a == b) | (a.isnan() & b.isnan()), 0)
    return distance


def _magnitude(piece: Tensor) -> Tensor:
    return _numbers(piece).abs().nan_to_num_(0, 0)


def _tolerances(dtype: torch.dtype) -> tuple[float, float, float]:
    if not _is_inexact(dtype):
        return 0, 0, 0
    return _TOLERANCES.get(dtype.to_real()) or (0, 0, torch.finfo(dtype).eps)


def _compare_dense(tensors: Sequence[Any], dtype: torch.dtype) -> Difference:
    """`tensors` are the result, eager's, the wide one and the slack."""
    rtol, atol, _ = _tolerances(dtype)
    mismatched, start, ceiling, correlation = 0, 0, 0.0, _Correlation()
    greatest = [(0.0, 0), (0.0, 0)]  # the absolute and the relative difference, with their flat indices
    for got, eager in _pieces(tensors[:2]):
        correlation.add(_numbers(got), _numbers(eager))
        distance = _distance(got, eager)
        if distance.any():
            size = _magnitude(eager)
            mismatched += int((distance > atol + rtol * size).sum())
            ceiling = max(ceiling, float(size.maximum(_magnitude(got)).masked_fill_(distance == 0, 0).max()))
            for kind, each in enumerate((distance, (distance / size).nan_to_num_(0, math.inf))):
                value, place = each.max(0)
                if value > greatest[kind][0]:
                    greatest[kind] = float(value), start + int(place)
        start += len(got)
    (absolute, absolute_at), (relative, relative_at) = greatest
    if not absolute:
        return Difference("exact", start, correlation=correlation.value() and 1.0)
    if _is_inexact(dtype):
        reason = _float_fault(tensors, dtype, mismatched, ceiling or 1.0)
    else:
        reason = _integer_fault(tensors)
    shape = tensors[0].shape
    greatest_ones = absolute, _unravel(absolute_at, shape), relative, _unravel(relative_at, shape)
    return Difference(
        "fault" if reason else "rounding", start, mismatched, *greatest_ones, correlation.value(), reason
    )


def _unravel(flat: int, shape: Sequence[int]) -> Index:
    return tuple(flat // math.prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape))


def _integer_fault(tensors: Sequence[Any]) -> str:
    wrong = 0
    for got, eager, wide, slack in _pieces(tensors):
        unexplained = got != eager
        if wide is not None:
            unexplained &= got != wide
        if slack is not None:
            unexplained &= slack == 0
        wrong += int(unexplained.sum())
    return f"{wrong} of its elements differ" if wrong else ""


def _float_fault(tensors: Sequence[Any], dtype: torch.dtype, mismatched: int, ceiling: float) -> str:
    """Say why rounding cannot explain the difference. `ceiling` is the largest element that differs."""
    # The error, eager's own and the size, each as a sum of squares and a maximum, in units of `ceiling`.
    squares, peaks = torch.zeros(2, 3, dtype=torch.float64)
    special = 0
    for got, eager, wide, slack in _pieces(tensors):
        error, size = _distance(got, eager), _magnitude(eager)
        own = torch.zeros_like(size)
        if wide is not None:
            error = error.minimum(_distance(got, wide.to(got.dtype)))
            own = _distance(eager, wide).nan_to_num_(0, 0)
        if slack is not None:
            error = (error - 2 * slack).nan_to_num_(0, math.inf).clamp_min_(0)
        special += int(error.isinf().sum())
        rows = torch.stack([error, own, size]) / ceiling
        if mismatched:  # a mask's huge values, which agree, must not hide an error in the rest
            rows[1:].masked_fill_(rows[2] > _OUTLIER, 0)
        squares, peaks = squares + rows.square().sum(1), peaks.maximum(rows.amax(1))
    if special:
        return f"{special} of its elements differ in being NaN or infinite"

    has_wide, multiple = tensors[2] is not None, float(_MULTIPLE)
    is_noise = 4 * squares[1] >= squares[2]  # eager's own error is at least half of the result's norm
    if not mismatched and (not has_wide or is_noise):
        return ""  # every element is close, and all there is may be noise around 0
    if dtype.to_real() == torch.float32:  # with few elements, eager may be near by luck
        multiple *= _MOST_LUCK ** (1 / tensors[0].numel() if mismatched else 1)
    for what, norms, factor in (("it", squares.sqrt(), 1), ("one element", peaks, _WORST_ELEMENT)):
        off, eager_off, whole = (norm * ceiling for norm in norms.tolist())
        if off > factor * max(multiple * eager_off, _tolerances(dtype)[2] * whole):
            reason = f"{what} is off by {off:.1e} in {whole:.1e}"
            return reason + f", and eager is {eager_off:.1e} from the run in f64" * has_wide
    return ""


class _Correlation:
    """Pearson's r, a piece at a time. Merging centred sums keeps it accurate where the mean is large."""

    def __init__(self) -> None:
        self._count = 0
        self._origin: Tensor | None = None  # the first pair, so that a constant is exactly 0
        self._means = torch.zeros(2, dtype=torch.float64)
        self._products = torch.zeros(2, 2, dtype=torch.float64)

    def add(self, got: Tensor, eager: Tensor) -> None:
        pairs = torch.stack([got, eager])
        pairs = torch.view_as_real(pairs).flatten(1) if pairs.is_complex() else pairs
        if not pairs.sum().isfinite():
            pairs = pairs[:, pairs.isfinite().all(0)]
        if not (count := pairs.shape[1]):
            return
        if self._origin is None:
            self._origin = pairs[:, :1].clone()
        means = pairs.sub_(self._origin).mean(1)
        pairs -= means[:, None]
        shift, share = means - self._means, count / (self._count + count)
        self._products += pairs @ pairs.T + shift.outer(shift) * (self._count * share)
        self._means += shift * share
        self._count += count

    def value(self) -> float | None:
        r = float(self._products[0, 1] / self._products.diagonal().sqrt().prod())
        return max(-1.0, min(r, 1.0)) if math.isfinite(r) else None
