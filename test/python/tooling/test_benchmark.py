"""The benchmark times only right answers, and its ratios mean what they say."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from benchmarks import bandwidth, cache, chart, precisions, report, threads, timing, workloads
from benchmarks import measure as measuring
from benchmarks.architectures import ARCHITECTURES, Architecture
from benchmarks.case import Case, Settings, WrongResultError
from benchmarks.measure import Measurement, Plan, measure
from benchmarks.quantization import measure as quantization
from benchmarks.quantization.models import Pretrained, Sample, compare_logits
from benchmarks.runners import RUNNERS, Compiler
from benchmarks.training import measure as training_measure
from benchmarks.training import updates
from benchmarks.training import workloads as training_workloads
from benchmarks.training.__main__ import tables
from benchmarks.training.check import Reference, Trainer
from benchmarks.worker import Worker
from benchmarks.workloads import Function

COMMAND = Path(__file__).parents[3] / "scripts" / "benchmark"
SETTINGS = Settings(torch.get_num_threads())


class Peer(Compiler):
    """Runs a function in place of the model, and counts its compiles."""

    title = "peer"

    def __init__(self, fn):
        self.fn = fn
        self.compiles = 0

    def identity(self):
        return "peer"

    def compile(self, program, folder, settings):
        self.compiles += 1

    def load(self, folder, case, args):
        return lambda: self.fn(*args)


def run_peer(monkeypatch, tmp_path, peer, rounds=0, fresh=False):
    monkeypatch.setitem(RUNNERS, "peer", peer)
    row, _ = measure("one_op", Plan(SETTINGS, ("peer", "eager"), rounds, tmp_path, fresh), tmp_path)
    return row


def test_a_wrong_runner_is_not_timed_and_the_others_are(monkeypatch, tmp_path):
    row = run_peer(monkeypatch, tmp_path, Peer(torch.sub), rounds=1)
    assert "relative error" in row["peer"].failure
    assert row["peer"].seconds is None
    assert row["eager"].seconds > 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: [t * 1.001],
        lambda t: [t.index_fill(0, torch.tensor(3), torch.nan)],
        lambda t: [t.double()],
        lambda t: [t[None]],
        lambda t: [t, t],
    ],
)
def test_results_are_checked_for_value_dtype_shape_and_count(spoil):
    case = Case("one_op", SETTINGS)
    right = torch.add(*case.args)
    assert case.check([right]) == 0
    with pytest.raises(WrongResultError):
        case.check(spoil(right))


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (lambda x: x[x > 0], None),
        (lambda x: x, "instead of torch.int64[0]"),
        (lambda x: x[x > 0] + 1, "1 integer results differ"),
    ],
)
def test_other_inputs_are_checked_too_and_integers_exactly(monkeypatch, tmp_path, answer, failure):
    large = torch.tensor([10**9])
    positive = Architecture(lambda: Function(lambda x: x[x > 0]), lambda: (large,), lambda: [(-large,)])
    monkeypatch.setitem(ARCHITECTURES, "positive", positive)
    monkeypatch.setitem(RUNNERS, "peer", Peer(answer))
    row, _ = measure("positive", Plan(SETTINGS, ("peer",), 0, tmp_path), tmp_path)
    assert failure in row["peer"].failure if failure else row["peer"].failure is None


def test_a_cached_peer_has_no_compile_time_until_it_is_compiled_afresh(monkeypatch, tmp_path):
    peer = Peer(torch.add)
    assert run_peer(monkeypatch, tmp_path, peer)["peer"].compile_seconds > 0
    compiles = peer.compiles
    assert run_peer(monkeypatch, tmp_path, peer)["peer"].compile_seconds is None
    assert peer.compiles == compiles
    assert run_peer(monkeypatch, tmp_path, peer, fresh=True)["peer"].compile_seconds > 0
    assert peer.compiles == compiles + 1


def test_the_fastest_of_several_compiles_counts(monkeypatch, tmp_path):
    seconds = [300.0, 100.0, 200.0]
    monkeypatch.setattr(cache, "compile_into", lambda *args: seconds.pop())
    monkeypatch.setitem(RUNNERS, "peer", Peer(torch.add))
    row, _ = measure("one_op", Plan(SETTINGS, ("peer",), 0, tmp_path, compiles=3), tmp_path)
    assert 100 < row["peer"].compile_seconds < 200 and not seconds


def test_the_cache_keeps_settings_apart_and_never_holds_ours(tmp_path):
    variants = [Settings(1), Settings(2), Settings(1, batch=8), Settings(1, dynamic=True)]
    variants.append(Settings(1, dtype="bfloat16"))
    folders = {cache.folder_for(tmp_path, RUNNERS["aotinductor"], Case("resnet18", s)) for s in variants}
    assert len(folders) == len(variants)
    assert cache.folder_for(tmp_path, RUNNERS["aten_aot"], Case("resnet18", SETTINGS)) is None


def test_a_dynamic_model_keeps_its_batch_symbolic_when_it_is_run_with_one():
    case = Case("deeprecommender", Settings(1, batch=1, dynamic=True))
    assert len(case.args[0]) == 1
    assert len(case.export().range_constraints) == 1


def test_runners_take_turns_in_a_rotating_order(monkeypatch):
    for name in ("PAUSE_SECONDS", "WARM_UP_SECONDS", "TURN_SECONDS"):
        monkeypatch.setattr(timing, name, 0)
    order = []
    timing.race({name: lambda name=name: order.append(name) for name in "abc"}, rounds=2)
    assert "".join(order[::4]) == "abcbca"


def test_ratios_are_against_the_fastest_peer_and_a_failure_of_ours_voids_the_mean(tmp_path):
    def row(*seconds):
        cells = (Measurement(seconds=s) if s else Measurement(failure="no kernel") for s in seconds)
        return dict(zip(plan.runners, cells, strict=True))

    plan = Plan(SETTINGS, ("eager", "onnxruntime", "aten_aot"), 1, tmp_path)
    results = {"rope": row(9.0, 2.0, 1.0), "swiglu": row(8.0, None, 1.0)}
    assert report.TIME.means(results) == {"patterns": pytest.approx(4.0)}
    assert "ONNX Runtime on swiglu: `no kernel`" in report.markdown(results, plan)
    results["rms_norm"] = row(1.0, 1.0, None)
    assert report.TIME.means(results) == {"patterns": None}


def test_a_worker_has_its_environment_again_after_a_crash():
    with Worker({"BENCHMARK_TEST": "set"}) as worker:
        with pytest.raises(ChildProcessError):
            worker.run(os._exit, 3)
        assert worker.run(os.getenv, "BENCHMARK_TEST") == "set"


def test_the_command_races_real_runners(tmp_path):
    options = ["--runners=onnxruntime,aten_aot", "--rounds=1", "--cache=cache", "--json=results.json"]
    result = subprocess.run([COMMAND, "one_op", *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Every result was right." in result.stdout
    assert json.loads((tmp_path / "results.json").read_text())["workloads"]["one_op"]["ratios"]["seconds"] > 0


def test_the_baseline_has_a_ratio_of_its_own_and_is_no_peer(tmp_path):
    plan = Plan(SETTINGS, ("eager", "aten_aot", "baseline"), 1, tmp_path, baseline=tmp_path)
    row = {name: Measurement(seconds=s) for name, s in zip(plan.runners, (8.0, 2.0, 1.0), strict=True)}
    results = {"rope": row, "swiglu": row}
    head, *_, means = (line for line in report.markdown(results, plan).splitlines() if line.startswith("|"))
    assert head.endswith("| baseline | eager / aten-aot | baseline / aten-aot |")
    assert [cell.strip() for cell in means.split("|")[-3:-1]] == ["4.00x", "0.50x"]
    assert json.loads(report.as_json(results, plan))["baseline"]["seconds"]["ratios"]["rope"] == 0.5


def test_our_f32_build_has_a_ratio_of_its_own_and_a_lone_peer_is_named(tmp_path):
    plan = Plan(Settings(1, dtype="bfloat16"), ("eager", "openvino", "aten_aot", "aten_aot_f32"), 1, tmp_path)
    row = {name: Measurement(seconds=s) for name, s in zip(plan.runners, (8.0, 6.0, 2.0, 3.0), strict=True)}
    results = dict.fromkeys(workloads.INT8_MODELS, row)
    *_, means = (line for line in report.markdown(results, plan).splitlines() if line.startswith("|"))
    assert re.findall(r"[\w.]+", means) == ["int8_models", "geometric", "mean", "3.00x", "1.50x"]
    assert list(report.TIME.means(results)) == ["int8_models"]
    assert list(report.TIME.means(dict.fromkeys(workloads.MODELS, row))) == ["models"]
    assert "OpenVINO" in chart.draw(json.loads(report.as_json(results, plan)))
    row["openvino"] = Measurement(failure="no kernel")
    assert "| eager / aten-aot | aten-aot in f32 / aten-aot |" in report.markdown(results, plan)


class Shortcut(nn.Module):
    """Has what torchao or ONNX Runtime trips on: a ReLU called twice, a shortcut, and biases."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 16, 3), nn.Conv2d(16, 16, 1)
        self.relu, self.rows, self.last = nn.ReLU(), nn.Linear(16, 16), nn.Linear(256, 32)

    def forward(self, x):
        x = self.relu(self.first(x))
        x = self.relu(self.second(x) + x)
        return self.last(self.rows(x.flatten(2)).flatten(1))


@pytest.fixture
def race(monkeypatch, tmp_path):
    monkeypatch.setitem(workloads.INT8_MODELS, "tiny", lambda: (Shortcut(), (torch.randn(1, 3, 6, 6),)))
    monkeypatch.setattr(cache, "_warm_up", lambda *args: None)
    monkeypatch.setattr(timing, "turn", lambda call: (call(), 1.0)[1])

    def run(dtype, *runners, rounds=0):
        plan = Plan(Settings(SETTINGS.threads, dtype=dtype), runners, rounds, tmp_path)
        return measure("tiny", plan, tmp_path)[0]

    return run


def test_peers_run_int8_kernels_or_fail(race, monkeypatch):
    monkeypatch.setitem(RUNNERS, "zeros", Peer(lambda x: torch.zeros(1, 32)))
    row = race("int8", "onnxruntime", "openvino", "eager", "zeros")
    for name in ("onnxruntime", "openvino"):
        assert row[name].failure is None and "4 of 4 layers run in int8" in row[name].note
    assert "SimulatedError" in row["eager"].failure
    assert "relative error" in row["zeros"].failure
    assert "openvino_telemetry" not in sys.modules
    # On the graph as PT2E leaves it, ONNX Runtime computes some layers in floats.
    monkeypatch.setattr(type(RUNNERS["onnxruntime"]), "form", lambda *args: "as it is")
    assert "SimulatedError" in race("int8", "onnxruntime")["onnxruntime"].failure


def test_in_bfloat16_eager_is_called_no_more_than_it_must_be(race, monkeypatch):
    dtypes, forward = [], Shortcut.forward
    monkeypatch.setattr(Shortcut, "forward", lambda self, x: (dtypes.append(x.dtype), forward(self, x))[1])
    assert race("bfloat16", "openvino")["openvino"].failure is None
    assert torch.bfloat16 not in dtypes
    for name in ("NO_WARM_UP_SECONDS", "HOPELESS_SECONDS", "HOPELESS_RATIO"):
        monkeypatch.setattr(measuring, name, 0)
    assert race("bfloat16", "eager", rounds=3)["eager"].seconds > 0
    assert dtypes.count(torch.bfloat16) == 1


@pytest.mark.parametrize("recipe", precisions.WEIGHT_RECIPES)
@torch.no_grad()
def test_the_layers_of_a_stack_differ_and_each_is_checked(recipe):
    recipe = precisions.WEIGHT_RECIPES[recipe]
    stack = bandwidth.Stack(recipe, 64, int(3 * 64 * 64 * recipe.bits / 8))
    x = torch.randn(1, 64, dtype=recipe.dtype)
    rows = stack(x)
    torch.testing.assert_close(stack.layers[2](x), rows[:1].roll(2))
    stack.check(x, rows)
    rows[2] *= 1.05
    with pytest.raises(WrongResultError, match="layer 2"):
        stack.check(x, rows)


def test_the_bandwidth_table_counts_stored_bytes(monkeypatch, capsys):
    monkeypatch.setattr(timing, "turn", lambda call: 1e-3)
    bandwidth.main(["--recipes=bfloat16", "--megabytes=2", "--width=512", f"--threads={SETTINGS.threads}"])
    _, title, megabytes, _, rate, share, *_ = capsys.readouterr().out.splitlines()[-1].split("|")
    assert title.strip() == "bf16" and 2.09 < float(megabytes) == float(rate) < 2.3
    assert int(share.strip(" %")) == pytest.approx(50 * float(rate), abs=1)


def test_a_simulated_piece_goes_to_the_thread_that_is_free_first():
    assert threads.finish_time(2, [3.0, 1.0, 1.0, 2.0]) == 4.0
    assert threads.finish_time(8, [3.0, 1.0]) == 3.0


def test_the_quantization_table_compares_with_the_f32_model():
    def load(repository):
        torch.manual_seed(0)
        return Sample(nn.Sequential(nn.Linear(64, 8)), list(10 * torch.randn(4, 1, 64)), [])

    model = Pretrained("tiny", load, "logits", compare_logits, precisions.RECIPES)
    text, right = quantization.table(model, ["int4_weights"], SETTINGS.threads, 0, "cpu")
    assert right, text
    ours, _, eager, _ = text.splitlines()[-1].split("|")[4:8]
    assert 0 < float(ours) == pytest.approx(float(eager), abs=1e-4)


STAND_IN = """
import types
def compile(program, target):
    return types.SimpleNamespace(save=lambda path: path.touch())
def load(path):
    return lambda x, y: x {} y
"""


@pytest.mark.parametrize("operator", ["+", "-"])
def test_the_baseline_runs_the_package_of_its_checkout(operator, tmp_path):
    (tmp_path / "python").mkdir()
    (tmp_path / "python/aten_aot.py").write_text(STAND_IN.format(operator))
    row, _ = measure("one_op", Plan(SETTINGS, ("baseline",), 1, tmp_path, baseline=tmp_path), tmp_path)
    if operator == "+":
        assert row["baseline"].seconds > 0 and row["baseline"].compile_seconds > 0
    else:
        assert "relative error" in row["baseline"].failure and row["baseline"].seconds is None


def spoil_gradient(module, args):
    next(module.parameters()).register_hook(lambda gradient: gradient * 1.001)
    return module


def spoil_loss(module, args):
    return lambda *args: module(*args) + 0.01


def freeze_parameter(module, args):
    next(module.parameters()).requires_grad_(False)
    return module


def keep_first_weights(module, args):
    first = {name: p.detach().clone() for name, p in module.named_parameters()}

    def forward(*args):
        module.load_state_dict(first, strict=False)
        return module(*args)

    return forward


def spoil_statistics(module, args):
    module.model.bn1.momentum = 0.11
    return module


def draw_once_more(module, args):
    return lambda *args: (torch.rand(1), module(*args))[1]


@pytest.mark.parametrize(
    ("workload", "spoil", "failure"),
    [
        ("deeprecommender", spoil_gradient, "1 of 13: model.0.weight.grad is off"),
        ("deeprecommender", spoil_loss, "1 of 13: loss is off"),
        ("deeprecommender", freeze_parameter, "differ in having model.0.weight.grad"),
        ("deeprecommender", keep_first_weights, "step 2"),
        ("deeprecommender", draw_once_more, "step 1"),
        ("resnext50", spoil_statistics, "bn1.running_mean is off"),
    ],
)
def test_a_wrong_training_step_is_caught(workload, spoil, failure):
    module, args = training_workloads.build(workload, small=True)
    reference = Reference(module, args)
    assert reference.check(Trainer(module, args, module)) == pytest.approx(reference.eager_error)
    module, args = training_workloads.build(workload, small=True)
    with pytest.raises(WrongResultError, match=failure):
        reference.check(Trainer(module, args, spoil(module, args)))


def test_a_step_with_its_own_random_stream_need_only_be_finite():
    module, args = training_workloads.build("deeprecommender", small=True)
    reference = Reference(module, args)
    assert (
        reference.check(Trainer(module, args, draw_once_more(module, args)), own_random_stream=True) is None
    )
    with pytest.raises(WrongResultError, match="not finite"):
        reference.check(Trainer(module, args, lambda *args: module(*args) / 0), own_random_stream=True)


def test_the_operators_of_an_eager_step_count_as_fallbacks():
    module, args = training_workloads.build("deeprecommender", small=True)
    assert {"linear", "elu_backward"} <= set(Trainer(module, args, module).fallbacks("cpu"))


def test_a_wrong_training_step_has_no_ratio_and_voids_the_mean():
    def row(eager, ours, failure=None):
        cell = training_measure.Measurement
        return {"eager": cell(seconds=eager), "aten_aot": cell(seconds=ours, failure=failure)}

    def last_column(results):
        (table,) = tables(results)
        return [line.split("|")[-2].strip() for line in table.splitlines()[4:]]

    results = {"a": row(2.0, 1.0), "b": row(8.0, 1.0)}
    assert last_column(results) == ["2.00x", "8.00x", "4.00x"]
    assert last_column({**results, "c": row(9.0, 1.0, "wrong")}) == ["2.00x", "8.00x", "-", "-"]


def test_an_update_that_differs_from_eagers_is_not_timed():
    def make(module, args, compiled):
        module(*args).backward()
        return torch.optim.SGD(module.parameters(), lr=0.2 if compiled else 0.1).step, module.state_dict

    module, args = training_workloads.build("deeprecommender", small=True)
    with pytest.raises(WrongResultError, match=r"off by 1\.0e\+00"):
        updates.race(make, module.eval(), args, rounds=1)
