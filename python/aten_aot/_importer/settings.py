"""Finds the autocast and the default dtype under which a program was exported, which it does not record."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from aten_aot._importer.meta import Hints, Meta, describe, described_arguments, leaves, map_leaves, sample
from aten_aot._importer.tracer import Autocast, Settings
from aten_aot._torch import modes, schemas
from aten_aot._torch.fakes import FakeTensorMode, quietly
from aten_aot._torch.higher_order import ENTER_AUTOCAST, EXIT_AUTOCAST
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

_HALVES = (torch.bfloat16, torch.float16)


def _outside_autocast_regions(module: GraphModule) -> Iterator[Node]:
    depth = 0
    for node in module.graph.nodes:
        depth += (node.target is ENTER_AUTOCAST) - (node.target is EXIT_AUTOCAST)
        if depth or getattr(node.target, "__name__", "") == "wrap_with_autocast":
            continue
        yield node
        for body in schemas.bodies_of(node, module):
            yield from _outside_autocast_regions(body)


def _floats(described: Any) -> list[torch.dtype]:
    dtypes = (leaf.dtype for leaf in leaves(described) if isinstance(leaf, Meta))
    return [dtype.to_real() for dtype in dtypes if dtype.is_floating_point or dtype.is_complex]


def _as_exported(op: OpOverload, arguments: Arguments, hints: Hints, settings: Settings) -> Any:
    """Return the dtypes that export would record. They are not always eager's, which the tracer gives."""
    with quietly(), FakeTensorMode(), modes.python_kernels(), torch.no_grad(), settings.in_force():
        try:
            args, kwargs = schemas.unbind(op, map_leaves(lambda leaf: sample(leaf, hints), arguments))
            return _floats(map_leaves(describe, op(*args, **kwargs)))
        except Exception:  # operators refuse a call with all kinds of errors
            return None


def infer(module: GraphModule, hints: Hints, device: torch.device) -> Settings:
    """The evidence is a call whose recorded dtype does not follow from its operands."""
    settings, tried = Settings((), torch.get_default_dtype()), set()
    for node in _outside_autocast_regions(module):
        op, wanted = node.target, _floats(map_leaves(describe, node.meta.get("val")))
        if not isinstance(op, OpOverload) or op.namespace != "aten" or not wanted:
            continue
        arguments = described_arguments(schemas.bind(op, node.args, node.kwargs))
        given = _floats(arguments)
        if arguments.get("dtype") is not None or set(given) == set(wanted) or (op, *given, *wanted) in tried:
            continue
        tried.add((op, *given, *wanted))
        others = [dataclasses.replace(settings, autocast=(Autocast(device.type, half),)) for half in _HALVES]
        candidates = [
            settings,
            *(others if given else [dataclasses.replace(settings, default_dtype=wanted[0])]),
        ]
        settings = next((s for s in candidates if _as_exported(op, arguments, hints, s) == wanted), settings)
    return settings
