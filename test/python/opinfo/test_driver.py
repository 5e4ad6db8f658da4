"""The driver must notice each kind of fault, and blame the right sample."""

import os
import signal
import traceback

import pytest
import torch

from opinfo import known
from opinfo.judge import Call, difference
from opinfo.sample import Sample
from opinfo.sweep import sweep
from opinfo.verdicts import Journal, Key, Outcome, Verdict


def sample(name, function, *args):
    return Sample(Key(name, "float32", 0), function, args or (torch.randn(2, 3),), {})


def judged(name, eager, compiled, *args):
    case = sample(name, eager, *args)
    ours, theirs = case.inputs(), case.inputs()
    return difference(case, Call([compiled(*ours)], ours), Call(case(theirs), theirs))


@pytest.mark.parametrize(
    ("eager", "compiled", "problem"),
    [
        (torch.neg, lambda x: -x * 1.0001, "result 0: Tensor-likes are not close"),
        (torch.neg, lambda x: -x.double(), "float64"),
        (torch.neg, lambda x: -x.t().contiguous().t(), "strides"),
        (lambda x: torch.zeros(2, 6)[:, ::2], torch.zeros_like, "strides"),
        (torch.t, lambda x: x.t().clone(), "share storage"),
        (torch.neg, lambda x: x.neg_().clone(), "input 0"),
        (torch.numel, lambda x: 5, "5 instead of 6"),
    ],
)
def test_differences_are_seen(eager, compiled, problem):
    assert judged("op", eager, eager) is None
    assert problem in judged("op", eager, compiled)


def test_the_answer_in_f64_counts():
    def cancelling(x):
        return (x + 1e6) - 1e6

    assert judged("op", cancelling, torch.clone) is None
    assert judged("op", cancelling, lambda x: x + 0.5)


def test_only_a_contraction_is_judged_by_its_norm():
    x, one = torch.tensor([[1e4, 1.0]]), torch.ones(1, 1)
    assert judged("op", lambda x: one @ x, lambda x: x + 1e-3, x) is None
    assert judged("op", lambda x: one @ x, lambda x: x + 1, x)
    assert judged("op", lambda x: one * x, lambda x: x + 1e-3, x)


def test_uninitialised_results_need_only_their_layout():
    assert judged("empty_like", torch.empty_like, torch.ones_like) is None
    assert "strides" in judged("empty_like", torch.empty_like, lambda x: torch.ones(3, 2).t())


def faulty(name, fault):
    """Return an operator that doubles its argument, but runs `fault` when a compiled model calls it."""

    @torch.library.custom_op(f"opinfo_test::{name}", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        is_compiled = any(frame.filename.endswith("_compiled.py") for frame in traceback.extract_stack())
        return fault(x) if is_compiled else x * 2

    operator.register_fake(torch.empty_like)
    return operator


def test_each_sample_of_a_batch_gets_its_own_verdict():
    cases = [
        (Outcome.MATCHES, sample("sin", torch.sin)),
        (Outcome.NO_EAGER, sample("mm", lambda x: x @ x)),
        (Outcome.NO_EXPORT, sample("branch", lambda x: x if x.sum() > 0 else -x)),
        (Outcome.NO_REPLAY, sample("exporting", lambda x: x + torch.compiler.is_exporting())),
        (Outcome.WRONG, sample("wrong", faulty("wrong", torch.clone))),
        (Outcome.REFUSED, sample("raises", faulty("raises", lambda x: x @ x))),
        (Outcome.MATCHES, sample("rand", torch.rand_like)),
        (Outcome.MATCHES, sample("sort", torch.sort)),
    ]
    verdicts = list(sweep([case for _, case in cases], "cpu"))
    assert {v.key: v.outcome for v in verdicts} == {case.key: outcome for outcome, case in cases}
    assert {v.key.operator for v in verdicts if v.fallbacks} == {"rand", "sort"}


def test_a_sweep_survives_a_crash_and_skips_what_is_done():
    crash = faulty("crash", lambda x: os.kill(os.getpid(), signal.SIGKILL))
    cases = [sample("done", torch.cos), sample("crash", crash), sample("sin", torch.sin)]
    verdicts = sweep(cases, "cpu", done=[cases[0].key])
    assert [(v.key.operator, v.outcome) for v in verdicts] == [
        ("crash", Outcome.CRASHES),
        ("sin", Outcome.MATCHES),
    ]


def test_a_journal_keeps_the_last_whole_verdict(tmp_path):
    key = Key("sort", "bool", 3)
    last = Verdict(key, Outcome.MATCHES, fallbacks=("aten.sort.default: no lowering",))
    Journal.of(tmp_path, "cpu").add(Verdict(key, Outcome.WRONG, "result 0"))
    with (tmp_path / "cpu.jsonl").open("a") as file:
        file.write('{"key": ["so')
    Journal.of(tmp_path, "cpu").add(last)
    assert Journal.of(tmp_path, "cpu").verdicts == {key: last}


def test_only_a_listed_error_is_no_surprise(monkeypatch):
    monkeypatch.setattr(known, "KNOWN", [known.Known("op", (1,), "not supported", "A reason.")])

    def surprising(index, outcome, detail="this is not supported"):
        return bool(known.surprises([Verdict(Key("op", "bool", index), outcome, detail)]))

    assert not surprising(1, Outcome.REFUSED)
    assert not surprising(0, Outcome.MATCHES)
    assert surprising(1, Outcome.MATCHES)
    assert surprising(1, Outcome.WRONG)
    assert surprising(1, Outcome.REFUSED, "another error")
    assert surprising(0, Outcome.REFUSED)
