"""Compiles a program, checks it, and then times it beside its peers."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import aten_aot
from gpu_check import timing
from gpu_check.bench import EAGER, INDUCTOR, OURS, PEERS, Aim, Bench, Setup
from gpu_check.check import Answers, copy_to, place
from gpu_check.timing import Burst, Call, Graph
from gpu_check.worker import summarize

L2_MULTIPLE = 4  # all sets of operands together are this many times the size of L2
MOST_SETS = 512

Inputs = tuple[Tensor, ...]


@dataclass
class Program:
    """A module and its inputs, both on the CPU."""

    module: nn.Module
    inputs: Inputs
    libraries: str = "auto"
    dynamic_shapes: Any = None
    other_inputs: list[Inputs] = field(default_factory=list)  # which are checked, but not timed
    flops: int = 0
    aim: Aim | None = None
    # A name, and the products alone, as a function of the inputs and then the module's parameters.
    library: tuple[str, Callable[..., Any]] | None = None
    # A model is timed as it is served, with whatever stays in L2, and its bytes are not known.
    is_model: bool = False


def count_bytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def count_sets(setup: Setup, bytes_per_call: int) -> int:
    """Return how many sets of operands it takes for each to have left L2 when its turn comes again."""
    return 2 if setup.small else min(math.ceil(L2_MULTIPLE * setup.l2_bytes / bytes_per_call), MOST_SETS)


@contextmanager
def compiling(bench: Bench, source: Any, *args: Any, **options: Any) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "case.aot")
        aten_aot.compile(source, *args, target=bench.setup.target, **options).save(path)
        yield path


def load(bench: Bench, path: Path, **options: Any) -> aten_aot.CompiledModel:
    compiled = aten_aot.load(path, device=bench.setup.device, simulate=bench.setup.simulate, **options)
    if not bench.record.steps:
        bench.record.steps = dict(Counter(s.kind for s in compiled.report().entry_points["main"].steps))
    return compiled


def inductor(bench: Bench, function: Any) -> Any:
    return torch.compile(function, backend="eager" if bench.setup.simulate else "inductor", dynamic=False)


def _warm_up(calls: Sequence[Call]) -> None:
    calls[0]()
    with torch.compiler.set_stance("fail_on_recompile"):  # after a few, it would settle for eager
        for call in calls:
            call()


def _last_result(burst: Callable[[], list[Any]]) -> Any:
    return burst()[-1]


def race(
    bench: Bench, runners: Mapping[str, Sequence[Call]], answers: Answers | None, own_graphs: bool = False
) -> None:
    """Time each runner, which has a call for each set of operands.

    `answers` are checked in the very graph that is timed. With `own_graphs`, ours is not captured again.
    """
    setup, record = bench.setup, bench.record
    bursts: dict[tuple[str, bool], tuple[Call, int]] = {}
    for name, calls in runners.items():
        if name != OURS and (name if name in PEERS else "library") not in setup.peers:
            continue
        try:
            _warm_up(calls)
        except Exception as error:
            if name == OURS:
                raise
            record.problems.append(f"{name} failed: {summarize(error)}")
            continue
        if setup.simulate:
            continue
        burst = Burst(calls, setup.small)
        bursts[name, False] = burst, burst.count
        replay: Call = burst
        if not (name == OURS and own_graphs):
            try:
                graph = Graph(burst)
            except RuntimeError as error:
                record.problems.append(f"{name} cannot be captured: {summarize(error)}")
                continue
            bursts[name, True], replay = (graph, burst.count), graph.replay_afresh
        if name == OURS and answers:
            answers.check(partial(_last_result, replay), "in a graph")

    with bench.alone():
        samples = timing.time_in_turns(bursts, 1 if setup.small else timing.ROUNDS)
    for (name, in_graph), rounds in samples.items():
        (record.in_graph if in_graph else record.from_python)[name] = rounds


def race_artifact(bench: Bench, program: Program, artifact: Path, **options: Any) -> None:
    device, record, module = bench.setup.device, bench.record, program.module
    compiled = load(bench, artifact, **options)
    for inputs in (*program.other_inputs, program.inputs):
        answers = Answers(bench, module, inputs)
        answers.check(partial(compiled, *place(inputs, device)), f"for {list(inputs[0].shape)}")

    record.aim, record.flops = program.aim, program.flops
    weights = list(module.parameters())
    if not program.is_model:
        record.bytes = count_bytes(*program.inputs, *weights, *answers.eager)
        record.sets = count_sets(bench.setup, record.bytes)

    runners: dict[str, list[Call]] = {}
    first, eager = place(program.inputs, device), copy_to(module, device)
    for index in range(record.sets):
        inputs = tuple(x.clone() for x in first) if index else first
        if index and weights:
            compiled, eager = load(bench, artifact, **options), copy_to(eager, device)
        calls = {OURS: partial(compiled, *inputs)}
        if program.library:
            calls[program.library[0]] = partial(program.library[1], *inputs, *eager.parameters())
        calls |= {EAGER: partial(eager, *inputs), INDUCTOR: partial(inductor(bench, eager), *inputs)}
        for name, call in calls.items():
            runners.setdefault(name, []).append(call)
    race(bench, runners, answers, own_graphs=options.get("cuda_graphs", False))


def race_program(bench: Bench, program: Program, **options: Any) -> None:
    """`options` are those of `aten_aot.load`."""
    with compiling(
        bench,
        copy_to(program.module, bench.setup.device),
        place(program.inputs, bench.setup.device),
        dynamic_shapes=program.dynamic_shapes,
        libraries=program.libraries,
    ) as artifact:
        race_artifact(bench, program, artifact, **options)
