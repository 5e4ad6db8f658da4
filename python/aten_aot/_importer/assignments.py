"""Exports a module so that an assignment to a buffer, as in self.last = x, acts as it does in eager.

Export sees only the assignments of the outermost module. It turns each into a copy, one after another, so a
later copy or a result finds the new value where the model meant the old one.
"""

import warnings
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram, _trace
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils._pytree import tree_any_only, tree_map_only

from aten_aot._errors import CompileError
from aten_aot._importer.meta import storage_id


def _buffers(model: nn.Module) -> dict[str, Tensor | None]:
    """Unlike named_buffers, this lists those that are tied or None."""
    return {
        f"{prefix}.{name}" if prefix else name: buffer
        for prefix, module in model.named_modules()
        for name, buffer in module._buffers.items()
    }


def _fits(old: Tensor, new: Tensor) -> bool:
    return old.dim() == new.dim() and statically_known_true(sym_eq(tuple(old.shape), tuple(new.shape)))


class _Assignments:
    """Hooks around the model's call, which write what it has assigned."""

    def __init__(self) -> None:
        self.lost: list[str] = []  # the buffers that cannot hold their new value
        self._calls: list[dict[str, Tensor | None]] = []  # a model may call itself

    def enter(self, model: nn.Module, args: Any) -> None:
        self._calls.append(_buffers(model))

    def leave(self, model: nn.Module, args: Any, results: Any) -> Any:
        before, after = self._calls.pop(), _buffers(model)
        writes = [] if self._calls else self._find_writes(before, after)
        if not writes:
            return results
        overwritten = {storage_id(old) for old, _ in writes}

        def is_overwritten(tensor: Tensor) -> bool:
            return storage_id(tensor) in overwritten

        def set_aside(tensor: Tensor) -> Tensor:
            return tensor.clone() if is_overwritten(tensor) else tensor

        if tree_any_only(Tensor, is_overwritten, results):
            results = tree_map_only(Tensor, set_aside, results)
        for old, new in [(old, set_aside(new)) for old, new in writes]:
            old.copy_(new.detach() if new.requires_grad else new)
        return results

    def _find_writes(
        self, before: dict[str, Tensor | None], after: dict[str, Tensor | None]
    ) -> list[tuple[Tensor, Tensor]]:
        writes = []
        for name, new in after.items():
            if (old := before.get(name)) is new:
                continue
            if old is None or new is None or not _fits(old, new):
                self.lost.append(name)
                continue
            for other, buffer in before.items():
                if other != name and buffer is old and after.get(other) is not new:
                    raise CompileError(
                        f"the model assigns to '{name}', which is tied to '{other}'. Use copy_"
                    )
            writes.append((old, new))
        return writes


def export(model: nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any, strict: bool) -> ExportedProgram:
    """Run torch.export.export."""
    if strict or not _buffers(model) or isinstance(model, torch.jit.ScriptModule):
        return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes, strict=strict)
    assignments, watch = _Assignments(), _trace.register_buffer_assignment_hook
    with (
        model.register_forward_pre_hook(assignments.enter, prepend=True),
        model.register_forward_hook(assignments.leave),
        # Export's own hook is left with nothing to watch.
        mock.patch.object(_trace, "register_buffer_assignment_hook", lambda *_: watch(nn.Module(), {})),
    ):
        program = torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False)

    names = program.graph_signature.inputs_to_buffers
    read = {names.get(node.name) for node in program.graph.find_nodes(op="placeholder") if node.users}
    for name in assignments.lost:
        if name in read:
            raise CompileError(f"the buffer '{name}' must have the same shape after a call as before it")
        warnings.warn(
            f"the model gives the buffer '{name}' a value of another shape, which later calls do not see",
            stacklevel=4,
        )
    return program
