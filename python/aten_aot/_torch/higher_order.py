"""The calls in a graph that take another graph or an operator, and those that switch autocast."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._higher_order_ops import auto_functionalize
from torch._ops import HigherOrderOperator, OpOverload

from aten_aot._torch import schemas

ENTER_AUTOCAST = torch.amp.autocast_mode._enter_autocast
EXIT_AUTOCAST = torch.amp.autocast_mode._exit_autocast

# auto_functionalized_v2 lists the written tensors apart, and says where each argument lies in one.
_BASES = "_all_bases"


def definition(op: HigherOrderOperator) -> Callable[..., Any]:
    """Return what eager runs."""
    if op.name().startswith("auto_functionalized"):
        return getattr(auto_functionalize, f"{op.name()}_dense")
    return op.py_kernels[DispatchKey.CompositeExplicitAutograd]


def cloned_arguments(op: OpOverload, kwargs: dict[str, Any]) -> list[str]:
    """Name those that auto_functionalized clones before `op` writes them."""
    return [_BASES] if _BASES in kwargs else schemas.written_arguments(op, kwargs)


def without_cloning(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return arguments with which the definition of auto_functionalized writes what it is given."""
    return kwargs | {"_only_clone_these_bases" if _BASES in kwargs else "_only_clone_these_tensors": ()}


def wrapped_arguments(op: OpOverload, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that auto_functionalized calls `op` with, given tensors and plain numbers."""
    given = {}
    for name in (parameter.name for parameter in schemas.parameters(op)):
        if name in kwargs:
            given[name] = kwargs[name]
        elif f"_{name}_length" in kwargs:
            given[name] = [_written(f"{name}_{i}", kwargs) for i in range(kwargs[f"_{name}_length"] or 0)]
        elif f"_{name}_base_index" in kwargs:
            given[name] = _written(name, kwargs)
    return given


def _written(name: str, kwargs: Mapping[str, Any]) -> torch.Tensor | None:
    def option(suffix: str) -> Any:
        return kwargs.get(f"_{name}_{suffix}")

    if option("base_index") is None:
        return None
    bases: Sequence[torch.Tensor] = kwargs[_BASES]
    base = bases[option("base_index")]
    if option("size") is not None:
        return base.new_empty_strided(option("size"), option("stride"))
    if option("slice_dim") is not None:
        return torch.ops.aten.slice(base, *map(option, ("slice_dim", "slice_start", "slice_end")))
    return base
