"""Elementwise operators, on special values."""

import torch
import torch.nn.functional as F

from .table import ALL, F32, FLOATS, INF, INTEGERS, KINDS, NAN, Table, each, random

aten = torch.ops.aten

SMALL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 2.0, -3.0, 0.1, 0.3, 6.0, 88.5, 89.0, -100.0, 709.0]
EXTREME = [1e-7, -1e-20, 1e-40, 1e-310, 31416.0, 1e30, -3e38, 1e300]
NOT_FINITE = [INF, -INF, NAN]


def special(dtype, extreme=True):
    """An odd number of values, so that every vector width leaves a tail."""
    if dtype == torch.bool:
        return random(dtype, 67)
    if dtype.is_floating_point:
        chosen = torch.tensor(SMALL + EXTREME * extreme + NOT_FINITE, dtype=torch.float64)
        spread = torch.cat([torch.rand(20) * 2 - 1, torch.randn(47 - len(chosen)) * 5])
        return torch.cat([chosen, spread.double() / 1.1]).to(dtype)
    info = torch.iinfo(dtype)
    chosen = torch.tensor([0, 1, -1, 2, -2, 7, 8, 31, 32, 63, 64, info.min, info.max, info.max - 1])
    return torch.cat([chosen.to(dtype), random(dtype, 67 - len(chosen))])


def values(dtype):
    """`x` and `column` broadcast, so every value meets every other."""
    x, moderate = special(dtype), special(dtype, extreme=False)
    return {
        "x": x,
        "column": x[:, None].clone(),
        "moderate": moderate[:, None].clone(),
        "divisor": moderate if dtype.is_floating_point else x.masked_fill(x == 0, 3),
        "mask": random(torch.bool, 67),
        "scalar": torch.tensor(2.3).to(dtype),
        **{name: random(dtype, 5, 19) for name in "abc"},
    }


def mixed(dtype):
    others = {"f64": torch.float64, "f16": torch.float16, "i8": torch.int8, "i32": torch.int32}
    return {
        "x": special(dtype),
        "a": random(dtype, 67),
        "finite": random(dtype, 67) if dtype == torch.bool else random(dtype, 67).abs(),
        "wide_scalar": torch.tensor(0.1, dtype=torch.float64),
        "long_scalar": torch.tensor(300),
        **{name: random(other, 67) for name, other in others.items()},
    }


def sized(dtype, n):
    return {"x": random(dtype, 3, n), "row": random(dtype, n), "tall": random(dtype, n, 1)}


EXACT_UNARY = [
    *each("abs neg sign sgn ceil floor trunc round frac relu nan_to_num bitwise_not", "x"),
    *each("logical_not isnan isinf isposinf isneginf isfinite signbit", "x"),
]

EXACT_BINARY = [
    *each("add sub rsub mul div copysign nextafter", "column x"),
    *each("eq ne lt le gt ge logical_and logical_or logical_xor", "column x"),
    *each("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "column x"),
    lambda mask, column, x: torch.where(mask, column, x),
]

INTEGER_DIVISION = [
    *each("floor_divide remainder fmod", "moderate divisor"),
    lambda moderate, divisor: torch.div(moderate.clamp_min(-126), divisor, rounding_mode="trunc"),
    lambda column, x: column**x,
]

FLOAT_DIVISION = [
    *each("floor_divide remainder fmod", "moderate divisor"),
    lambda moderate, divisor: torch.div(moderate, divisor, rounding_mode="trunc"),
    lambda a: torch.div(a, 0.3, rounding_mode="floor"),
]

# Which zero these give for 0 and -0 depends on the lane in eager, so the sign is not compared.
EXTREMES = [
    *each("maximum minimum fmax fmin clamp_min clamp_max", "column x"),
    lambda a, b, c: a.clamp(b, c),
]

WITH_NUMBERS = [
    lambda x: x + 0.3,
    lambda x: x - 3,
    lambda x: 0.3 - x,
    lambda x: x * 0.3,
    lambda x: x / 0.3,
    lambda x: x + True,
    lambda x: x == 0.3,
    lambda x: x < 300,
    lambda x: x >= -1,
    lambda x, scalar: x * scalar,
    lambda x, scalar: scalar * x,
    lambda x: x.clamp(0, 2.5),
    lambda x: x.clamp(3, 1),
    lambda x: x.clamp(max=NAN),
    lambda x: F.hardtanh(x, 0, 6),
    lambda x: F.threshold(x, 0.3, 7),
    lambda x: x.nan_to_num(0.3, 2, -2),
    lambda x, mask: x.masked_fill(mask, 3),
    lambda x, mask, scalar: x.masked_fill(mask, scalar),
    lambda x, mask: torch.where(mask, x, 0.3),
    lambda x, mask: torch.where(mask, 2, x),
    lambda a, b: torch.add(a, b, alpha=3),
    lambda a, b: torch.sub(a, b, alpha=2),
    lambda x, column: aten.threshold_backward(column, x, 0.3),
    lambda a: a**2,
    lambda a: a**0,
]

OTHER_OVERLOADS = [
    lambda a: (aten.add.Scalar(a, 2, 3), aten.sub.Scalar(a, 2), aten.mul.Scalar(a, 3), aten.div.Scalar(a, 4)),
    lambda a: (aten.div.Scalar_mode(a, 3, rounding_mode="floor"), aten.floor_divide.Scalar(a, -3)),
    lambda a: (a % -3, a.fmod(3), torch.remainder(7, a.abs() + 1)),
    lambda a: (a != 1, a <= 1, a > 1, a.copysign(-1), a.clamp_min(1), a.clamp_max(1)),
    lambda a: (a & 5, a | 5, a ^ 5),
    lambda a: (torch.bitwise_and(5, a), torch.bitwise_or(5, a), torch.bitwise_xor(5, a)),
    lambda a, b: (a << 3, a >> 3, a << b, a >> b),
    lambda a: (torch.bitwise_left_shift(a, 2), torch.bitwise_right_shift(a, 2)),
    lambda a: (torch.bitwise_left_shift(3, a), torch.bitwise_right_shift(99, a)),
    lambda mask: (torch.where(mask, 1, 2), torch.where(mask, 1, 0.5)),
]

FUNCTIONS = [
    *each("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh erf erfc", "x"),
    *each("exp exp2 expm1 log log10 log1p log2 reciprocal rsqrt sqrt", "x"),
    *each("atan2 pow", "moderate divisor"),
]

SPECIAL_FUNCTIONS = [
    *each("lgamma", "x"),
    lambda x: (x + 1).abs().lgamma(),
    *each("hypot", "column x"),
]

# The sign that eager gives with the lowest integer is an accident.
COMMON_FACTORS = [
    lambda x: torch.gcd(x | 2, x.flip(0) * 6 | 2),
    lambda a, b: torch.lcm(a * (b > -50), b * (a > -50)),
]

POWERS = [
    lambda x: (x**1, x**3, x**-1, x**-2),
    lambda x: (x**0.5, x**-0.5, x**1.7),
    lambda x: 2.5**x,
]

ACTIVATIONS = [
    *each("sigmoid logit silu mish hardsigmoid hardswish leaky_relu elu celu softplus", "x"),
    *each("gelu", "a"),
    *each("gelu_backward sigmoid_backward tanh_backward", "a b"),
    lambda a: F.gelu(a, approximate="tanh"),
    lambda a, b: aten.gelu_backward(a, b, approximate="tanh"),
    lambda x: x.logit(0.1),
    lambda x: F.selu(x),
    lambda x: F.celu(x, 0.3),
    lambda x: F.softplus(x, 2, 5),
    lambda a, b, c: (a.lerp(b, c), a.lerp(b, 0.3)),
    lambda a, b, c: a.addcmul(b, c, value=0.3),
    lambda a, b, c: a.addcdiv(b, c, value=0.3),
]

PROMOTION = [
    lambda a, f16: a + f16,
    lambda a, i8: a * i8,
    lambda a, i32: a < i32,
    lambda a, wide_scalar: a + wide_scalar,
    lambda a, long_scalar: a + long_scalar,
    lambda a, f64: torch.maximum(a, f64),
]

CASTS = [
    lambda x: (x.float(), x.double(), x.half(), x.bfloat16(), x.bool()),
    lambda x: (torch.where(x < 0, 0, x.double()), torch.where(x < 0, 0, x.half()), x.double().relu()),
    lambda finite: (finite.long(), finite.int(), finite.short(), finite.to(torch.int8), finite.byte()),
]

DYNAMIC = [
    lambda x, row: (x * row).relu(),
    lambda row, tall: row + tall,
    lambda x: x.half() * x.shape[1],
    lambda x: x / x.shape[1] ** 0.5,
    lambda x: (x > 0) & (x.long() < x.shape[1] // 4),
]

NUMBERS = (torch.float32, torch.float16, torch.bfloat16, torch.int32, torch.uint8, torch.bool)

TABLES = [
    Table("exact_unary", values, ALL, EXACT_UNARY, exact=True),
    Table("exact_binary", values, ALL, EXACT_BINARY, exact=True),
    Table("integer_division", values, INTEGERS, INTEGER_DIVISION),
    Table("float_division", values, FLOATS, FLOAT_DIVISION, or_f64=True),
    Table("extremes", values, (*KINDS, torch.float64, torch.int8), EXTREMES),
    Table("with_numbers", values, NUMBERS, WITH_NUMBERS, exact=True),
    Table("other_overloads", values, (torch.float32, torch.int32), OTHER_OVERLOADS, exact=True),
    Table("functions", values, FLOATS, FUNCTIONS + POWERS, relative=True, or_f64=True),
    Table("special_functions", values, FLOATS[:3], SPECIAL_FUNCTIONS, relative=True, or_f64=True),
    Table("common_factors", values, INTEGERS[::3], COMMON_FACTORS),
    Table("functions_of_integers", values, (torch.uint8,), each("sqrt log sigmoid", "x"), relative=True),
    Table("activations", values, FLOATS, ACTIVATIONS, or_f64=True),
    Table("promotion", mixed, KINDS, PROMOTION, exact=True),
    Table("casts", mixed, ALL, CASTS, exact=True),
    Table("dynamic_elementwise", sized, F32, DYNAMIC, sizes=(19, 0, 1, 64, 131), exact=True),
]
