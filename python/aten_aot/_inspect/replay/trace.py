"""Reads operator traces. Python's parser finds the structure of a call, and nothing is evaluated."""

import ast
import codecs
import io
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from aten_aot import _limits, _notation
from aten_aot._inspect.document import printable
from aten_aot._inspect.replay import operators
from aten_aot._inspect.replay.calls import Call, TensorSpec

_LONGEST_LINE = 1 << 20
_LONGEST_TITLE = 200  # of which the start is enough to tell it from a call
_DEEPEST_NESTING = 12
_LARGEST_SIZE = 2**63 - 1

_OPERATOR = re.compile(r"Operator ?: ?(.*)", re.IGNORECASE)
_OPERATOR_NAME = re.compile(r"(?:torch\.ops\.)?(\w+\.\w+(?:\.\w+)?)", re.ASCII)
_CALL = re.compile(r"cnt ?: ?([0-9]{1,18}) ?, ?(.*)", re.IGNORECASE)
# No title starts as a call does, has a count before arguments, or spells a tensor's sizes.
_NO_TITLE = re.compile(
    r"\W*cnt ?([:=;,]|[-+]?\d|$)|\W*(\w+\W*)?\d\W*\( ?\(|.*\( ?T ?\( ?\[ ?[\d\]]", re.IGNORECASE
)
_NAMES = {"inf": math.inf, "nan": math.nan, **_notation.DTYPES}
_TORCH_NAMES = {
    name: value
    for name, value in vars(torch).items()
    if type(value) in (torch.dtype, torch.layout, torch.memory_format)
}


def read_trace(path: Path) -> list[Call]:
    calls: list[Call] = []
    operator, above = None, ""
    for number, line in enumerate(_lines(path), 1):
        try:
            if len(line) > _LONGEST_LINE:
                raise ValueError(f"the line has more than {_LONGEST_LINE} characters")
            line = " ".join(line.replace("\ufeff", "").split())  # joined files have several byte-order marks
            heading, call = _OPERATOR.fullmatch(line), _CALL.fullmatch(line)
            if heading and (operator or not _is_title(heading[1])):
                operator = _operator(heading[1])
            elif call and operator:
                calls.append(Call(operator, *_arguments(call[2]), count=int(call[1])))
            elif call:
                raise ValueError(f"a call needs a line 'Operator: aten.name.overload' above it{above}")
            elif line and (operator or _NO_TITLE.match(line[:_LONGEST_TITLE])):
                expected = "'Operator: aten.name.overload' or 'cnt: N, ((args), {kwargs})'"
                raise ValueError(f"expected {expected}, but found {_quote(line)}")
            elif line:
                above = f", but line {number} is {_quote(line)}"
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not calls:
        expected = "lines 'Operator: aten.name.overload', each followed by 'cnt: N, ((args), {kwargs})'"
        raise ValueError(f"{path} holds no calls: a trace is UTF-8 text with {expected}")
    return calls


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw:
        is_wide = raw.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
        file = io.TextIOWrapper(raw, "utf-16" if is_wide else "utf-8", errors="replace")
        while line := file.readline(_LONGEST_LINE + 1):
            yield line


def _quote(text: str) -> str:
    return f"'{printable(text[:60])}{'...' * (len(text) > 60)}'"


def _is_title(text: str) -> bool:
    """Tell "Operator: counts for v1.2" from a first operator, even a misspelt one."""
    return not (re.match(r"\w+\.[A-Za-z_]", text) or _name_in(text))


def _name_in(text: str) -> re.Match[str] | None:
    return _OPERATOR_NAME.fullmatch(re.sub(r" ?\. ?", ".", text))


def _operator(text: str) -> str:
    name = _name_in(text)
    if name is None:
        raise ValueError(f"expected a name such as aten.add.Tensor, but found {_quote(text)}")
    if reason := operators.refusal(name[1]):
        raise ValueError(f"a trace may name only tensor operators, but {name[1]} {reason}")
    return name[1]


def _arguments(text: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"the arguments are malformed: {error.msg}") from None
    except (MemoryError, RecursionError):
        raise ValueError("the arguments are nested too deeply") from None
    match tree:
        case ast.Tuple([ast.Tuple(args) | ast.List(args), ast.Dict(keys, values)]):
            reader = _Reader(text)
            names: list[Any] = [key and reader.value(key) for key in keys]
            if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
                raise ValueError("the names of keyword arguments must be strings that differ")
            return tuple(map(reader.value, args)), dict(zip(names, map(reader.value, values), strict=True))
    raise ValueError("expected ((args), {kwargs}) after the count, with a comma after a single argument")


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text

    def value(self, node: ast.expr, depth: int = 0) -> Any:
        if depth > _DEEPEST_NESTING:
            raise ValueError("the arguments are nested too deeply")
        match node:
            case ast.Constant(int(number)) if number >= 2**64:
                raise ValueError("an integer has more than 64 bits")
            case ast.Constant(None | int() | float() | complex() | str() as constant):
                return constant
            case ast.Name(name) if name in _NAMES:
                return _NAMES[name]
            case ast.Attribute(ast.Name("torch"), name) if name in _TORCH_NAMES:
                return _TORCH_NAMES[name]
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item, depth + 1) for item in items]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                if type(found := self.value(operand, depth + 1)) in (int, float, complex):
                    return -found if isinstance(sign, ast.USub) else found
            case ast.BinOp(left, ast.Add() | ast.Sub() as operation, ast.Constant(complex() as imaginary)):
                if type(found := self.value(left, depth + 1)) in (int, float):
                    return found + imaginary if isinstance(operation, ast.Add) else found - imaginary
            case ast.Call(ast.Name("T"), args, keywords):
                options = {keyword.arg: self.value(keyword.value, depth + 1) for keyword in keywords}
                return _tensor([self.value(each, depth + 1) for each in args], options)
            case ast.Call(ast.Attribute(ast.Name("torch"), "Size"), [ast.List() as sizes], []):
                return self.value(sizes, depth + 1)
            case ast.Call(ast.Attribute(ast.Name("torch"), "device"), [ast.Constant(str(device))], []):
                return device
        found = _quote(ast.get_source_segment(self._text, node) or "")
        raise ValueError(f"expected a tensor, number, string, list, dtype or None, but found {found}")


def _tensor(given: list[Any], options: dict[Any, Any]) -> TensorSpec:
    if len(given) == 3 and "stride" not in options:
        options["stride"] = given.pop()
    strides, layout = options.pop("stride", None), options.pop("layout", torch.strided)
    if len(given) != 2 or options or type(given[1]) is not torch.dtype or type(layout) is not torch.layout:
        raise ValueError("a tensor is T([sizes], dtype) or T([sizes], dtype, stride=(strides))")
    sizes = _naturals(given[0], "sizes")
    spec = TensorSpec(sizes, given[1], None if strides is None else _naturals(strides, "strides"), layout)
    if spec.strides is not None and len(spec.strides) != len(sizes):
        raise ValueError(f"a tensor has {len(sizes)} sizes, but {len(spec.strides)} strides")
    return spec


def _naturals(values: Any, what: str) -> tuple[int, ...]:
    if not isinstance(values, list) or not all(type(v) is int and 0 <= v <= _LARGEST_SIZE for v in values):
        raise ValueError(f"a tensor's {what} must be a list of integers from 0 to 2^63 - 1")
    if len(values) > _limits.MAX_RANK:
        raise ValueError(f"a tensor has more than {_limits.MAX_RANK} {what}")
    return tuple(values)
