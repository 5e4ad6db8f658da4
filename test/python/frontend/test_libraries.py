"""`libraries` reaches the compiler from each place that takes it."""

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot import _compiler
from aten_aot._cli import main

GPU = "cuda:sm_90"
MODEL, ARGS = nn.Sequential(nn.Linear(8, 8), nn.ReLU()), (torch.randn(32, 8),)


@pytest.mark.parametrize(("libraries", "calls"), [("none", 0), ("auto", 1), ("all", 1)])
def test_it_decides_who_computes_a_matmul(libraries, calls):
    report = aten_aot.compile(MODEL, ARGS, target=GPU, libraries=libraries).report()
    assert sum(step.kind == "library" for step in report.entry_points["main"].steps) == calls
    assert report.fallbacks == []


def test_another_value_is_refused():
    message = 'libraries must be "auto", "none" or "all", but is False'
    for function in (aten_aot.compile, aten_aot.verify):
        with pytest.raises(ValueError, match=message):
            function(MODEL, ARGS, libraries=False)
    with pytest.raises(Exception, match=message):
        torch.compile(MODEL, backend="aten_aot", options={"libraries": False})(*ARGS)
    with pytest.raises(ValueError, match="compiled already"):
        aten_aot.verify(MODEL, ARGS, artifact="model.aot", libraries="none")


def test_verify_finds_out_how_an_artifact_was_compiled(tmp_path):
    source, artifact = tmp_path / "model.mlir", tmp_path / "model.aot"
    aten_aot.export(MODEL, ARGS, path=source)
    source.write_text(source.read_text().replace("aten.relu %", "aten.neg %"))
    _compiler.compile_file(source, artifact, GPU, True, (), libraries="none")
    command = aten_aot.verify(MODEL, ARGS, artifact=artifact, reproducer=tmp_path).fault.reproducer.command
    assert command.endswith(" --libraries=none")
    assert main(command.split()[1:]) == 0
