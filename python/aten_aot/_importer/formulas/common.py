"""The table of formulas, and what several of them use."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload

aten = torch.ops.aten

FORMULAS: dict[OpOverload, Callable[..., Any]] = {}
_NAMED: dict[str, Callable[..., Any]] = {}

_Formula = TypeVar("_Formula", bound=Callable[..., Any])


def _call(op: OpOverload, formula: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    given = schemas.bind(op, args, kwargs)
    return formula(*(given.get(p.name, p.default_value) for p in schemas.parameters(op)))


def computes(*ops: OpOverload) -> Callable[[_Formula], _Formula]:
    def register(formula: _Formula) -> _Formula:
        FORMULAS.update((op, functools.partial(_call, op, formula)) for op in ops)
        return formula

    return register


def computes_named(*names: str) -> Callable[[_Formula], _Formula]:
    """For operators that may not have been registered."""

    def register(formula: _Formula) -> _Formula:
        _NAMED.update(dict.fromkeys(names, formula))
        return formula

    return register


def find(op: OpOverload) -> Callable[..., Any] | None:
    named = _NAMED.get(str(op))
    return functools.partial(_call, op, named) if named else FORMULAS.get(op)


def checked(tensor: Tensor, condition: Tensor, message: str) -> Tensor:
    """Return a copy of `tensor`, whose use fails the call unless all of `condition` holds."""
    result: Tensor = aten._functional_assert_async.msg(condition.all(), message, tensor.clone())
    return result


def widened(tensor: Tensor) -> Tensor:
    """Inside one operator, eager computes f16 and bf16 in f32."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def number_segments(starts: Tensor, length: int) -> Tensor:
    """For each of `length` positions, return the last segment that starts there or earlier."""
    marks = starts.new_zeros(length + 1).scatter_add(0, starts.long(), torch.ones_like(starts))
    return marks.narrow(0, 0, length).cumsum(0, dtype=starts.dtype) - 1
