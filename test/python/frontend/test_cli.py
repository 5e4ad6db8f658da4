"""The aten-aot command."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from aten_aot._cli import main

CUSTOM_OPERATOR = """
import torch

@torch.library.custom_op("frontend_cli::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)

class Model(torch.nn.Module):
    def forward(self, x):
        return twice(x)
"""


@pytest.mark.parametrize(
    "arguments", [["--help"], ["--version"], ["export", "--help"], ["export", "--version"]]
)
def test_help_and_version(arguments, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)
    assert "aten-aot" in capsys.readouterr().out


def test_export_writes_beside_the_model(tmp_path):
    torch.export.save(torch.export.export(nn.Linear(2, 3), (torch.ones(2),)), tmp_path / "é m.pt2")
    assert main(["export", str(tmp_path / "é m.pt2")]) == 0
    assert "aten.linear" in (tmp_path / "é m.mlir").read_text()
    assert (tmp_path / "é m.safetensors").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.pt2"], "No such file or directory: 'absent.pt2'"),
        (["text.pt2"], "text.pt2 is not a file that torch.export.save wrote"),
        (["checkpoint.pt2"], "checkpoint.pt2 is not a file that torch.export.save wrote"),
        (["text.pt2", "--import", "absent"], "cannot import 'absent'"),
        (["model.pt2", "-o", "absent/model.mlir"], "there is no folder absent"),
        (["model.pt2", "-o", "model.pt2"], "would replace the input"),
    ],
)
def test_failure_is_one_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("text.pt2").write_text("text")
    torch.save({"weight": torch.ones(2)}, "checkpoint.pt2")
    torch.export.save(torch.export.export(nn.ReLU(), (torch.ones(2),)), "model.pt2")
    assert main(["export", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint.pt2", "model.pt2", "text.pt2"]


def test_custom_operator_needs_its_module(tmp_path):
    (tmp_path / "custom.py").write_text(CUSTOM_OPERATOR)
    namespace = {"__name__": "custom"}
    exec(CUSTOM_OPERATOR, namespace)
    torch.export.save(torch.export.export(namespace["Model"](), (torch.ones(2),)), tmp_path / "model.pt2")

    command = [Path(sys.executable).parent / "aten-aot", "export", "model.pt2"]
    failed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert "frontend_cli.twice" in failed.stderr and "--import" in failed.stderr
    subprocess.run([*command, "--import", "custom"], cwd=tmp_path, check=True)
    assert '"frontend_cli.twice.default"' in (tmp_path / "model.mlir").read_text()
