"""aten-aot profile, and CompiledModel.profile."""

import json
import time

import pytest
import safetensors.torch
import torch
from torch import nn

import aten_aot
from aten_aot import _cli, _compiler
from aten_aot._inspect.inputs import made_up_inputs, read_inputs


@torch.library.custom_op("profile_test::nap", mutates_args=())
def nap(x: torch.Tensor) -> torch.Tensor:
    time.sleep(0.02)
    return x.clone()


nap.register_fake(torch.empty_like)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(64, 32, bias=False)

    def forward(self, x, *, entry_point):
        return self.linear(x * entry_point + 1).topk(4).values


def compile_block(**options):
    batch = {0: torch.export.Dim("batch")}
    shapes = {"x": batch, "entry_point": batch}
    args, kwargs = (torch.randn(8, 64),), {"entry_point": torch.randn(8, 64)}
    return aten_aot.compile(Block(), args, kwargs, dynamic_shapes=shapes, **options)


@pytest.fixture(scope="module")
def block():
    return compile_block(force_fallback=["aten.linear"])


@pytest.fixture(scope="module")
def artifact(tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "block.aot"
    compile_block().save(path)
    return path


def run(capsys, *words):
    status = _cli.main(["profile", *map(str, words)])
    return status, *capsys.readouterr()


def compile_text(folder, text):
    (folder / "typed.mlir").write_text(text)
    _compiler.compile_file(folder / "typed.mlir", folder / "typed.aot", "cpu", True, [])
    return folder / "typed.aot"


def test_work_follows_the_sizes_of_the_call(block):
    profile = block.profile(torch.randn(20, 64), entry_point=torch.randn(20, 64))
    kernel, linear, topk = profile.steps
    assert (kernel.kind, kernel.operators) == ("kernel", ["aten.mul.Tensor", "aten.add.Tensor"])
    assert (kernel.operations, kernel.bytes) == (2 * 20 * 64, 3 * 20 * 64 * 4)
    assert (linear.kind, linear.operations) == ("fallback", 2 * 20 * 64 * 32)
    assert linear.bytes == (20 * 64 + 32 * 64 + 20 * 32) * 4
    assert (topk.operations, topk.bytes) == (None, 20 * 32 * 4 + 20 * 4 * (4 + 8))
    assert kernel.locations[0].startswith("test_profile.py:")
    assert kernel.gb_per_second == pytest.approx(kernel.bytes / kernel.seconds / 1e9)
    assert linear.gflop_per_second == pytest.approx(linear.operations / linear.seconds / 1e9)
    whole = profile.outside_seconds + sum(step.seconds for step in profile.steps)
    assert [step.share for step in profile.steps] == pytest.approx([s.seconds / whole for s in profile.steps])


def test_a_lookup_counts_only_the_rows_that_it_reads():
    ids = torch.arange(3)
    model = aten_aot.compile(nn.Embedding(1000, 8), (ids,), force_fallback=["aten.embedding"])
    assert [step.bytes for step in model.profile(ids).steps] == [3 * 8 + 2 * 3 * 8 * 4]


def test_time_goes_to_the_step_that_took_it():
    class Sleeper(nn.Module):
        def forward(self, x):
            return nap(x + 1) * 2

    profile = aten_aot.compile(Sleeper(), (torch.randn(4),)).profile(torch.randn(4))
    slowest = max(profile.steps, key=lambda step: step.seconds)
    assert slowest.name == "profile_test.nap.default"
    assert min(slowest.seconds, slowest.first_seconds, profile.call_seconds) >= 0.02
    assert slowest.share > 0.5
    assert str(profile).index("profile_test.nap") < str(profile).index("kernel_")


def test_state_inputs_and_random_numbers_are_left_alone():
    class Cache(nn.Module):
        """A fourth call in a row would write past the end."""

        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.zeros(3, 4))
            self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

        def forward(self, x):
            self.rows.index_copy_(0, self.position, x.add_(1)[:1] + torch.rand(4))
            self.position.add_(1)
            return self.rows.sum()

    x = torch.zeros(4, 2).t()
    program = torch.export.export(Cache(), (x.clone(),))
    model = aten_aot.compile({"step": program, "other": program})
    model.run("step", x.clone())
    state, generator, version = model.state(), torch.get_rng_state(), x._version
    assert model.profile_entry("step", x).entry_point == "step"
    torch.testing.assert_close(model.state(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generator)
    assert x._version == version and not x.any()

    model.load_state(state | {"position": torch.tensor([3])})
    with pytest.raises(IndexError):
        model.profile_entry("step", x)
    with pytest.raises(ValueError, match="several entry points"):
        model.profile(x)


def test_a_loop_has_the_work_of_all_its_runs():
    class Loop(nn.Module):
        def forward(self, x, count):
            return torch.while_loop(lambda x, n: n > 0, lambda x, n: (x.sin(), n - 1), (x, count))[0]

    model = aten_aot.compile(Loop(), (torch.randn(100), torch.tensor(2)))
    profile = model.profile(torch.randn(100), torch.tensor(5))
    (sine,) = [step for step in profile.steps if "aten.sin.default" in step.operators]
    assert (sine.runs, sine.operations) == (5, 500)
    assert "Runs" in str(profile)
    idle = model.profile(torch.randn(100), torch.tensor(0))
    assert not any("aten.sin.default" in step.operators for step in idle.steps)


def test_kernels_show_by_name_in_torch_profiler(block):
    x = torch.randn(8, 64)
    with torch.profiler.profile() as recording:
        block(x, entry_point=x)
    outermost = [event.name for event in recording.events() if event.cpu_parent is None]
    assert outermost == ["aten_aot::kernel_0", "aten::linear", "aten::topk"]


def test_command_writes_a_profile_and_a_trace(artifact, tmp_path, capsys):
    inputs, trace = tmp_path / "in.safetensors", tmp_path / "trace.json"
    safetensors.torch.save_file({"x": torch.randn(16, 64), "entry_point": torch.randn(16, 64)}, inputs)
    status, out, _ = run(capsys, artifact, "--inputs", inputs, "--trace", trace, "--format", "json")
    profile = json.loads(out)
    assert status == 0
    assert min(profile[key] for key in ("load_seconds", "first_call_seconds", "call_seconds")) > 0
    assert sum(step["operations"] or 0 for step in profile["steps"]) == 2 * 16 * 64 * (1 + 32)

    spans = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    calls = [span for span in spans if span["cat"] == "call"]
    assert [call["name"] for call in calls] == ["load", "first call", "later call"]
    inside = [
        [span["name"] for span in spans if call["ts"] < span["ts"] < call["ts"] + call["dur"] - span["dur"]]
        for call in calls
    ]
    assert inside[0], "the weight is packed at load"
    assert inside[1] == inside[2] == [step["name"] for step in profile["steps"]]


@pytest.mark.parametrize(
    ("suffix", "start"), [("txt", "Profile"), ("md", "# Profile"), ("html", "<!doctype")]
)
def test_command_makes_up_inputs(artifact, tmp_path, capsys, suffix, start):
    assert run(capsys, artifact, "-o", tmp_path / f"out.{suffix}") == (0, "", "")
    text = (tmp_path / f"out.{suffix}").read_text()
    assert text.startswith(start)
    assert all(word in text for word in ("first call", "outside steps", "GB/s", "GFLOP/s", "topk"))


def test_simulator_gives_counts_and_no_times(tmp_path, capsys):
    path = tmp_path / "gpu.aot"
    compile_block(target="cuda:sm_90").save(path)
    profile = json.loads(run(capsys, path, "--simulate", "--format", "json")[1])
    kernel, library, _ = profile["steps"]
    assert (kernel["counters"]["bytes_read"], kernel["counters"]["bytes_written"]) == (4096, 2048)
    assert (library["kind"], library["operations"]) == ("library", 2 * 8 * 64 * 32)
    assert {v for part in (profile, kernel, library) for k, v in part.items() if "second" in k} == {None}

    result = aten_aot.load(path, simulate=True).profile(torch.randn(8, 64), entry_point=torch.randn(8, 64))
    assert "4,096" in str(result) and "GB/s" not in str(result)
    with pytest.raises(ValueError, match="no trace"):
        result.save_trace(tmp_path / "trace.json")


@pytest.mark.parametrize(
    ("tensors", "options", "message"),
    [
        ({"x": [8, 64]}, [], "input 'entry_point' is missing"),
        ({"x": [8, 64], "entry": [8, 64]}, [], "unknown input 'entry'"),
        ({"x": [8, 64], "entry_point": [9, 64]}, [], "must equal"),
        (None, [], "as a safetensors file"),
        ({}, ["--entry", "decode"], "unknown entry point 'decode'"),
        ({}, ["--simulate", "--trace", "t.json"], "--trace does not go with --simulate"),
        ({}, ["--trace", "absent/t.json"], "there is no folder"),
        ({}, ["--trace", "in.safetensors"], "would replace the input"),
        ({}, ["--trace", "out.txt"], "both name"),
    ],
)
def test_bad_input_gets_one_message(artifact, tmp_path, capsys, monkeypatch, tensors, options, message):
    monkeypatch.chdir(tmp_path)
    stored = tensors is not None and safetensors.torch.save({k: torch.zeros(v) for k, v in tensors.items()})
    (tmp_path / "in.safetensors").write_bytes(stored or b"damaged")
    status, out, error = run(capsys, artifact, "--inputs", "in.safetensors", "-o", "out.txt", *options)
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["in.safetensors"]


def test_made_up_inputs_suit_the_model(tmp_path, capsys):
    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.one_row = nn.Embedding(1, 2)

        def forward(self, ids, x, scale):
            return self.one_row(ids), x.mul_(scale)

    example = torch.zeros(50, dtype=torch.int64), torch.randn(3, 5).t(), 3
    model = aten_aot.compile(Lookup(), example, dynamic_shapes=({0: torch.export.Dim("n")}, None, None))
    ids, x, scale = made_up_inputs(model._model, None, "cpu")
    assert (ids.shape, set(ids.tolist()), x.stride(), scale) == ((50,), {0, 1}, (1, 5), 3)
    model.save(tmp_path / "model.aot")
    assert run(capsys, tmp_path / "model.aot")[0] == 0

    safetensors.torch.save_file(
        {"ids": ids, "x": x.contiguous(), "scale": torch.tensor([4])}, tmp_path / "in"
    )
    assert read_inputs(tmp_path / "in", model._model, None, "cpu")[2] == 4


def test_a_typed_module_has_origins_and_its_names_stay_text(tmp_path, capsys):
    path = compile_text(
        tmp_path,
        """func.func @"<b>"(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
          %0 = aten.add %x, %y : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
          return %0 : tensor<?xf32>
        }""",
    )
    (step,) = json.loads(run(capsys, path, "--format", "json")[1])["steps"]
    assert (step["operators"], step["locations"]) == (["aten.add.Tensor"], ["typed.mlir:2"])
    page = run(capsys, path, "--format", "html")[1]
    assert "&lt;b&gt;" in page and "<b>" not in page
