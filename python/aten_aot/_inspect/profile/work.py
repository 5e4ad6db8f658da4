"""Counts the bytes and floating-point operations of eager calls. A kernel's are in the artifact."""

import bisect
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry, sdpa_backward_flop, sdpa_flop

from aten_aot._torch import modes, operators
from aten_aot._torch.trees import tree_leaves, tree_map_only

_aten = torch.ops.aten
_MORE_FORMULAS: dict[Any, Any] = {
    _aten._scaled_dot_product_flash_attention_for_cpu: sdpa_flop,
    _aten._scaled_dot_product_flash_attention_for_cpu_backward: sdpa_backward_flop,
}
# These read only as much of their first operand as they return.
_LOOKUPS = {_aten.embedding, _aten.gather, _aten.index, _aten.index_select, _aten.take}


@dataclass(frozen=True)
class Work:
    operator: str
    end: int  # in nanoseconds of the monotonic clock
    operations: int | None
    bytes: int | None


class WorkCounter(modes.DispatchMode):
    """Notes the work of each operator that reaches the dispatcher. It slows them, so time nothing here."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Work] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        operations, moved = (
            _count_operations(func, args, kwargs, result),
            _count_bytes(func, args, kwargs, result),
        )
        self.calls.append(Work(str(func), time.monotonic_ns(), operations, moved))
        return result

    def find(self, operator: str, start: int, duration: int) -> Work | None:
        """Return the call that a step made. It may have made others, such as copies of what it writes."""
        first = bisect.bisect_left(self.calls, start, key=lambda call: call.end)
        last = bisect.bisect_right(self.calls, start + duration, key=lambda call: call.end)
        return next((call for call in reversed(self.calls[first:last]) if call.operator == operator), None)


def _count_bytes(func: Any, args: Any, kwargs: Any, result: Any) -> int | None:
    """Each operand and result counts once and whole, less what broadcasting repeats."""
    leaves = tree_leaves((args, kwargs, result))
    tensors = {id(leaf): leaf for leaf in leaves if isinstance(leaf, torch.Tensor)}.values()
    if func.is_view or any(each.layout != torch.strided or each.is_nested for each in tensors):
        return None

    def distinct_bytes(tensor: torch.Tensor) -> int:
        sizes = [
            size if stride else min(size, 1)
            for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        ]
        return torch.Size(sizes).numel() * tensor.element_size()

    unread = max(distinct_bytes(args[0]) - result.nbytes, 0) if func.overloadpacket in _LOOKUPS else 0
    return sum(map(distinct_bytes, tensors)) - unread


def _count_operations(func: Any, args: Any, kwargs: Any, result: Any) -> int | None:
    """PyTorch has formulas for matmuls, convolutions and attention, and users may register more."""
    try:
        if formula := flop_registry.get(func.overloadpacket) or _MORE_FORMULAS.get(func.overloadpacket):
            return int(formula(*args, **kwargs, out_val=result))
        if func.namespace != "aten" or func.is_view:
            return None
        # A composite, such as linear, has the work of its parts.
        args, kwargs = tree_map_only(
            torch.Tensor, lambda each: torch.empty_like(each, device="meta"), (args, kwargs)
        )
        with WorkCounter() as parts:
            operators.composite(func, prefer_python=True)(*args, **kwargs)
    except Exception:  # the formula does not cover these operands, or the parts need data
        return None
    return sum(part.operations or 0 for part in parts.calls) or None
