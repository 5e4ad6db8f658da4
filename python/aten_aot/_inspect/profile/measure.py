"""Calls a model several times, each time from the same start, and measures its steps."""

import contextlib
import dataclasses
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from aten_aot import _native
from aten_aot._inspect.copies import duplicate
from aten_aot._inspect.plan import Node, Plan, Step, locations_of, read_plan
from aten_aot._inspect.profile.result import Counters, Profile, Span, StepProfile
from aten_aot._inspect.report.data import work_of

if TYPE_CHECKING:
    from aten_aot._inspect.profile.work import WorkCounter

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 25
_SECONDS = 1.0
_PRODUCTS = re.compile(r"linear\.|mm\.|matmul|einsum|\.conv(?!ert)|attention")


class _Event(NamedTuple):
    step: int
    start: int
    duration: int
    operations: int
    bytes: int


@dataclass(frozen=True)
class Timing:
    """In nanoseconds of the monotonic clock."""

    start: int
    duration: int
    events: Sequence[_Event] = ()

    def by_step(self) -> Counter[int]:
        totals: Counter[int] = Counter()
        for event in self.events:
            totals[event.step] += event.duration
        return totals


def time_load(open_deferred: Callable[[], "_native.Model"]) -> tuple["_native.Model", Timing]:
    start = time.monotonic_ns()
    model = open_deferred()
    _, events = _native.time_steps(model.prepare)
    return model, Timing(start, time.monotonic_ns() - start, list(map(_Event._make, events)))


class Caller:
    """Each call sees the caller's state, inputs and random numbers as they are now, and changes none."""

    def __init__(self, model: "_native.Model", entry: str | None, inputs: Sequence[Any]) -> None:
        self.device = torch.device(model.device())
        self._state = model.state()
        self._model, self._entry, self._inputs = model.new_instance(), entry, inputs
        self._model.prepare()
        self._written = {index for index, info in enumerate(model.inputs(entry)) if info["written"]}

    def call(self, watched: bool, mode: "WorkCounter | None" = None) -> Timing:
        inputs = self._start()

        def run() -> tuple[int, int]:
            self._wait()
            start = time.monotonic_ns()
            self._model.run(self._entry, inputs)
            self._wait()
            return start, time.monotonic_ns() - start

        with self._same_random_numbers(), mode or contextlib.nullcontext():
            (start, duration), events = _native.time_steps(run) if watched else (run(), [])
        return Timing(start, duration, list(map(_Event._make, events)))

    def outcome(self) -> list[Any]:
        """Return all that a call gives or writes."""
        inputs = self._start()
        with self._same_random_numbers():
            results = self._model.run(self._entry, inputs)
        return [*results, *(inputs[i] for i in sorted(self._written)), *self._model.state().values()]

    def _start(self) -> list[Any]:
        self._model.load_state(self._state)
        return [duplicate(each) if i in self._written else each for i, each in enumerate(self._inputs)]

    def _same_random_numbers(self) -> contextlib.AbstractContextManager[None]:
        return torch.random.fork_rng([self.device] if self.device.type == "cuda" else [])

    def _wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)


def profile(
    model: "_native.Model", entry: str | None, inputs: Sequence[Any], load: Timing | None = None
) -> Profile:
    model.choose_plan()
    plan = read_plan(model, entry, model.function_for(entry, inputs))
    caller = Caller(model, entry, inputs)
    if model.device_type != caller.device.type:
        return _simulate(plan, caller)

    first = caller.call(watched=True)
    # Watching costs a little, and makes a GPU wait after each step, so other calls give the total.
    plain, watched = [], []
    for _ in _rounds(plan):
        plain.append(caller.call(watched=False))
        watched.append(caller.call(watched=True))
    totals, first_totals = [call.by_step() for call in watched], first.by_step()
    outside = statistics.median(c.duration - t.total() for c, t in zip(watched, totals, strict=True))
    counter = _work_counter(plan)
    steps = _describe_steps(plan, caller.call(watched=True, mode=counter) if counter else first, counter)
    medians = {key: statistics.median(each[key] for each in totals) for key in steps}
    whole = sum(medians.values()) + outside

    typical = sorted(watched, key=lambda call: call.duration)[len(watched) // 2]
    spans = list(_spans("load", load, plan.load_steps, plan)) if load else []
    for name, call in (("first call", first), ("later call", typical)):
        spans += _spans(name, call, plan.steps, plan)
    return Profile(
        plan.entry_point,
        plan.target,
        steps=[
            dataclasses.replace(
                step,
                seconds=medians[key] / 1e9,
                first_seconds=first_totals[key] / 1e9,
                share=medians[key] / (whole or 1),
            )
            for key, step in steps.items()
        ],
        threads=torch.get_num_threads(),
        load_seconds=load.duration / 1e9 if load else None,
        first_call_seconds=first.duration / 1e9,
        call_seconds=statistics.median(call.duration for call in plain) / 1e9,
        later_calls=len(plain),
        outside_seconds=outside / 1e9,
        _spans=spans,
    )


def _rounds(plan: Plan) -> Iterator[int]:
    # The ranks of a group must make the same number of calls, whatever their clocks say.
    has_collectives = any("c10d" in step.name.partition(".")[0] for step in plan.steps)
    deadline = time.monotonic() + (0 if has_collectives else _SECONDS)
    for number in range(_MOST_ROUNDS):
        if number >= _LEAST_ROUNDS and time.monotonic() >= deadline:
            return
        yield number


def _work_counter(plan: Plan) -> "WorkCounter | None":
    if all(step.kind == "kernel" for step in plan.steps):
        return None
    from aten_aot._inspect.profile.work import WorkCounter

    return WorkCounter()


def _operators(plan: Plan, step: Step) -> list[str]:
    return [node.operator for node in plan.nodes_of(step.origins)]


def _main_node(plan: Plan, step: Step) -> Node | None:
    """A product is the last of its kind in its kernel, and any other kernel counts for what it ends with."""
    nodes = work_of(plan, step)
    is_product = step.schedule in ("contraction", "few rows", "attention")
    named = [node for node in nodes if bool(_PRODUCTS.search(node.operator)) == is_product]
    return next(reversed(named or nodes), None)


def _describe_steps(plan: Plan, call: Timing, counter: "WorkCounter | None") -> dict[int, StepProfile]:
    """By id, for the steps that ran. In a loop a step runs many times, and has the work of all."""
    runs = defaultdict(list)
    for event in call.events:
        runs[event.step].append(event)

    def describe(step: Step) -> StepProfile:
        work: Sequence[Any] = runs[step.id]
        if counter and step.kind != "kernel":
            operator = "aten.copy_.default" if step.kind == "copy" else step.name
            work = [counter.find(operator, event.start, event.duration) for event in work]
        operations, moved = ([getattr(each, name, None) for each in work] for name in ("operations", "bytes"))
        main = _main_node(plan, step)
        return StepProfile(
            step.number,
            step.kind,
            step.name,
            _operators(plan, step),
            locations_of(plan.nodes_of(step.origins)),
            step.schedule,
            runs=len(work),
            operations=_total(operations),
            bytes=_total(moved),
            operator=main.operator if main else step.name,
            module=main.module if main else "",
        )

    return {step.id: describe(step) for step in plan.steps if step.id in runs}


def _total(counts: Sequence[Any]) -> int | None:
    return None if None in counts else sum(counts)


def _spans(name: str, call: Timing, steps: Sequence[Step], plan: Plan) -> Iterator[Span]:
    yield Span(name, "call", call.start, call.duration, {})
    by_id = {step.id: step for step in steps}
    details = {step.id: {"step": step.number, "operators": _operators(plan, step)} for step in steps}
    for event in call.events:
        step = by_id[event.step]
        yield Span(step.name, step.kind, event.start, event.duration, details[step.id])


def _simulate(plan: Plan, caller: Caller) -> Profile:
    """One call, and no times: the simulator's say nothing of a GPU's."""
    counter = _work_counter(plan)
    call, launches = _native.count_launches(lambda: caller.call(watched=True, mode=counter))
    steps = _describe_steps(plan, call, counter)
    launched = [event.step for event in call.events if steps[event.step].kind == "kernel"]
    if len(launched) != len(launches):
        raise RuntimeError("cannot tell the model's launches from those of a model that its operators call")
    counted = defaultdict(list)
    for key, launch in zip(launched, launches, strict=True):
        counted[key].append(launch)
    return Profile(
        plan.entry_point,
        plan.target,
        steps=[
            dataclasses.replace(step, counters=_sum_counters(counted[key]) if counted[key] else None)
            for key, step in steps.items()
        ],
        simulated=True,
    )


def _sum_counters(launches: Sequence["_native.LaunchCounters"]) -> Counters:
    operands = [operand for launch in launches for operand in launch["operands"]]
    reads, writes = [each["reads"] for each in operands], [each["writes"] for each in operands]
    return Counters(
        blocks=sum(launch["blocks"] for launch in launches),
        threads_per_block=launches[0]["threads"],
        shared_bytes=launches[0]["shared_bytes"],
        warp_instructions=sum(launch["warp_instructions"] for launch in launches),
        bytes_read=sum(each["bytes"] for each in reads),
        bytes_written=sum(each["bytes"] for each in writes),
        sectors=sum(each["sectors"] for each in reads + writes),
        sector_bytes_used=sum(each["sector_bytes_used"] for each in reads + writes),
        bank_conflicts=sum(launch["bank_conflicts"] for launch in launches),
    )
