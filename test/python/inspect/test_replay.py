"""Replaying traces and models."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
import torch
from torch import nn

from aten_aot import _cli, _compiler
from aten_aot._errors import CompileError
from aten_aot._importer.formulas import FORMULAS
from aten_aot._inspect.replay import replay, values
from aten_aot._inspect.replay.calls import TensorSpec
from aten_aot._inspect.replay.result import Replay, ReplayedCall

aten = torch.ops.aten
VECTOR = "((T([64], f32),), {})"


@torch.library.custom_op("replay_test::crash", mutates_args=())
def crash(x: torch.Tensor) -> torch.Tensor:
    os.kill(os.getpid(), signal.SIGKILL)


@torch.library.custom_op("replay_test::bump", mutates_args=("x",))
def bump(x: torch.Tensor) -> None:
    x += 1


@torch.library.custom_op("replay_test::hang", mutates_args=())
def hang(x: torch.Tensor) -> torch.Tensor:
    time.sleep(60)


crash.register_fake(torch.empty_like)
hang.register_fake(torch.empty_like)


@pytest.fixture
def trace(tmp_path):
    def write(*calls):
        path = tmp_path / "trace.txt"
        path.write_text("".join(f"Operator: {operator}\ncnt: 2, {text}\n" for operator, text in calls))
        return path

    return write


def outcomes(result):
    return [(call.status, call.accuracy) for call in result.calls]


def test_each_call_gets_a_status_and_runs(trace, target):
    on_gpu = "{'dtype': f16, 'device': \"torch.device('cuda')\"}"
    path = trace(
        ("aten.sum.SymInt", "((T([4, 3], f16, stride=(0, 0)), [0], True), {})"),
        ("aten.masked_fill_.Scalar", "((T([4], f16), T([4], b8), -inf), {})"),
        ("aten.unsqueeze_.default", "((T([4], f32), 0), {})"),
        ("aten.mm.default", "((T([20, 1], f32), T([1, 3], f32)), {})"),
        ("aten.rand.default", "(([8],), {'device': 'cuda'})"),
        ("aten.new_empty.default", f"((T([2], f32), [64]), {on_gpu})"),
    )
    result = replay(path, target=target, simulate=target != "cpu")
    product = "compiled" if target == "cpu" else "library"
    statuses = ["compiled", "compiled", "removed", product, "fallback", "compiled"]
    assert outcomes(result) == [(status, "exact") for status in statuses]
    assert all((call.seconds is not None) == (target == "cpu") for call in result.calls)


def test_calls_that_pytorch_cannot_make_say_why(trace):
    norm = f"((T([2, 4, 3, 3], f16), {'T([4], f32), ' * 4}True, 0.1, 1e-05), {{}})"
    result = replay(
        trace(
            ("aten.no_such.default", VECTOR),
            ("mine.op.default", VECTOR),
            ("aten.mm.retired", VECTOR),
            ("aten.mm.default", "((T([4, 3], f32), T([4, 3], f32)), {})"),
            ("aten.cudnn_batch_norm.default", norm),
        )
    )
    reasons = ["no operator aten.no_such", "--import", "no other overload", "refuses it", "no CPU kernel"]
    for call, reason in zip(result.calls, reasons, strict=True):
        assert call.status == "unavailable" and reason in call.reason
    assert result.ok


def test_made_up_values_are_valid():
    result = replay(Path(__file__).with_name("replay_values.txt"))
    assert [call for call in result.calls if call.accuracy not in ("exact", "rounding")] == []


def test_made_up_values_fit_each_other():
    x, statistic = TensorSpec((5, 8), torch.float32, (1, 5)), TensorSpec((5, 1), torch.float32)
    args = x, x, [8], statistic, statistic, None, None, [True, False, False]
    (_, x, _, mean, rstd, *_), _ = values.make_up(aten.native_layer_norm_backward.default, args, {})
    assert x.stride() == (1, 5)
    torch.testing.assert_close([mean, rstd], list(aten.native_layer_norm(x, [8], None, None, 1e-5)[1:]))
    # NaNs would agree, and so hide a fault.
    for op in (aten.rsqrt.default, aten.acos.default, aten.acosh.default, aten.log_.default):
        assert op(*values.make_up(op, (TensorSpec((99,), torch.float16),), {})[0]).isfinite().all()


def test_large_calls_are_compiled_but_not_run(trace):
    sizes = ["[64]", "[1024, 1024]", "[1048576, 1048576]"]
    path = trace(*(("aten.neg.default", f"((T({size}, f32),), {{}})") for size in sizes))
    limited = replay(path, memory_limit="1M")
    assert outcomes(limited) == [("compiled", "exact"), ("compiled", "not run"), ("compiled", "not run")]
    assert "the limit is 1.0 MiB" in limited.calls[1].note
    assert [call.accuracy for call in replay(path).calls] == ["exact", "exact", "not run"]
    assert outcomes(replay(path, compile_only=True)) == [("compiled", "not run")] * 3


def test_no_failure_ends_the_run(trace, monkeypatch, capsys):
    compile_file = _compiler.compile_file

    def flawed(source, *args):
        if "aten.sin" in source.read_text():
            raise CompileError("a planted error")
        if "aten.cos" in source.read_text():
            os.kill(os.getpid(), signal.SIGKILL)
        return compile_file(source, *args)

    monkeypatch.setattr(_compiler, "compile_file", flawed)
    monkeypatch.setitem(FORMULAS, aten.digamma.default, lambda x: x * 2)
    names = ["replay_test.crash", "aten.sin", "aten.cos", "aten.digamma", "aten.digamma_", "aten.abs"]
    path = trace(*((f"{name}.default", VECTOR) for name in names))
    assert _cli.main(["replay", str(path), "--format", "json"]) == 1
    out, err = capsys.readouterr()
    calls = json.loads(out)["calls"]
    assert [(call["status"], call["accuracy"]) for call in calls] == [
        ("fallback", "not run"),
        *[("failed", "not run")] * 2,
        *[("compiled", "mismatch")] * 2,
        ("compiled", "exact"),
    ]
    assert calls[0]["note"] == "eager fails on it: the process crashed (Killed)"
    assert [call["reason"] for call in calls[1:3]] == ["a planted error", "the compile crashed (Killed)"]
    assert "[6/6] aten.abs.default: compiled, exact" in err


def test_a_call_that_hangs_is_stopped(trace):
    path = trace(("replay_test.hang.default", VECTOR), ("aten.abs.default", VECTOR))
    hung, following = replay(path, time_limit=3).calls
    assert "stopped at the time limit of 3 s" in hung.note and following.accuracy == "exact"


def test_an_empty_result_is_the_reason(trace):
    (call,) = replay(trace(("aten.neg.default", "((T([2, 0], f32),), {})")), compile_only=True).calls
    assert (call.status, call.reason) == ("removed", "its result has no elements")


def test_json_keeps_an_infinite_difference():
    call = ReplayedCall("compiled", greatest_difference=torch.inf, operator="aten.a", arguments="", count=1)
    assert '"greatest_difference": "inf"' in Replay("cpu", "run", [call]).render("json")


def test_speed_and_score_are_weighted_by_count():
    def call(status, count, seconds, eager_seconds):
        times = {"seconds": seconds, "eager_seconds": eager_seconds}
        return ReplayedCall(status, operator="aten.a", arguments=f"('<b>|{count}',)", count=count, **times)

    result = Replay("cpu", "run", [call("compiled", 3, 1.0, 4.0), call("fallback", 0, 2.0, 1.0)])
    assert (result.speedup, result.operators[0].score) == (13 / 5, 3 / 4)
    assert "a speedup of 2.60" in str(result)
    assert "<b>" not in result.render("html") and r"\<b\>\|3" in result.render("markdown")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.randn(6))

    def forward(self, x):
        y = x.relu().relu() * self.gain.exp()
        bump(y[:, 1:3])
        return y.topk(2).values


@pytest.mark.parametrize("functional", [False, True])
def test_a_model_has_statuses_alone_and_in_the_model(tmp_path, functional):
    shapes = ({0: torch.export.Dim("batch")},)
    source = torch.export.export(Model(), (torch.randn(4, 6),), dynamic_shapes=shapes)
    if functional:
        source = source.run_decompositions({})
    else:
        torch.export.save(source, tmp_path / "model.pt2")
        source = tmp_path / "model.pt2"
    calls = {call.operator: call for call in replay(source).calls}
    relu, exp = calls["aten.relu.default"], calls["aten.exp.default"]
    assert (relu.count, relu.arguments, relu.in_model) == (2, "((T([4, 6], f32),), {})", {"compiled": 2})
    assert (exp.status, exp.in_model) == ("compiled", {"removed": 1})
    assert "test_replay.py:" in exp.locations[0]
    assert "T([4, 2], f32, stride=(6, 1))" in calls["replay_test.bump.default"].arguments
    assert {call.accuracy for call in calls.values()} <= {"exact", "rounding"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "tpu"], "tpu"),
        (["--memory-limit", "lots"], "a size such as"),
        (["--simulate"], "only a CUDA"),
        (["--time-limit", "0"], "a positive number"),
    ],
    ids=["target", "limit", "simulate", "time"],
)
def test_a_bad_option_is_one_error(trace, tmp_path, capsys, options, message):
    output = tmp_path / "out.md"
    output.write_text("earlier")
    assert _cli.main(["replay", str(trace(("aten.neg.default", VECTOR))), "-o", str(output), *options]) == 1
    assert message in capsys.readouterr().err and output.read_text() == "earlier"
