"""Spells calls as operator traces do: `((T([4, 8], f32), 1), {'alpha': 2})`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from aten_aot._torch.numbers import Symbolic, expression_of

DTYPES = {
    "b8": torch.bool,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex32,
    "c64": torch.complex64,
    "c128": torch.complex128,
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def spell_call(args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    return spell((tuple(args), dict(kwargs)))


def spell(value: Any) -> str:
    """Fake tensors and symbolic sizes will do, and gain no guards."""
    if isinstance(value, torch.Tensor):
        return _spell_tensor(value)
    if isinstance(value, torch.dtype):
        return _NAMES.get(value) or str(value)
    if isinstance(value, torch.device):
        return repr(value.type)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | torch.Size):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(spell, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Symbolic):
        return str(expression_of(value))
    if value is None or isinstance(value, str | int | float | complex | torch.layout | torch.memory_format):
        return repr(value)
    return f"<{type(value).__name__}>"


def _spell_tensor(tensor: torch.Tensor) -> str:
    if tensor.is_nested:
        return "<nested tensor>"
    text = f"{spell(tensor.shape)}, {spell(tensor.dtype)}"
    if tensor.layout != torch.strided:
        text += f", layout={tensor.layout}"
    elif not _is_contiguous(tensor):
        text += f", stride={spell(tensor.stride())}"
    return f"T({text})"


def _is_contiguous(tensor: torch.Tensor) -> bool:
    expected = 1
    sizes, strides = (map(expression_of, numbers[::-1]) for numbers in (tensor.shape, tensor.stride()))
    for size, stride in zip(sizes, strides, strict=True):
        if size not in (0, 1) and stride != expected:
            return False
        expected *= size or 1
    return True
