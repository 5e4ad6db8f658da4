"""Turns assignments to a model's tensors, as in self.last = x or weight.data = y, into writes.

Export sees only those to the outermost module's buffers. It turns each into a copy, one after another, so a
later copy or a result finds the new value where the model meant the old one.
"""

from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from aten_aot._capture import frames
from aten_aot._errors import CompileError
from aten_aot._torch import modules, shapes
from aten_aot._torch.fakes import is_fake
from aten_aot._torch.tensors import storage_id, write_count
from aten_aot._torch.trees import tree_any_only, tree_map_only

# A tensor's full name, the table that holds it, its key there, the tensor and its count of writes.
Slot: TypeAlias = tuple[str, dict[str, Any], str, Any, int]


def _fits(old: Tensor | None, new: Tensor | None) -> bool:
    if old is None or new is None or (old.dim(), old.dtype, old.device) != (new.dim(), new.dtype, new.device):
        return False
    return shapes.are_surely_equal(old.shape, new.shape)


def assign_data(tensor: Tensor, value: Tensor) -> None:
    """Do tensor.data = value by an operator, which a trace records."""
    place = ":".join(map(str, frames.current_line()))
    if not is_fake(tensor):
        raise CompileError(f"{place}: the tensor whose .data is assigned must be a parameter or a buffer")
    if (tensor.dtype, tensor.device) != (value.dtype, value.device):
        raise CompileError(
            f"{place}: an assignment to .data must keep the dtype and device. Convert it beforehand"
        )
    with torch.set_grad_enabled(
        torch.is_grad_enabled() and not (tensor.requires_grad or value.requires_grad)
    ):
        tensor.set_(value)  # type: ignore[call-overload]


def _writes_to(tensor: Tensor | None) -> int:
    return 0 if tensor is None else write_count(tensor)


def slots_of(model: nn.Module) -> list[Slot]:
    return [
        (f"{prefix}.{name}".removeprefix("."), table, name, tensor, _writes_to(tensor))
        for prefix, module in model.named_modules()
        for table in modules.tensor_tables(module)
        for name, tensor in table.items()
    ]


def carry(slots: list[Slot], results: Any) -> Any:
    """Write what a call has assigned into the old tensors, where it fits. Return the call's results."""
    writes: list[tuple[dict[str, Any], str, Any, Any]] = []
    for path, table, name, old, count in slots:
        if (new := table.get(name)) is old or not _fits(old, new):
            continue
        for other, other_table, other_name, tensor, other_count in slots:
            if tensor is old and other_table.get(other_name) is not new:
                raise CompileError(f"the model assigns to '{path}', which is tied to '{other}'. Use copy_")
            now = other_table.get(other_name)
            is_joined = (
                tensor is not old
                and now is not None
                and new is not None
                and storage_id(now) == storage_id(new)
            )
            if is_joined and (_writes_to(old), _writes_to(tensor)) != (count, other_count):
                raise CompileError(
                    f"the model makes '{path}' share memory with '{other}', and writes one. Assign a clone"
                )
        writes.append((table, name, old, new))
    if not writes:
        return results
    overwritten = {storage_id(old) for _, _, old, _ in writes}

    def is_overwritten(tensor: Tensor) -> bool:
        return storage_id(tensor) in overwritten

    def set_aside(tensor: Tensor) -> Tensor:
        return tensor.clone() if is_overwritten(tensor) else tensor

    if tree_any_only(Tensor, is_overwritten, results):
        results = tree_map_only(Tensor, set_aside, results)
    for table, name, old, new in [(*write[:3], set_aside(write[3])) for write in writes]:
        (old.detach() if old.requires_grad else old).copy_(new.detach() if new.requires_grad else new)
        table[name] = old
    return results
