"""The calls of a model, at its example's sizes, each with its status in the compiled model."""

import dataclasses
import warnings
from collections import Counter
from typing import Any

import torch
from torch._ops import OpOverload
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
    if not isinstance(op, OpOverload) or not operators.is_on_tensors(op._schema):
        return None
    args, kwargs = map_values(_example, (tuple(args), kwargs))
    return Call(str(op), args, kwargs, count=0)


def _unwrapped(op: OpOverload, kwargs: dict[str, Any]) -> dict[str, Any]:
    """auto_functionalized_v2 lists the written tensors apart, and says where each argument lies in one."""
    bases, given = kwargs.get("_all_bases", []), {}
    for name in (parameter.name for parameter in op._schema.arguments):
        if name in kwargs:
            given[name] = kwargs[name]
        elif f"_{name}_length" in kwargs:
            given[name] = [
                _written(f"{name}_{i}", kwargs, bases) for i in range(kwargs[f"_{name}_length"] or 0)
            ]
        elif f"_{name}_base_index" in kwargs:
            given[name] = _written(name, kwargs, bases)
    return given


def _written(name: str, kwargs: dict[str, Any], bases: list[Node]) -> TensorSpec | None:
    def option(suffix: str) -> Any:
        return map_values(_example, kwargs.get(f"_{name}_{suffix}"))

    if option("base_index") is None:
        return None
    base: TensorSpec = _example(bases[option("base_index")])
    if option("size") is not None:
        return TensorSpec(tuple(option("size")), base.dtype, tuple(option("stride")))
    if option("slice_dim") is not None:
        part = base.empty("meta")
        return _example(torch.ops.aten.slice(part, *map(option, ("slice_dim", "slice_start", "slice_end"))))
    return base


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
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        if value.node.hint is not None:
            return value.node.pytype(value.node.hint)
        expr = value.node.expr
        return value.node.pytype(expr.subs(dict.fromkeys(expr.free_symbols, _UNKNOWN_SIZE)))
    return value
