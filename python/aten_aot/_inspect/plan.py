"""What an artifact records of one entry point: the model's graph, and the steps that compute it."""

import dataclasses
import functools
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from aten_aot._native import Model

Status = Literal["compiled", "removed", "library", "fallback"]
_Record = TypeVar("_Record", "Input", "Node", "Output")

_CONTROL_FLOW = {f"higher_order.{name}" for name in ("cond", "switch", "while_loop", "scan", "map_impl")}
_EMPTY_TENSOR = re.compile(r"T\(\[(?:[^]]*, )?0[],][^T]*")
_CHECKED = "the runtime checks it on the host, with no kernel"
_REASONS = {
    "aten._assert_tensor_metadata.default": "the checks of the inputs imply it",
    "aten._assert_scalar.default": _CHECKED,
    "aten.sym_constrain_range.default": _CHECKED,
    "aten.sym_constrain_range_for_size.default": _CHECKED,
    "higher_order.print": "an artifact does not print",
}


@dataclass(frozen=True)
class Input:
    id: str
    name: str
    type: str
    example: Sequence[int] | None = None


@dataclass(frozen=True)
class Node:
    """A call in the model's graph. `sources` are the ids of the nodes and inputs that it reads."""

    id: str
    operator: str
    arguments: str
    results: str
    file: str
    line: int
    sources: Sequence[str]
    module: str = ""
    is_view: bool = False
    is_identity: bool = False  # it returns its input itself, as dropout does in evaluation
    escapes: bool = False  # its value ends up in a result, an input or a buffer
    weights: Sequence[str] = ()  # the names of what it reads besides its sources

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file else ""


@dataclass(frozen=True)
class Output:
    name: str
    sources: Sequence[str]


@dataclass(frozen=True)
class Step:
    """A launch of a kernel, an eager call, or a copy into an input or a buffer.

    Equal kernels are generated once, so several launches may have one name. A count is None where it depends
    on data, or on sizes for which there is no example.
    """

    id: int  # what the runtime's observers call it, while the model stays loaded
    number: int  # its place among the steps of its function
    kind: Literal["kernel", "fallback", "library", "copy"]
    name: str
    origins: Sequence[str]  # the ids of the nodes that it computes, in whole or in part
    schedule: str = ""
    operations: int | None = None  # in floating point
    bytes: int | None = None
    result_origins: Sequence[Sequence[str]] = ()  # the same, for each result of a kernel
    chain: int | None = None  # shared by launches that take turns, a block at a time
    reason: str = ""
    location: str = ""


@dataclass(frozen=True)
class Remark:
    """Why the compiler declined a fast path."""

    fast_path: str
    reason: str
    origins: Sequence[str]  # the ids of the nodes that it is about, in any entry point


@dataclass(frozen=True)
class Plan:
    entry_point: str
    target: str
    inputs: Sequence[Input]
    nodes: Mapping[str, Node]  # by id, each after its sources
    outputs: Sequence[Output]
    steps: Sequence[Step]  # both branches of a condition, and a loop's body once
    load_steps: Sequence[Step]  # of the init program, which all entry points share
    arena_bytes: int | None
    remarks: Sequence[Remark]
    capturable: bool  # as a CUDA graph
    capture_obstacle: str

    def nodes_of(self, origins: Sequence[str]) -> list[Node]:
        """Return this entry point's nodes among these, in the graph's order."""
        known = [origin for origin in origins if origin in self.nodes]
        return [self.nodes[origin] for origin in sorted(known, key=self._positions.__getitem__)]

    def steps_of(self, node: Node) -> list[Step]:
        return self._steps_by_origin.get(node.id, [])

    def status_of(self, node: Node) -> tuple[Status, str]:
        """Return a node's status and the reason, which is empty for plain work in a kernel."""
        steps = self.steps_of(node)
        for kind in ("fallback", "library"):
            for step in (step for step in steps if step.kind == kind):
                part = "" if step.name == node.operator else f"it calls {step.name}"
                return kind, ": ".join(filter(None, [part, step.reason]))
        if node.is_view or node.is_identity:
            if any(map(self._only_moves_data, steps)):
                return "compiled", "a kernel copies its elements"
            if node.is_identity:
                is_dropout = "dropout" in node.operator
                return "removed", "dropout is off" if is_dropout else "it returns its input as it is"
            return "removed", "it is a view"
        if steps:
            return "compiled", ""
        if node.operator in _CONTROL_FLOW:
            return "compiled", "the runtime steers its body"
        if reason := self._why_idle(node):
            return "removed", reason
        if node.escapes and self._has_copies:
            return "compiled", "the runtime copies its value into place"
        if node.id in self._repeats:
            return "removed", "it repeats another call"
        return (
            "removed",
            "its readers do without it" if node.id in self._needed else "its result is not used",
        )

    def _only_moves_data(self, step: Step) -> bool:
        """Tell whether a kernel writes some result only to lay out a view."""
        results = (self.nodes_of(origins) for origins in step.result_origins or [step.origins])
        return any(nodes and all(each.is_view or each.is_identity for each in nodes) for nodes in results)

    def _why_idle(self, node: Node) -> str:
        if node.id in self._loaded:
            return "it is computed once, at load"
        if node.operator in _REASONS:
            return _REASONS[node.operator]
        if node.operator.startswith("higher_order."):
            return "it only marks a region"
        if "T(" not in node.results and node.results not in ("None", ""):
            return "it is a size or a number that the runtime knows"
        return "its result has no elements" if _EMPTY_TENSOR.fullmatch(node.results) else ""

    @functools.cached_property
    def _has_copies(self) -> bool:
        return any(step.kind == "copy" for step in self.steps)

    @functools.cached_property
    def _needed(self) -> set[str]:
        needed = {source for output in self.outputs for source in output.sources}
        for node in reversed(list(self.nodes.values())):
            if node.id in needed or node.escapes or node.id in self._steps_by_origin:
                needed.add(node.id)
                needed.update(node.sources)
        return needed

    @functools.cached_property
    def _repeats(self) -> set[str]:
        """The nodes with the operator and the operands of one that is computed."""
        firsts: dict[tuple[Any, ...], str] = {}
        equals: dict[str, str] = {}
        for node in self.nodes.values():
            sources = tuple(equals.get(source, source) for source in node.sources)
            call = (node.operator, node.arguments, sources, *node.weights)
            equals[node.id] = sources[0] if node.is_identity and sources else firsts.setdefault(call, node.id)
        computed = {equals.get(origin) for origin in (*self._steps_by_origin, *self._loaded)}
        return {origin for origin, first in equals.items() if first in computed}

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {origin: position for position, origin in enumerate(self.nodes)}

    @functools.cached_property
    def _loaded(self) -> set[str]:
        return {origin for step in self.load_steps for origin in step.origins}

    @functools.cached_property
    def _steps_by_origin(self) -> dict[str, list[Step]]:
        found = defaultdict(list)
        for step in self.steps:
            for origin in step.origins:
                found[origin].append(step)
        return found


def locations_of(nodes: Sequence[Node]) -> list[str]:
    return list(dict.fromkeys(node.location for node in nodes if node.location))


def read_plan(model: "Model", entry_point: str | None = None, variant: str | None = None) -> Plan:
    """Describe an entry point, or one of its variants. Nothing runs, so any machine can."""
    name = model.entry_point_name(entry_point)
    try:
        graph = json.loads(model.graph(variant or name) or "{}")
        inputs = [_record(Input, each) for each in graph.get("inputs", [])]
        nodes = [_node(each) for each in graph.get("nodes", [])]
        outputs = [_record(Output, each) for each in graph.get("outputs", [])]
    except (AttributeError, TypeError, json.JSONDecodeError) as error:
        raise RuntimeError(f"the artifact's record of its graph is malformed: {error}") from None
    shapes = {each.name: each.example for each in inputs if each.example is not None}
    call = model.describe(variant or name, shapes)
    plan = Plan(
        name,
        model.target,
        inputs,
        {node.id: node for node in nodes},
        outputs,
        _steps(call["steps"]),
        _steps(model.describe_init()["steps"]),
        call["arena_bytes"],
        [Remark(*each) for each in model.remarks],
        call["capturable"],
        call["capture_obstacle"],
    )
    return plan if variant in (None, name) else _with_ids_of_entry_point(plan, f"{variant}.")


def _with_ids_of_entry_point(plan: Plan, prefix: str) -> Plan:
    """Name a variant's nodes as an export at its sizes would, so that verify can hold the two together."""
    start = "" if plan.entry_point == "main" else f"{plan.entry_point}."
    ids = {
        old: start + old.removeprefix(prefix) if old.startswith(prefix) else old
        for old in (*(each.id for each in plan.inputs), *plan.nodes)
    }

    def renamed(olds: Sequence[str]) -> list[str]:
        return [ids[old] for old in olds if old in ids]  # any other is of another function

    def rename(step: Step) -> Step:
        results = list(map(renamed, step.result_origins))
        return dataclasses.replace(step, origins=renamed(step.origins), result_origins=results)

    return dataclasses.replace(
        plan,
        inputs=[dataclasses.replace(each, id=ids[each.id]) for each in plan.inputs],
        nodes={
            ids[old]: dataclasses.replace(node, id=ids[old], sources=renamed(node.sources))
            for old, node in plan.nodes.items()
        },
        outputs=[Output(each.name, renamed(each.sources)) for each in plan.outputs],
        steps=list(map(rename, plan.steps)),
        load_steps=list(map(rename, plan.load_steps)),
        remarks=[dataclasses.replace(each, origins=renamed(each.origins)) for each in plan.remarks],
    )


def _record(kind: type[_Record], given: Mapping[str, Any]) -> _Record:
    """A later release may record more."""
    return kind(
        **{field.name: given[field.name] for field in dataclasses.fields(kind) if field.name in given}
    )


def _node(given: Mapping[str, Any]) -> Node:
    """The compiler describes a module that was typed by hand, and cannot ask PyTorch what is a view."""
    node = _record(Node, given)
    return node if "is_view" in given else dataclasses.replace(node, is_view=_returns_views(node.operator))


@functools.cache
def _returns_views(operator: str) -> bool:
    import torch

    namespace, name, overload = [*operator.split("."), "", ""][:3]
    if namespace != "aten" or name in ("to", "contiguous"):
        return False
    return getattr(
        getattr(getattr(torch.ops.aten, name, None), overload or "default", None), "is_view", False
    )


def _steps(described: Sequence[Mapping[str, Any]]) -> list[Step]:
    return [Step(number=number, **each) for number, each in enumerate(described)]
