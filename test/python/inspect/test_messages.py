"""What the commands say when they fail."""

import pytest
import torch

import aten_aot
from aten_aot._cli import main


@pytest.mark.parametrize("command", ["report", "verify", "profile", "replay"])
def test_a_missing_file_is_named_as_text(command, capsys):
    assert main([command, "no\x1b[2J"]) == 1
    message = capsys.readouterr().err
    assert r"'no\x1b[2J'" in message and "No such file" in message and "Errno" not in message


def test_a_folder_is_refused_as_output_before_any_work(tmp_path, capsys):
    assert main(["replay", "missing.txt", "-o", str(tmp_path)]) == 1
    assert "it is a folder" in capsys.readouterr().err


def test_a_cpu_artifact_is_not_simulated(tmp_path, capsys):
    aten_aot.compile(torch.nn.ReLU(), (torch.ones(2),)).save(tmp_path / "model.aot")
    assert main(["profile", str(tmp_path / "model.aot"), "--simulate"]) == 1
    assert "only a CUDA artifact" in capsys.readouterr().err


def test_a_fault_is_announced_when_its_report_goes_to_a_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    aten_aot.compile(torch.nn.ReLU(), (torch.ones(2),)).save("relu.aot")
    torch.export.save(torch.export.export(torch.nn.Tanh(), (torch.ones(2),)), "tanh.pt2")
    assert main(["verify", "tanh.pt2", "--artifact", "relu.aot", "-o", "out.md", "--reproducer", "."]) == 1
    assert "differs from eager" in capsys.readouterr().err and "FAULT" in (tmp_path / "out.md").read_text()
