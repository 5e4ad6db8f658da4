"""Finds the first launch whose result is not eager's.

A result is a node's value if that node is its last origin, has its shape and dtype, and is not among the
origins of a step that reads the result. Any other, such as a packed weight or a partial sum, has no
counterpart in eager. So a wrong value also puts in doubt the unchecked results that it was computed from:

    right --> unchecked --> unchecked --> WRONG
              `------- suspects --------------'

A kernel may also write its value as the next contraction wants it, widened or in another order. The last
origin is then that contraction, and the value is that of its operand.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from torch import Tensor

from aten_aot._importer.meta import extent, meta_of
from aten_aot._inspect.accuracy import Difference
from aten_aot._inspect.copies import is_plain
from aten_aot._inspect.plan import Plan, Step
from aten_aot._inspect.verify.artifact import Artifact, Launch
from aten_aot._inspect.verify.reference import Reference
from aten_aot._inspect.verify.subject import Subject


@dataclass(frozen=True)
class Divergence:
    launch: Launch
    unchecked: Sequence[Launch] = ()  # earlier ones, in order, any of which may be at fault instead
    node: str = ""  # the first whose value is known to be wrong
    difference: Difference | None = None


@dataclass(eq=False)
class _Result:
    launch: Launch
    order: int
    node: str
    difference: Difference | None  # None if it cannot be checked
    memory: range
    sources: list["_Result"] = field(repr=False)
    as_factor: tuple[str, Difference] | None = None  # the node and difference, if a contraction reads it


def _last_nodes(plan: Plan, step: Step, count: int) -> list[str]:
    origins = step.result_origins if step.kind == "kernel" else [step.origins] * count
    last = [nodes[-1] if nodes else None for nodes in map(plan.nodes_of, origins)]
    # A kernel that serves a loop or a branch itself only sets up or moves its values.
    is_kernel = step.kind == "kernel"
    return [n.id if n and not (is_kernel and n.operator.startswith("higher_order.")) else "" for n in last]


def _operands(plan: Plan, origins: Sequence[str]) -> set[str]:
    found: set[str] = set()
    pending = plan.nodes_of(origins)
    while pending:
        sources = [name for name in pending.pop().sources if name not in found]
        found.update(sources)
        pending += [node for node in plan.nodes_of(sources) if node.is_view or node.is_identity]
    return found


def _factor_nodes(plan: Plan, step: Step) -> Iterator[list[str]]:
    """Yield for each result the operands of a contraction that it may be a copy of."""
    for nodes in map(plan.nodes_of, step.result_origins):
        is_for_product = nodes and any(each.schedule == "contraction" for each in plan.steps_of(nodes[-1]))
        operands = _operands(plan, [nodes[-1].id]) if is_for_product else ()
        yield [node.id for node in reversed(nodes) if node.id in operands]


def _memory(tensor: Tensor | None) -> range:
    if tensor is None or not is_plain(tensor) or not tensor.numel():
        return range(0)
    return range(tensor.data_ptr(), tensor.data_ptr() + extent(meta_of(tensor), {}) * tensor.element_size())


def _overlap(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


class _Trace:
    def __init__(self, plan: Plan, reference: Reference) -> None:
        self.results: list[_Result] = []
        self._plan, self._reference = plan, reference
        self._live: list[_Result] = []  # not overwritten yet
        self._previous: list[_Result] = []

    def watch(
        self, launch: Launch, reads: Sequence[tuple[int, int]], tensors: Sequence[Tensor | None]
    ) -> None:
        step, sources = launch.step, self._sources(launch, reads)
        for memory in map(_memory, tensors):  # a scatter works in place, on a copy that is made for it
            sources += [
                old for old in self._live if old.node in step.origins and _overlap(old.memory, memory)
            ]
        for source in sources:
            if source.node in step.origins and source.launch.turn >= launch.turn:  # or a loop carries it
                factor = source.as_factor if step.schedule == "contraction" else None
                source.node, source.difference = factor or (source.node, None)
                source.as_factor = None
        results = []
        for node, tensor in zip(_last_nodes(self._plan, step, len(tensors)), tensors, strict=False):
            difference = None if tensor is None else self._reference.judge_node(node, launch.turn, tensor)
            results.append(_Result(launch, len(self.results), node, difference, _memory(tensor), sources))
        for result, factors, tensor in zip(results, _factor_nodes(self._plan, step), tensors, strict=False):
            is_later_stage = any(source.node == result.node for source in sources)
            if tensor is not None and not is_later_stage:
                result.as_factor = self._reference.judge_copy(factors, launch.turn, tensor)
        self._live = [old for old in self._live if not any(_overlap(old.memory, r.memory) for r in results)]
        self._live += [result for result in results if result.memory]
        self.results += results
        self._previous = results

    def _sources(self, launch: Launch, reads: Sequence[tuple[int, int]]) -> list[_Result]:
        step = launch.step
        if step.kind != "kernel":  # only the graph tells what an eager call reads
            wanted = _operands(self._plan, step.origins) | set(step.origins)
            return [each for each in self.results if each.node in wanted and each.launch.turn >= launch.turn]
        ranges = [range(address, address + size) for address, size in reads]
        sources = [each for each in self._live if any(_overlap(each.memory, read) for read in ranges)]
        if step.chain is not None:
            sources += [each for each in self._previous if each.launch.step.chain == step.chain]
        return sources

    def finish(self) -> None:
        """A turn of a step only pairs with a turn of its node if both ran equally often."""
        turns = Counter((each.at_load, each.step.number) for each in {r.launch for r in self.results})
        for result in self.results:
            launch = result.launch
            if turns[launch.at_load, launch.step.number] != self._reference.turns_of(result.node):
                result.difference = None


def _unchecked_sources(results: Iterable[_Result]) -> set[_Result]:
    found: set[_Result] = set()
    pending = list(results)
    while pending:
        sources = [each for each in pending.pop().sources if each.difference is None and each not in found]
        found.update(sources)
        pending += sources
    return found


def _kernels(results: Iterable[_Result]) -> list[Launch]:
    """Return them in order, each in its last turn."""
    latest: dict[tuple[bool, int], Launch] = {}
    for launch in (result.launch for result in sorted(results, key=lambda result: -result.order)):
        if launch.step.kind == "kernel":
            latest.setdefault((launch.at_load, launch.step.number), launch)
    return list(latest.values())[::-1]


def find_divergence(subject: Subject, artifact: Artifact) -> Divergence | None:
    """Return None if no launch is wrong or in doubt."""
    plan = artifact.plan
    steps = *plan.load_steps, *plan.steps
    kept = {node for step in steps for node in chain(_last_nodes(plan, step, 1), *_factor_nodes(plan, step))}
    trace = _Trace(plan, Reference(subject, kept, with_ties=True))
    artifact.run(trace.watch)
    trace.finish()
    for result in trace.results:
        if result.difference and result.difference.verdict == "fault":
            *earlier, last = _kernels([*_unchecked_sources([result]), result]) or [result.launch]
            return Divergence(last, earlier, result.node, result.difference)
    # What a right value was computed from is taken to be right.
    cleared = _unchecked_sources(result for result in trace.results if result.difference)
    doubted = _kernels(each for each in trace.results if not each.difference and each not in cleared)
    doubted = [launch for launch in doubted if plan.nodes_of(launch.step.origins) or not launch.at_load]
    return Divergence(doubted[-1], doubted[:-1]) if doubted else None
