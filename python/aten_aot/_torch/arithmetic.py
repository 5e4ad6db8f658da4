"""Python's arithmetic in terms of the sympy functions that PyTorch describes sizes with."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import sympy
from torch.utils._sympy import functions

# A guard that reads one of these is about where an input lies in memory.
LAYOUT_ATTRIBUTES = {"stride", "storage_offset", "_base"}


def floor_divide(left: Any, right: Any) -> Any:
    return functions.FloorDiv(left, right)


def _divide(left: Any, right: Any) -> Any:
    both_integers = left.is_integer and right.is_integer
    return (functions.IntTrueDiv if both_integers else functions.FloatTrueDiv)(left, right)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: operator.pow,
    ast.Div: _divide,
    ast.FloorDiv: functions.FloorDiv,
    ast.Mod: functions.PythonMod,
    ast.BitAnd: functions.BitwiseFn_bitwise_and,
    ast.BitOr: functions.BitwiseFn_bitwise_or,
    ast.BitXor: functions.BitwiseFn_bitwise_xor,
    ast.LShift: lambda left, right: left * functions.PowByNatural(2, right),
    ast.RShift: lambda left, right: functions.FloorDiv(left, functions.PowByNatural(2, right)),
    ast.USub: operator.neg,
    ast.Not: sympy.Not,
    ast.And: sympy.And,
    ast.Or: sympy.Or,
    ast.Eq: sympy.Eq,
    ast.NotEq: sympy.Ne,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
}
# By their names in the source of a guard.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": sympy.Abs,
    "max": functions.Max,
    "min": functions.Min,
    "float": functions.ToFloat,
    "int": functions.TruncToInt,
    "round": functions.RoundToInt,
    "math.ceil": functions.CeilToInt,
    "math.floor": functions.FloorToInt,
    "math.trunc": functions.TruncToInt,
    "math.sqrt": functions.OpaqueUnaryFn_sqrt,
    "math.log2": functions.OpaqueUnaryFn_log2,
    "torch._sym_sqrt": functions.OpaqueUnaryFn_sqrt,
    "torch.sym_float": functions.ToFloat,
    "torch.sym_max": functions.Max,
    "torch.sym_min": functions.Min,
    "torch.sym_not": sympy.Not,
}
