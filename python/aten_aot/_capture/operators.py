"""Finds the calls that act otherwise at a size of 0 or 1 than the graph records.

squeeze drops a dimension, x[:2] has fewer rows, and contiguous() returns its argument. So each call is tried
at such sizes, on tensors without data.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from aten_aot._capture import digest
from aten_aot._capture.small_sizes import Fixed, SmallSizes, excluding, symbols_of
from aten_aot._importer import origins
from aten_aot._importer.meta import (
    Hints,
    Meta,
    describe,
    described_arguments,
    estimate,
    leaves,
    map_leaves,
    sample,
)
from aten_aot._importer.notes import Assumption
from aten_aot._importer.syntax import Location
from aten_aot._torch import recurrent, schemas, shapes
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.tensors import storage_id


def _visibly_shared(module: GraphModule) -> set[Node]:
    """Return the values for which a caller could tell a view from a copy."""
    owners: dict[Node, Node] = {}
    for node in module.graph.nodes:
        owners[node] = owners[source] if (source := digest.aliased_by(node)) else node
    visible = {owners[each] for node in module.graph.nodes for each in digest.written_by(node, module)}
    exits = [n for n in module.graph.nodes if n.op == "output" or isinstance(n.target, HigherOrderOperator)]
    for owner, count in Counter(owners[each] for node in exits for each in node.all_input_nodes).items():
        if count > 1 or not isinstance(owner.target, OpOverload):
            visible.add(owner)
    return {node for node, owner in owners.items() if owner in visible}


class _Call:
    """An operator's call, with descriptions in place of its operands."""

    def __init__(self, node: Node, op: OpOverload, sharing_matters: bool, has_python: bool) -> None:
        self._op = op
        self._arguments = described_arguments(schemas.bind(op, node.args, node.kwargs))
        self._results = [*leaves(map_leaves(describe, node.meta.get("val")))]
        self._sharing_matters = sharing_matters
        # x[1:] of nothing is recorded with -1 rows. Kernels take that for 0, but the model's Python does not.
        self._least_size = -math.inf if has_python else 0
        self.symbols = {symbol for leaf in leaves(self._arguments) for symbol in symbols_of(leaf)}
        self.key = repr((op, self._arguments, sharing_matters))

    def run(self, values: Hints) -> tuple[list[Any], list[bool]] | None:
        """Return the results and whether each shares an argument's memory, or None after an error."""
        try:
            arguments = map_leaves(lambda leaf: sample(leaf, values, "meta"), self._arguments)
            if schemas.takes(self._op, "device"):
                arguments["device"] = torch.device("meta")
            args, kwargs = schemas.unbind(self._op, arguments)
            results = [*leaves(self._op(*args, **kwargs))]
        except Exception:  # operators refuse a call with all kinds of errors
            return None
        given = {storage_id(leaf) for leaf in leaves(arguments) if isinstance(leaf, torch.Tensor)}
        return results, [isinstance(r, torch.Tensor) and storage_id(r) in given for r in results]

    def is_as_recorded(
        self, outcome: tuple[list[Any], list[bool]], sharing: list[bool], values: Hints
    ) -> bool:
        # The stand-in for a size from data may not meet the model's assertions, so then only ranks tell.
        is_exact = all(map(shapes.is_size_of_input, self.symbols))
        if len(outcome[0]) != len(self._results):
            return False
        for result, is_shared, recorded, was_shared in zip(*outcome, self._results, sharing, strict=True):
            if not isinstance(result, torch.Tensor) or not isinstance(recorded, Meta) or recorded.opaque:
                continue
            if result.dim() != len(recorded.sizes):
                return False
            if not is_exact or not symbols_of(recorded) <= self.symbols:
                continue
            if list(result.shape) != [
                max(estimate(size, values), self._least_size) for size in recorded.sizes
            ]:
                return False
            if self._sharing_matters and result.numel() and is_shared != was_shared:
                return False
        return True


def _calls(module: GraphModule, has_python: bool) -> Iterator[tuple[Node, _Call]]:
    shared = _visibly_shared(module)
    for node in module.graph.nodes:
        op = node.target
        if not isinstance(op, OpOverload) or op.namespace != "aten" or torch.Tag.pointwise in op.tags:
            continue
        # A recurrent layer acts alike at all sizes, and a trial would take each of its steps.
        if op.overloadpacket not in recurrent.LAYERS:
            yield node, _Call(node, op, node in shared, has_python)


class OperatorTrials:
    def __init__(self, program: ExportedProgram, sizes: SmallSizes, has_python: bool) -> None:
        self._sizes = sizes
        self._assumptions: dict[frozenset[Any], Assumption] = {}
        self.refused: list[Fixed] = []  # the sizes at which eager would raise an error
        tried = set()
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            for module in program.graph_module.modules():
                for node, call in _calls(module, has_python) if isinstance(module, GraphModule) else ():
                    if call.symbols and call.key not in tried:
                        tried.add(call.key)
                        self._try(node, call, module is program.graph_module)

    @property
    def assumptions(self) -> list[Assumption]:
        return list(self._assumptions.values())

    def _try(self, node: Node, call: _Call, always_runs: bool) -> None:
        example = call.run(self._sizes.hints)
        if example is None or not call.is_as_recorded(example, example[1], self._sizes.hints):
            return

        def holds(values: Hints) -> bool:
            outcome = call.run(values)
            if outcome is None and always_runs:
                self.refused.append({s: values[s] for s in call.symbols if values.get(s) in (0, 1)})
            try:
                return outcome is None or call.is_as_recorded(outcome, example[1], values)
            except ZeroDivisionError:
                return False

        for fixed in self._sizes.failing(call.symbols, holds):
            place = Location(str(node.target), *origins.source_of(node)[:2])
            self._assumptions.setdefault(frozenset(fixed.items()), excluding(fixed, str(place)))
