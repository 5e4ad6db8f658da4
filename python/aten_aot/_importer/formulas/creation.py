"""Factories."""

import math
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes
from aten_aot._torch.tensors import is_surely_dense


def _named(options: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(("dtype", "layout", "device", "pin_memory"), options, strict=True))


@computes(aten.empty_strided.default)
def empty_strided(size: list[int], stride: list[int], *options: Any) -> Any:
    """The call keeps the order of dimensions, but could not keep gaps."""
    if not is_surely_dense(torch.empty_strided(size, stride)):
        return NotImplemented
    return torch.empty(size, **_named(options))


def _window_phases(length: int, periodic: bool, options: tuple[Any, ...], turn: float) -> Tensor:
    """Return the positions in a window, scaled to run from 0 to `turn`. A single one is in the middle."""
    named = _named(options)
    named["dtype"] = named["dtype"] or torch.get_default_dtype()
    if length <= 1:
        return torch.full((length,), turn / 2, **named)
    return torch.arange(length, **named) * (turn / (length + periodic - 1))


def _hamming(length: int, periodic: bool, alpha: float, beta: float, *options: Any) -> Tensor:
    phases = _window_phases(length, periodic, options, 2 * math.pi)
    return torch.ones_like(phases) if length == 1 else phases.cos() * -beta + alpha


def _blackman(length: int, periodic: bool, *options: Any) -> Tensor:
    phases = _window_phases(length, periodic, options, math.pi)
    return (
        torch.ones_like(phases)
        if length == 1
        else (phases * 4).cos() * 0.08 - (phases * 2).cos() * 0.5 + 0.42
    )


def _bartlett(length: int, periodic: bool, *options: Any) -> Tensor:
    phases = _window_phases(length, periodic, options, 2)
    return torch.minimum(phases, 2 - phases)


def _add_window(name: str, formula: Any, defaults: tuple[Any, ...]) -> None:
    """Each overload of a window takes one more of its parameters, and then the four options."""

    def with_defaults(length: int, *rest: Any) -> Any:
        given, options = rest[:-4], rest[-4:]
        return formula(length, *given, *defaults[len(given) :], *options)

    packet = getattr(aten, name)
    computes(*(getattr(packet, o) for o in packet.overloads() if not o.endswith("out")))(with_defaults)


_add_window("hamming_window", _hamming, (True, 0.54, 0.46))
_add_window("blackman_window", _blackman, (True,))
_add_window("bartlett_window", _bartlett, (True,))
