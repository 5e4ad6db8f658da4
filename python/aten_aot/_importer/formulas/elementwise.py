"""Elementwise operators that are too rare to declare."""

import math
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes, widened


def _times_power_of_two(self: Tensor, exponent: Tensor) -> Tensor:
    """The power itself may be beyond an f64, so it is applied in parts. Only the last one can round."""
    # An f32 spans 277 powers of two and an f64 2,098, so a larger exponent would change no result.
    if self.dtype != torch.float64:
        return (self.double() * exponent.clamp(-400, 400).double().exp2()).to(self.dtype)
    exponent = exponent.clamp(-2100, 2100).double()
    last = exponent.clamp(-1000, 1000)
    half = ((exponent - last) / 2).trunc()
    return self * (exponent - last - half).exp2() * half.exp2() * last.exp2()


@computes(aten.ldexp.Tensor)
def ldexp(self: Tensor, other: Tensor) -> Tensor:
    if self.is_floating_point() and not other.is_floating_point():
        result = _times_power_of_two(*torch.broadcast_tensors(self, other.int()))
        return torch.empty_like(self.expand(result.shape)).copy_(result)
    if self.dtype == torch.float32 or not (self.is_floating_point() or self.is_complex()):
        return self * torch.pow(2.0, other).contiguous()
    return self * torch.pow(self.new_full((), 2), other)


@computes(aten.frexp.Tensor)
def frexp(self: Tensor) -> tuple[Tensor, Tensor]:
    is_plain = self.isfinite() & (self != 0)
    guess = torch.where(is_plain, widened(self).abs().log2().floor() + 1, 0).int()
    # The logarithm may have rounded across a whole number.
    size = _times_power_of_two(self, -guess).abs()
    exponent = torch.where(is_plain, guess + (size >= 1).int() - (size < 0.5).int(), 0)
    return _times_power_of_two(self, -exponent), exponent


@computes(aten.round.decimals)
def round_to_decimals(self: Tensor, decimals: int) -> Any:
    if not self.is_floating_point():
        return NotImplemented
    x, power = widened(self), 10.0 ** abs(decimals)
    return ((x / power).round() * power if decimals < 0 else (x * power).round() / power).to(self.dtype)


@computes(aten.angle.default)
def angle(self: Tensor) -> Any:
    if self.is_complex():
        return NotImplemented
    x = self if self.is_floating_point() else self.to(torch.get_default_dtype())
    return torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi)
