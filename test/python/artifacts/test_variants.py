"""Variants and required inputs, in modules that are typed by hand."""

import json
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

import aten_aot
from aten_aot import _cli

VARIANTS = """
module attributes {aten.version = 2} {
  aten.global mutable @calls names ["calls"] = dense<0.0> : tensor<f32>

  func.func @step(%x: tensor<?x2xf32> {aten.name = "x"}, %n: index {aten.name = "n"}) -> tensor<?x2xf32> {
    %rows = aten.sym_size %x[0] {min = 2} : tensor<?x2xf32>
    %in = aten.input %x sizes [%rows, 2] strides [2, 1] : tensor<?x2xf32>
    %0 = aten.neg %in : tensor<?x2xf32>
    return %0 : tensor<?x2xf32>
  }

  func.func @one_row(%x: tensor<1x2xf32> {aten.name = "x"}, %n: index {aten.name = "n"}) -> tensor<2xf32>
      attributes {aten.variant_of = "step"} {
    %in = aten.input %x sizes [1, 2] strides [2, 1] {exact} : tensor<1x2xf32>
    %calls = aten.load @calls : tensor<f32>
    %more = aten.add %calls, 1 : tensor<f32>
    %0 = aten.sum %in, dim = [0] : (tensor<1x2xf32>) -> tensor<2xf32>
    %1 = aten.call "aten.msort.default"(self = %0) : (tensor<2xf32>) -> tensor<2xf32>
    %twice = aten.mul %in, 2 : tensor<1x2xf32>
    aten.write %calls, %more : tensor<f32>
    aten.write %in, %twice : tensor<1x2xf32>
    return %1 : tensor<2xf32>
  }

  func.func @n_is_one(%x: tensor<?x2xf32> {aten.name = "x"},
                      %n: !aten.opaque {aten.name = "n", aten.equals = 1}) -> index
      attributes {aten.variant_of = "step"} {
    %rows = aten.sym_size %x[0] : tensor<?x2xf32>
    return %rows : index
  }
}
"""

REQUIRED = """
func.func @main(%x: tensor<2xf32> {aten.name = "x"},
                %scale: !aten.opaque {aten.name = "scale", aten.equals = 0.1, aten.required},
                %mode: !aten.opaque {aten.name = "mode", aten.equals = "up", aten.required},
                %mask: !aten.opaque {aten.name = "mask", aten.equals = unit, aten.required},
                %k: !aten.opaque {aten.name = "k", aten.equals = 3}) -> tensor<2xf32> {
  %0 = aten.mul %x, 0.1 : tensor<2xf32>
  return %0 : tensor<2xf32>
}
"""


def compiled_from(text, folder, tools):
    (folder / "typed.mlir").write_text(text)
    subprocess.run([tools / "aten-aot-compile", folder / "typed.mlir"], check=True)
    return folder / "typed.aot"


@pytest.fixture(scope="module")
def varied(tmp_path_factory, tools):
    return compiled_from(VARIANTS, tmp_path_factory.mktemp("variants"), tools)


def test_a_call_runs_the_first_variant_that_fits(varied):
    model, rows, row = aten_aot.load(varied), torch.ones(3, 2), torch.tensor([[2.0, 1.0]])
    assert_close(model(rows, 5), -rows)
    assert model(rows, 1) == 3
    assert model(row, 1).tolist() == [1, 2]
    assert row.tolist() == [[4, 2]] and model.state()["calls"] == 1


def test_what_fits_no_variant_is_checked_by_the_entry_point(varied):
    model = aten_aot.load(varied)
    for x, message in [
        (torch.ones(0, 2), "a size of at least 2 in dimension 0"),
        (torch.ones(1, 3), "input 'x'"),
        (torch.ones(1), "expected rank 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(x, 5)
    with pytest.raises(TypeError, match="expected dtype float32"):
        model(torch.ones(1, 2).double(), 5)
    with pytest.raises(ValueError, match=r"expected 1, .* got True"):
        model(torch.ones(3, 2), True)


def test_variants_are_no_entry_points(varied):
    model = aten_aot.load(varied)
    assert repr(model).endswith(": step>")
    with pytest.raises(ValueError, match=r"unknown entry point 'one_row': the model has 'step'$"):
        model.run("one_row", torch.ones(1, 2), 5)


def test_the_report_counts_the_general_function_and_lists_variants(varied):
    report = aten_aot.load(varied).report()
    assert (report.kernel_count, report.fallbacks, list(report.entry_points)) == (1, [], ["step"])
    first, second = json.loads(report.render("json"))["entry_points"]["step"]["variants"]
    assert [each["operator"] for each in first["fallbacks"]] == ["aten.msort.default"]
    assert second["kernel_count"] == 0
    assert "variant for x=T([1, 2], f32)" in str(report) and "aten.msort.default" in report.render()


def test_a_profile_is_of_the_function_that_runs(varied):
    model, row = aten_aot.load(varied), torch.ones(1, 2)
    assert "aten.msort.default" in [step.name for step in model.profile(row, 5).steps]
    assert row.tolist() == [[1, 1]] and model.state()["calls"] == 0
    assert [step.operators for step in model.profile(torch.ones(2, 2), 5).steps] == [["aten.neg.default"]]


def test_no_fallback_covers_variants(varied, tools):
    command = [tools / "aten-aot-compile", varied.with_suffix(".mlir"), "--no-fallback"]
    assert (
        "aten.msort.default would fall back" in subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_a_required_input_must_be_given(tmp_path, tools, capsys):
    path, x = compiled_from(REQUIRED, tmp_path, tools), torch.ones(2)
    model = aten_aot.load(path)
    assert_close(model(x, 0.1, "up", None), x * 0.1)
    with pytest.raises(TypeError, match=r"'scale' is missing: its default is not 0\.1,"):
        model(x, mode="up", mask=None)

    inputs, outputs = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    run = [tools / "aten-aot-run", path, "--inputs", inputs, "--outputs", outputs]
    given = {"x": x, "scale": torch.tensor(0.1), "mask": torch.empty(0)}
    save_file(given, inputs)
    assert "'mode' is missing" in subprocess.run(run, capture_output=True, text=True).stderr
    assert _cli.main(["profile", str(path), "--inputs", str(inputs)]) == 1
    assert "'mode' is missing" in capsys.readouterr().err
    save_file(given | {"mode": torch.tensor(list(b"up"), dtype=torch.uint8)}, inputs)
    subprocess.run(run, check=True)
    assert_close(load_file(outputs)["0"], x * 0.1)
    assert _cli.main(["profile", str(path), "--inputs", str(inputs)]) == 0


class Branch(torch.nn.Module):
    def forward(self, x):
        return x - x.mean(0) if x.shape[0] > 1 else x.sin()


def test_verify_names_the_faulty_kernel_of_a_variant(tmp_path, tools):
    sizes, row = ({0: torch.export.Dim("rows")},), torch.randn(1, 3)
    aten_aot.export(Branch(), (torch.ones(4, 3),), dynamic_shapes=sizes, path=tmp_path / "model.mlir")
    text = (tmp_path / "model.mlir").read_text().replace("= aten.sin ", "= aten.cos ")
    artifact = compiled_from(text, tmp_path, tools)
    found = aten_aot.verify(Branch(), (row,), artifact=artifact, reproducer=tmp_path)
    assert [each.name for each in found.fault.kernel.operators] == ["aten.sin.default"]
    assert "not compiled from this model" not in str(found)
