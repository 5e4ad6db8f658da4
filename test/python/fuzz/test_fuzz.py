"""A few seeds, and the means by which a run finds, survives and shrinks a fault."""

import os
import signal
from types import SimpleNamespace

import pytest
import torch

from fuzz.case import Case, Outcome
from fuzz.generate import generate, kind_of
from fuzz.program import Kind, Line, Program, Setting, Source
from fuzz.search import Search, batches
from fuzz.training import attempt_training
from fuzz.trial import attempt, script
from fuzz.worker import Worker
from support import runnable

aten = torch.ops.aten


def test_random_programs_agree_with_eager(target):
    seeds = range(48) if target == "cpu" else range(48, 72)
    assert set(map(kind_of, seeds)) == set(Kind)
    search = Search(lambda programs: attempt(list(map(Case.of, programs)), target))
    failures = [failure for batch in batches(seeds) for failure in search.failures(batch)]
    assert not failures, "\n".join(f"{f.message}\n{script(f.programs, target)}" for f in failures)
    assert search.counts["agree"] == len(seeds)
    assert search.counts["calls with other sizes"] > 0


def test_a_seed_gives_one_program():
    assert generate(5) == generate(5) != generate(11)


def program(seed, *codes, results=()):
    """Line n defines vn from the input v0, unless it is a write."""
    lines = [
        Line(code, writes=code[:2]) if "_(" in code else Line(code, defines=f"v{number}")
        for number, code in enumerate(codes, 1)
    ]
    source = Source("v0", ("sample(1, [4, 5], torch.float32)",))
    return Program(seed, (source,), tuple(lines), results, call_count=1)


def faulty(exported, target):
    """A compiler that confuses a few operators."""
    confusions = {
        aten.relu.default: aten.abs.default,
        aten.neg_.default: aten.abs_.default,
        aten.alias.default: aten.clone.default,
        aten.positive.default: aten.t_copy.default,
        aten.sign.default: aten.signbit.default,
    }
    for node in exported.graph.nodes:
        node.target = confusions.get(node.target, node.target)
    return runnable(exported, target=target)


def attempt_with_faults(programs):
    return attempt(list(map(Case.of, programs)), "cpu", build=faulty)


def test_each_kind_of_planted_fault_is_found():
    programs = [
        program(0, "v0 * 2", results=("v1",)),
        program(1, "v0.relu()", results=("v1",)),
        program(2, "v0[1]", "v1.neg_()"),
        program(3, "v0[...]", results=("v1",)),
        program(4, "v0[:, :4]", "v1.positive()", results=("v2",)),
        program(5, "v0.sign()", results=("v1",)),
    ]
    found = {f.programs[0].seed: f.message for f in Search(attempt_with_faults).failures(programs)}
    assert sorted(found) == [1, 2, 3, 4, 5]
    for seed, words in enumerate(["result 0", "v0", "storage is shared", "strides", "result 0"], 1):
        assert words in found[seed]


@pytest.mark.parametrize(("least", "words"), [(0, "call 1: result 0"), (2, "call 1: refused")])
def test_lost_branch_and_refusal_are_no_agreement(least, words):
    def branch_on_one(x):
        return [x * 2 if x.size(0) > 1 else x * 3]

    def always_doubles(module, args, dynamic_shapes, target):
        case.function = lambda x: [x * 2]
        case.function.__name__ = branch_on_one.__name__
        compiled = runnable(module, args, dynamic_shapes=dynamic_shapes, target=target)
        case.function = branch_on_one

        def call(inputs):
            if len(inputs[case.name]["v0"]) < least:
                raise ValueError("too few rows")
            return compiled(inputs)

        call.state = dict
        return SimpleNamespace(report=compiled.report, new_instance=lambda: call)

    source = Source("v0", tuple(f"sample(1, [{n}, 3], torch.float32)" for n in (4, 1)), dynamic=(0,))
    case = Case(branch_on_one, [source], "BB", 2, Setting(Kind.EDGES))
    assert words in attempt([case], "cpu", build=always_doubles).mismatches["branch_on_one"]


def test_mask_that_is_drawn_out_of_turn_is_found():
    def network(x, weight):
        return [torch.nn.functional.dropout(x @ weight, 0.5)]

    def draws_first(graph, examples):
        return lambda *args: (torch.rand(1), graph(*args))[1]

    sources = [Source(name, ("noise(1, [8, 8])",)) for name in ("v0", "v1")]
    case = Case(network, sources, "", 1, Setting(Kind.TRAINING, autocast=torch.bfloat16))
    assert not attempt_training(case, "cpu", backend="eager").mismatches
    assert "result 0 is off" in attempt_training(case, "cpu", backend=draws_first).mismatches["network"]


def test_failure_is_shrunk_and_printed_as_python():
    long = program(7, "v0.t()", "v1 + 1", "v0.mul_(2)", "v2.relu()", "v4.flip(0)", results=("v1", "v5"))
    search = Search(attempt_with_faults)
    (shrunk,) = search.shrink(*search.failures([long])).programs
    assert [line.code for line in shrunk.lines] == ["v2.relu()"]
    exec(script([shrunk], "cpu"), {})  # passes, since the real compiler has no such fault


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_crash_is_blamed_on_one_program():
    def crash_on_seed_2(programs):
        if any(program.seed == 2 for program in programs):
            os.kill(os.getpid(), signal.SIGKILL)
        return Outcome(mismatches={})

    worker = Worker(crash_on_seed_2)
    search = Search(worker)
    (failure,) = search.failures([program(seed, "-v0") for seed in range(5)])
    worker.stop()
    assert (failure.programs[0].seed, failure.message) == (2, "the worker ended with status -9")
    assert search.counts["agree"] == 4
