"""Traces the backward pass, and refuses what its trace would get wrong."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd.graph import Node

from aten_aot._errors import CompileError
from aten_aot._torch import autograd, export, schemas


def _refuse_reentrant_checkpoints(loss: Tensor) -> None:
    """Such a checkpoint hides its parameters from autograd.grad, so they would look unused."""
    seen: set[Node] = set()
    pending = [loss.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            if autograd.is_reentrant_checkpoint(node):
                raise CompileError("the model has a reentrant checkpoint. Pass use_reentrant=False")
            seen.add(node)
            pending += [source for source, _ in node.next_functions]


def _sum(left: Tensor | None, right: Tensor | None) -> Tensor | None:
    return right if left is None else left if right is None else left + right


def gradients(
    loss: Tensor, parameters: Sequence[Tensor], originals: Sequence[Tensor]
) -> tuple[Tensor | None, ...]:
    """Return None for a parameter that the loss does not depend on. A trace must be under way.

    Export has replaced the model's `originals` by `parameters`, but not in lists, closures or earlier views.
    """
    _refuse_reentrant_checkpoints(loss)
    nodes = export.current_graph()[0].nodes
    start = len(nodes)
    found = torch.autograd.grad(loss, [*parameters, *originals], allow_unused=True)
    for node in list(nodes)[start:]:
        # Eager rewinds the generator to repeat a checkpoint's draws, and a trace has no record of that.
        if schemas.node_draws(node):
            raise CompileError(
                f"the backward pass draws random numbers in {node.target}. "
                "Keep random operators out of checkpoints"
            )
    return tuple(map(_sum, found[: len(parameters)], found[len(parameters) :]))
