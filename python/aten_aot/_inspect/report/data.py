"""The records of a report, which its JSON follows (docs/report.md)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aten_aot._inspect.plan import Node, Plan, Status, Step, locations_of
from aten_aot._inspect.summary import OperatorSummary, summarize, total

_WORST_FIRST = ("fallback", "library", "compiled", "removed")


@dataclass(frozen=True)
class Fallback:
    """An operator that runs in eager PyTorch."""

    operator: str
    reason: str
    location: str


@dataclass(frozen=True)
class Variation:
    """The calls of an operator that have the same arguments and the same fate."""

    operator: str
    arguments: str
    results: str
    status: Status
    reason: str
    calls: int
    locations: list[str]


@dataclass(frozen=True)
class StepReport:
    """A launch of a kernel, an eager call or a copy."""

    kind: str
    name: str
    schedule: str
    bytes: int | None
    operators: list[str]
    """Those that it computes, in whole or in part. Views count only where it does nothing else."""
    module: str
    locations: list[str]


@dataclass(frozen=True)
class Declined:
    """A fast path that the compiler did not take, with all the calls that it has one reason for."""

    fast_path: str
    reason: str
    operators: list[str]
    module: str
    locations: list[str]


@dataclass(frozen=True)
class Variant:
    """Another trace of an entry point, which runs in its place where some sizes are 0 or 1."""

    inputs: str
    kernel_count: int
    fallbacks: list[Fallback]


@dataclass(frozen=True)
class EntryPointReport:
    kernel_count: int
    fallbacks: list[Fallback]
    score: float
    arena_bytes: int | None
    operators: list[OperatorSummary]
    variations: list[Variation]
    steps: list[StepReport]
    load_steps: list[StepReport]
    variants: list[Variant]
    declined: list[Declined]
    capturable: bool
    capture_obstacle: str
    """Why a CUDA graph cannot repeat a call. It is empty for a CPU."""


@dataclass(frozen=True)
class Memory:
    """Bytes, by dtype."""

    weights: dict[str, int]
    """As the artifact stores them."""
    packed_weights: dict[str, int]
    """What loading computes from those. A weight that only loading reads then leaves memory."""
    state: dict[str, int]
    """Of each instance."""


def memory_of(slots: Sequence[tuple[str, str, int]]) -> Memory:
    totals: dict[str, dict[str, int]] = {"Weight": {}, "Derived": {}, "State": {}}
    for kind, dtype, size in sorted(slots):
        if size:
            totals[kind][dtype] = totals[kind].get(dtype, 0) + size
    return Memory(*totals.values())


def kernel_count_of(plan: Plan) -> int:
    return sum(step.kind == "kernel" for step in plan.steps)


def fallbacks_of(plan: Plan) -> list[Fallback]:
    return [Fallback(step.name, step.reason, step.location) for step in plan.steps if step.kind == "fallback"]


def describe_variant(plan: Plan) -> Variant:
    inputs = ", ".join(f"{each.name}={each.type}" for each in plan.inputs)
    return Variant(inputs, kernel_count_of(plan), fallbacks_of(plan))


def describe(plan: Plan, variants: Sequence[Variant] = ()) -> EntryPointReport:
    variations = _variations(plan)
    operators = summarize((each.operator, each.arguments, each.status, each.calls) for each in variations)
    return EntryPointReport(
        kernel_count_of(plan),
        fallbacks_of(plan),
        total(operators).score,
        plan.arena_bytes,
        operators,
        variations,
        [_step(plan, step) for step in plan.steps],
        [_step(plan, step) for step in plan.load_steps],
        list(variants),
        _declined(plan),
        plan.capturable,
        plan.capture_obstacle,
    )


def work_of(plan: Plan, step: Step) -> list[Node]:
    """Return what a step computes, without the views that it reads through."""
    return _without_views(plan.nodes_of(step.origins))


def _without_views(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if not node.is_view] or nodes


def common_module(nodes: list[Node]) -> str:
    shared = []
    for parts in zip(*(node.module.split(".") for node in nodes), strict=False):
        if len(set(parts)) > 1:
            break
        shared.append(parts[0])
    return ".".join(shared)


def _variations(plan: Plan) -> list[Variation]:
    calls = defaultdict(list)
    for node in plan.nodes.values():
        calls[(node.operator, node.arguments, *plan.status_of(node))].append(node)
    variations = [
        Variation(operator, arguments, nodes[0].results, status, reason, len(nodes), locations_of(nodes))
        for (operator, arguments, status, reason), nodes in calls.items()
    ]
    return sorted(variations, key=lambda each: (each.operator, _WORST_FIRST.index(each.status)))


def _declined(plan: Plan) -> list[Declined]:
    """Leave out the remarks that are only about other entry points."""
    found = []
    for remark in plan.remarks:
        nodes = _without_views(plan.nodes_of(remark.origins))
        if nodes or not remark.origins:
            operators, module = [node.operator for node in nodes], common_module(nodes)
            found.append(Declined(remark.fast_path, remark.reason, operators, module, locations_of(nodes)))
    return found


def _step(plan: Plan, step: Step) -> StepReport:
    nodes = work_of(plan, step)
    operators = [node.operator for node in nodes]
    return StepReport(
        step.kind, step.name, step.schedule, step.bytes, operators, common_module(nodes), locations_of(nodes)
    )
