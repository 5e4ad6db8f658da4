"""Special functions, by their series. These have the terms that an f32 needs, so f64 is left to eager."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes
from aten_aot._torch.operators import OpOverload

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)  # of the even numbers from 2
_HIGHEST_POLYGAMMA = 5


def _apply(function: Callable[[Tensor], Tensor], self: Tensor) -> Any:
    """Run a function of f32 elements, with eager's rule for the result's dtype."""
    dtype = self.dtype if self.is_floating_point() else torch.get_default_dtype()
    if self.is_complex() or dtype == torch.float64:
        return NotImplemented
    return function(self.float()).to(dtype)


def _add(function: Callable[[Tensor], Tensor], *ops: OpOverload) -> None:
    computes(*ops)(functools.partial(_apply, function))


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The coefficients start with the constant term."""
    total = torch.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _power(x: Tensor, n: int) -> Tensor:
    return functools.reduce(torch.mul, [x] * n, torch.ones_like(x))


def _polygamma_of_positive(x: Tensor, n: int) -> Tensor:
    """Steps up to where the asymptotic series is accurate."""
    steps = 6 + n // 2
    skipped = sum(_power((x + step).reciprocal(), n + 1) for step in range(steps))
    inverse = (x + steps).reciprocal()
    series = [b * math.factorial(2 * k + n - 1) / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1)]
    tail = _power(inverse, n + 1) * (math.factorial(n) / 2 + inverse * _polynomial(inverse * inverse, series))
    head = _power(inverse, n) * math.factorial(n - 1) if n else inverse.log()
    total: Tensor = head + tail + skipped * math.factorial(n)
    return total if n % 2 else -total


def _cotangent_derivative(n: int) -> list[float]:
    """Return the n-th derivative of the cotangent, as a polynomial in the cotangent."""
    coefficients = [0.0, 1.0]
    for _ in range(n):
        slope = [k * coefficient for k, coefficient in enumerate(coefficients)][1:]
        coefficients = [-a - b for a, b in zip([*slope, 0, 0], [0, 0, *slope], strict=True)]
    return coefficients


def _polygamma(n: int, given: Tensor) -> Tensor:
    x = given.double()  # the reflection cancels digits
    direct = _polygamma_of_positive(torch.where(x < 0, 1 - x, x), n)
    # For n = 1, eager rounds the angle to an f32, and so misses the poles.
    angle = (given * math.pi).double() if n == 1 else (x - x.round()) * math.pi
    cotangent = angle.tan().reciprocal()
    reflected = direct * (-1) ** n - math.pi ** (n + 1) * _polynomial(cotangent, _cotangent_derivative(n))
    result = torch.where(x < 0, reflected, direct)
    if n == 0:
        result = result.masked_fill((x < 0) & (x == x.floor()), math.nan)
        return torch.where(x == 0, -x.reciprocal(), result)
    if n == 1:
        return result
    result = result.masked_fill((x <= 0) & (x == x.floor()), math.inf if n % 2 else -math.inf)
    return result.masked_fill(x == math.inf, math.nan)


@computes(aten.polygamma.default)
def polygamma(n: int, self: Tensor) -> Any:
    return _apply(functools.partial(_polygamma, n), self) if 0 <= n <= _HIGHEST_POLYGAMMA else NotImplemented


def _scaled_erfc(given: Tensor) -> Tensor:
    x = given.double()
    # exp(x * x) overflows an f64 from 26.6 on, so an asymptotic series takes over before that.
    far = _polynomial((x * x).reciprocal(), (1, -1 / 2, 3 / 4)) / (x * math.sqrt(math.pi))
    return torch.where(x > 25, far, (x * x).exp() * x.erfc())


def _modified_bessel(order: int, is_scaled: bool, x: Tensor) -> Tensor:
    """Of the first kind. The scaled function is divided by exp(|x|)."""
    size = x.abs()
    taylor = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(17)]
    near = _polynomial(x * x / 4, taylor) * _power(size / 2, order)
    asymptotic = [1 / math.sqrt(2 * math.pi)]
    for k in range(1, 10):
        asymptotic.append(asymptotic[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
    far = _polynomial(size.reciprocal(), asymptotic)
    near, far = (near / size.exp(), far) if is_scaled else (near, far * size.exp())
    result = torch.where(size < 10, near, far / size.sqrt())
    return torch.where(x < 0, -result, result) if order else result


_add(functools.partial(_polygamma, 0), aten.digamma.default)
_add(_scaled_erfc, aten.special_erfcx.default)
_add(functools.partial(_modified_bessel, 0, False), aten.i0.default, aten.special_modified_bessel_i0.default)
_add(
    functools.partial(_modified_bessel, 1, False),
    aten.special_i1.default,
    aten.special_modified_bessel_i1.default,
)
_add(functools.partial(_modified_bessel, 0, True), aten.special_i0e.default)
_add(functools.partial(_modified_bessel, 1, True), aten.special_i1e.default)
