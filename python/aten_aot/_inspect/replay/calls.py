"""An operator call without data."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from aten_aot import _notation


class Unavailable(Exception):
    """This PyTorch cannot make a call. The message says why."""


@dataclass(frozen=True)
class TensorSpec:
    sizes: tuple[int, ...]
    dtype: torch.dtype
    strides: tuple[int, ...] | None = None  # None if it is contiguous
    layout: torch.layout = torch.strided

    @property
    def extent(self) -> int:
        """The number of elements from the first to the last, gaps included."""
        if self.strides is None or 0 in self.sizes:
            return math.prod(self.sizes)
        return 1 + sum((size - 1) * stride for size, stride in zip(self.sizes, self.strides, strict=True))

    def empty(self, device: str) -> torch.Tensor:
        if self.layout != torch.strided:
            raise Unavailable(f"the shape of a {self.layout} tensor does not say what it stores")
        if self.strides is None:
            return torch.empty(self.sizes, dtype=self.dtype, device=device)
        return torch.empty_strided(self.sizes, self.strides, dtype=self.dtype, device=device)


@dataclass(frozen=True)
class Call:
    operator: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    count: int = 1
    in_model: Mapping[str, int] = field(default_factory=dict)  # how often it has each status there
    locations: Sequence[str] = ()

    @property
    def arguments(self) -> str:
        return _spell((self.args, dict(self.kwargs)))


def map_values(function: Callable[[Any], Any], value: Any) -> Any:
    """Unlike a pytree's map, this turns FX's immutable containers and torch.Size into plain ones."""
    if isinstance(value, dict):
        return {name: map_values(function, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_values(function, item) for item in value]
        return tuple(items) if type(value) is tuple else items
    return function(value)


def _spell(value: Any) -> str:
    if isinstance(value, TensorSpec):
        text = f"{list(value.sizes)}, {_notation.spell(value.dtype)}"
        if value.layout != torch.strided:
            return f"T({text}, layout={value.layout})"
        return f"T({text})" if value.strides is None else f"T({text}, stride={value.strides})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name!r}: {_spell(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell, value))}{',' * (len(value) == 1)})"
    return _notation.spell(value)
