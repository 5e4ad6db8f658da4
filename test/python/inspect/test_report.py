"""What a report says of each operator, and that it is true."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot._cli import main
from aten_aot._inspect.summary import spell_score
from benchmarks.dispatch import BOOKKEEPING
from support import Function


@torch.library.custom_op("report_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


def fates(compiled):
    variations = compiled.report().entry_points["main"].variations
    return Counter((v.operator.split(".")[1], v.status, v.reason) for v in variations for _ in range(v.calls))


def report_of(capsys, *arguments):
    assert main(["report", *map(str, arguments), "--format", "json"]) == 0
    return json.loads(capsys.readouterr().out)


class ManyFallbacks(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.recurrent = nn.Linear(8, 8), nn.LSTM(8, 8, 2, dropout=0.5)

    def forward(self, x):
        x = self.linear(x).relu().sort(-1).values.exp().sort(0).values  # no lowering, twice
        x = twice(x) + torch.rand_like(x)  # a custom operator, and a random one
        x = nn.functional.gelu(self.recurrent(x)[0])  # a composite, and a forced one
        return torch.fft.fft(x).abs().softmax(-1), x[x > 0].sum()  # a dtype, and a size from data


def test_fallbacks_are_the_compute_ops_that_the_profiler_sees():
    x = torch.randn(4, 8)
    compiled = aten_aot.compile(ManyFallbacks(), (x,), force_fallback=["aten.gelu"])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        compiled(x)

    def is_operator(event):
        return event.name.startswith(("aten::", "report_test::"))

    def is_nested(event):
        return event.cpu_parent is not None and (is_operator(event.cpu_parent) or is_nested(event.cpu_parent))

    outermost = [event.name for event in profile.events() if is_operator(event) and not is_nested(event)]
    seen = Counter(name for name in outermost if name.removeprefix("aten::") not in BOOKKEEPING.split())
    report = compiled.report()
    assert Counter("::".join(each.operator.split(".")[:2]) for each in report.fallbacks) == seen
    assert seen["aten::sort"] == 2
    assert len(seen) >= 7
    assert len({each.reason for each in report.fallbacks}) >= 5
    assert sum(event.name.startswith("aten_aot::kernel") for event in profile.events()) == report.kernel_count


def test_each_removed_operator_says_why():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.dropout = nn.Parameter(torch.randn(8)), nn.Dropout()

        def forward(self, x):
            x.cos()
            with torch.no_grad():
                y = x.exp() + x.exp()
            return (self.dropout(y).float() * self.gain.tanh()).t().sum(0)

    assert set(fates(aten_aot.compile(Model().eval(), (torch.randn(4, 8),)))) == {
        ("cos", "removed", "its result is not used"),
        ("exp", "compiled", ""),
        ("exp", "removed", "it repeats another call"),
        ("add", "compiled", ""),
        ("wrap_with_set_grad_enabled", "removed", "it only marks a region"),
        ("dropout", "removed", "dropout is off"),
        ("_assert_tensor_metadata", "removed", "the checks of the inputs imply it"),
        ("to", "removed", "it returns its input as it is"),
        ("tanh", "removed", "it is computed once, at load"),
        ("mul", "compiled", ""),
        ("t", "removed", "it is a view"),
        ("sum", "compiled", ""),
    }


def test_work_that_looks_like_none_is_not_removed():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(4, 8))

        def forward(self, x):
            self.last.copy_(x)
            chosen = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
            return x.clone(), x.to(torch.float64) + 1, x.t().contiguous(), x.expand(2, 4, 8).flatten(), chosen

    found = fates(aten_aot.compile(Model(), (torch.randn(4, 8),)))
    assert {name for name, status, _ in found if status != "compiled"} == {"t", "_assert_tensor_metadata"}
    assert {"copy_", "clone", "to", "contiguous", "flatten", "cond", "sin", "cos"} < {
        name for name, *_ in found
    }


def test_numbers_of_a_small_model():
    def forward(x, y):  # export records the lines of functions with this name
        return (x.relu() + 1).sort().values, y.relu(), x[:2].sort().values

    report = aten_aot.compile(Function(forward), (torch.randn(4, 8), torch.randn(100))).report()
    data = json.loads(report.render("json"))
    entry = data["entry_points"]["main"]
    operators = {each["operator"]: each for each in entry["operators"]}
    assert [operators["aten.relu.default"][key] for key in ("variations", "compiled", "score")] == [2, 2, 1]
    assert [operators["aten.sort.default"][key] for key in ("variations", "fallback", "score")] == [2, 2, 0]
    assert entry["score"] == 4 / 6
    sort = next(each for each in entry["variations"] if each["operator"] == "aten.sort.default")
    assert sort["arguments"] == "((T([4, 8], f32),), {})"
    assert sort["locations"] == [f"test_report.py:{forward.__code__.co_firstlineno + 1}"]
    kernels = {(*step["operators"],): step["bytes"] for step in entry["steps"] if step["kind"] == "kernel"}
    assert kernels == {
        ("aten.relu.default", "aten.add.Tensor"): 2 * 32 * 4,
        ("aten.relu.default",): 2 * 100 * 4,
    }
    assert {"import", "lower", "fuse", "generate code"} < set(data["phases"])
    for format in ("text", "markdown", "html"):
        assert all(fact in report.render(format) for fact in ("0.67", "no lowering", "800", "generate code"))
    with pytest.raises(ValueError, match="format must be one of"):
        report.render("pdf")


def test_one_fallback_never_rounds_to_a_full_score():
    assert [spell_score(0.9999), spell_score(1)] == ["0.99", "1.00"]


def test_cuda_artifact_with_library_calls(tmp_path, capsys):
    model = nn.Sequential(nn.Linear(8, 8), nn.Softmax(-1))
    aten_aot.compile(model, (torch.randn(4, 8),), target="cuda:sm_90", libraries="all").save(
        tmp_path / "gpu.aot"
    )
    entry = report_of(capsys, tmp_path / "gpu.aot")["entry_points"]["main"]
    assert [each["status"] for each in entry["variations"]] == ["library", "compiled"]
    assert (entry["score"], entry["fallbacks"]) == (1, [])


def test_hand_typed_module_with_an_unknown_operator(tmp_path, capsys):
    source, artifact = tmp_path / "typed.mlir", tmp_path / "typed.aot"
    source.write_text("""func.func @main(%x: tensor<4x8xf32>) -> tensor<8x4xf32> {
      %0 = aten.call "nowhere.op.default"(x = %x) : (tensor<4x8xf32>) -> tensor<4x8xf32>
      %1 = aten.permute %0, dims = [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32>
      %2 = aten.relu %1 : tensor<8x4xf32>
      return %2 : tensor<8x4xf32>
    }""")
    subprocess.run([Path(sys.executable).with_name("aten-aot-compile"), source, "-o", artifact], check=True)
    variations = report_of(capsys, artifact)["entry_points"]["main"]["variations"]
    assert [(each["operator"], each["status"], *each["locations"]) for each in variations] == [
        ("aten.permute.default", "removed", f"{source.name}:3"),
        ("aten.relu.default", "compiled", f"{source.name}:4"),
        ("nowhere.op.default", "fallback", f"{source.name}:2"),
    ]
    assert main(["report", str(artifact), "-o", str(tmp_path / "page.html")]) == 0
    assert "<svg" in (tmp_path / "page.html").read_text()


def test_all_entry_points_unless_one_is_named(tmp_path, capsys):
    x, path = torch.randn(5), tmp_path / "two.aot"
    functions = {"first": torch.exp, "second": torch.sort}
    compiled = aten_aot.compile(
        {name: torch.export.export(Function(f), (x,)) for name, f in functions.items()}
    )
    compiled.save(path)
    assert list(report_of(capsys, path)["entry_points"]) == ["first", "second"]
    assert list(report_of(capsys, path, "--entry", "second")["entry_points"]) == ["second"]
    assert str(compiled.report("first")) == "kernels: 1, fallbacks: 0"
    assert str(compiled.report()).startswith(
        "first: kernels: 1, fallbacks: 0\nsecond: kernels: 0, fallbacks: 1"
    )
    assert main(["report", str(path), "--entry", "third"]) == 1
    assert "third" in capsys.readouterr().err


def test_failure_leaves_the_output_as_it_was(tmp_path, capsys):
    artifact, output = tmp_path / "broken.aot", tmp_path / "report.md"
    artifact.write_text("not an artifact")
    output.write_text("earlier")
    assert main(["report", str(artifact), "-o", str(output)]) == 1
    assert "broken.aot" in capsys.readouterr().err
    assert output.read_text() == "earlier"


def test_laying_out_a_result_with_gaps_belongs_to_the_line_that_made_it():
    class Interleaved(nn.Module):
        def forward(self, x):
            return x.new_empty_strided((3, 2), (2, 3)).copy_(x)

    report = aten_aot.compile(Interleaved(), (torch.ones(3, 2),)).report()
    locations = {each.location for each in report.fallbacks if "as_strided_scatter" in each.operator}
    assert locations == {f"test_report.py:{Interleaved.forward.__code__.co_firstlineno + 1}"}
