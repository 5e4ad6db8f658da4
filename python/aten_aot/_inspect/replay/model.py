"""The calls of a model, at its example's sizes, each with its status in the compiled model."""

import dataclasses
import warnings
from collections import Counter
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from aten_aot import _api
from aten_aot._errors import CompileError
from aten_aot._importer import origins
from aten_aot._importer.program import Program
from aten_aot._inspect.document import first_line
from aten_aot._inspect.plan import read_plan
from aten_aot._inspect.replay import operators
from aten_aot._inspect.replay.calls import Call, TensorSpec, map_values
from aten_aot._torch import higher_order, schemas
from aten_aot._torch.numbers import Symbolic, expression_of, hint_of, kind_of
from aten_aot._torch.operators import OpOverload

# Stands for a size that depends on data.
_UNKNOWN_SIZE = 8


def calls_of(program: ExportedProgram, target: str) -> list[Call]:
    """Equal calls are counted, and those in the bodies of branches and loops count once."""
    statuses = _statuses(program, target)
    calls: dict[tuple[str, str], Call] = {}
    for node, origin in origins.node_ids("main", Program.of_export(program).module).items():
        if (call := _call(node)) is None:
            continue
        known = calls.setdefault((call.operator, call.arguments), call)
        file, line, _ = origins.source_of(node)
        calls[call.operator, call.arguments] = dataclasses.replace(
            known,
            count=known.count + 1,
            in_model=dict(Counter(known.in_model) + Counter([statuses.get(origin, "failed")])),
            locations=list(dict.fromkeys([*known.locations, *([f"{file}:{line}"] if file else [])])),
        )
    return list(calls.values())


def _statuses(program: ExportedProgram, target: str) -> dict[str, str]:
    try:
        plan = read_plan(_api.compile(program, target=target)._model)
    except CompileError as error:
        # Its calls alone may show which one is to blame.
        warnings.warn(f"the model does not compile as a whole: {first_line(error)}", stacklevel=2)
        return {}
    return {origin: plan.status_of(node)[0] for origin, node in plan.nodes.items()}


def _call(node: Node) -> Call | None:
    if node.op != "call_function":
        return None
    op, args, kwargs = node.target, node.args, dict(node.kwargs)
    wrapped = next((each for each in args if isinstance(each, OpOverload)), None)
    if wrapped is not None and origins.name_of(node) == str(wrapped):
        op, args = wrapped, args[args.index(wrapped) + 1 :]
        kwargs = _unwrapped(op, kwargs)
    if not isinstance(op, OpOverload) or not operators.is_on_tensors(schemas.schema_of(op)):
        return None
    args, kwargs = map_values(_example, (tuple(args), kwargs))
    return Call(str(op), args, kwargs, count=0)


def _unwrapped(op: OpOverload, kwargs: dict[str, Any]) -> dict[str, Any]:
    blanks = map_values(
        lambda x: x.empty("meta") if isinstance(x, TensorSpec) else x, map_values(_example, kwargs)
    )
    return higher_order.wrapped_arguments(op, blanks)


def _example(value: Any) -> Any:
    if isinstance(value, Node):
        return map_values(_example, value.meta.get("val"))
    if isinstance(value, torch.Tensor):
        sizes = () if value.is_nested else tuple(map(_example, value.shape))
        if value.layout != torch.strided:
            return TensorSpec(sizes, value.dtype, layout=value.layout)
        strides = tuple(map(_example, value.stride()))
        is_contiguous = torch.empty_strided(sizes, strides, device="meta").is_contiguous()
        return TensorSpec(sizes, value.dtype, None if is_contiguous else strides)
    if isinstance(value, Symbolic):
        if (hint := hint_of(value)) is not None:
            return kind_of(value)(hint)
        expr = expression_of(value)
        return kind_of(value)(expr.subs(dict.fromkeys(expr.free_symbols, _UNKNOWN_SIZE)))
    return value
