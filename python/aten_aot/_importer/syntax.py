"""How types, literals and locations are spelled. All text from a model passes through `quote`."""

import math
import os
import re
import struct
from dataclasses import dataclass
from typing import Any

import torch

from aten_aot._errors import CompileError
from aten_aot._importer.meta import Meta, Scalar

OPAQUE = "!aten.opaque"
SCALAR_TYPES = {bool: "i1", int: "index", float: "f64"}

_ELEMENT_TYPES = {
    torch.bool: "i1",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "ui8",
    torch.uint16: "ui16",
    torch.uint32: "ui32",
    torch.uint64: "ui64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex32: "complex<f16>",
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
    torch.float8_e4m3fnuz: "f8E4M3FNUZ",
    torch.float8_e5m2fnuz: "f8E5M2FNUZ",
    torch.float8_e8m0fnu: "f8E8M0FNU",
}
_NEEDS_ESCAPE = re.compile(r"[^ !#-\[\]-~]")  # quotes, backslashes, and all but printable ASCII


@dataclass(frozen=True)
class Value:
    """An SSA value."""

    name: str
    type: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Location:
    """The operator that the model called, and where."""

    operator: str = ""
    file: str = ""
    line: int = 0
    node: str = ""  # its id in the description of the graph

    def __str__(self) -> str:
        place = f" at {self.file}:{self.line}" if self.file else ""
        return self.operator + place

    def spelled(self) -> str:
        place = f"({quote(self.file)}:{self.line}:0)" if self.file else ""
        if self.node:
            place = f"({quote(self.node)}{place})"
        return f" loc({quote(self.operator)}{place})" if self.operator else ""


def _escape(match: re.Match[str]) -> str:
    return "".join(f"\\{byte:02X}" for byte in match[0].encode(errors="backslashreplace"))


def quote(text: str) -> str:
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def quote_path(path: str) -> str:
    """Unlike other text, a file's name keeps the bytes that are not UTF-8."""
    characters = os.fsencode(path).decode("latin-1")
    return '"' + _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):02X}", characters) + '"'


def symbol(name: str) -> str:
    return "@" + (name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) else quote(name))


def bracketed(items: Any) -> str:
    return f"[{', '.join(map(str, items))}]"


def type_of(value: Any) -> str:
    """Return the type of an SSA value that holds what `describe` returned."""
    if isinstance(value, Meta):
        if value.opaque or value.dtype not in _ELEMENT_TYPES:
            return OPAQUE
        sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in value.sizes)
        return f"tensor<{sizes}{_ELEMENT_TYPES[value.dtype]}>"
    if value is None:
        return "none"
    return SCALAR_TYPES.get(value.kind if isinstance(value, Scalar) else type(value), OPAQUE)


def _real(number: float) -> str:
    mantissa, e, exponent = repr(float(number)).partition("e")
    point = ".0" if math.isfinite(number) and "." not in mantissa else ""
    return mantissa + point + e + exponent


def literal(value: Any) -> str:
    """Spell an operator's argument."""
    if isinstance(value, Value):
        return value.name
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise CompileError(f"the integer {value} does not fit in 64 bits")
        return str(int(value))
    if isinstance(value, float):
        return _real(value)
    if isinstance(value, complex):
        return f"complex({_real(value.real)}, {_real(value.imag)})"
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, list | tuple):
        return bracketed(map(literal, value))
    if isinstance(value, torch.dtype) and value in _ELEMENT_TYPES:
        return _ELEMENT_TYPES[value]
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return quote(str(value).removeprefix("torch."))
    raise CompileError(f"a value of type {type(value).__name__} cannot be stored in a compiled model")


def attribute(value: Any) -> str:
    """Spell a baked-in input as a builtin attribute."""
    if value is None:
        return "unit"
    if isinstance(value, float):
        bits = int.from_bytes(struct.pack(">d", value))
        return f"{_real(value) if math.isfinite(value) else f'0x{bits:016X}'} : f64"
    if isinstance(value, bool | int | str):
        return literal(value)
    raise CompileError(f"an input of type {type(value).__name__} cannot be stored in a compiled model")
