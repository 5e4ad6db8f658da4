"""What ATEN_AOT_DUMP and a failed compile leave, when Python starts the compiler."""

import json
import subprocess

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import aten_aot
from aten_aot import _cli


def test_each_graph_of_torch_compile_can_be_inspected(tmp_path, monkeypatch, capsys):
    def train():
        torch._dynamo.reset()
        step = torch.compile(
            lambda x: (x * torch.tensor([1.0, 2.0] * 50)).tanh(), backend="aten_aot", dynamic=True
        )
        step(torch.randn(5, 100, requires_grad=True)).sum().backward()

    monkeypatch.setenv("ATEN_AOT_CACHE_DIR", str(tmp_path / "cache"))
    train()
    assert len(list((tmp_path / "cache").iterdir())) == 2
    dump = tmp_path / "it's a dump"
    monkeypatch.setenv("ATEN_AOT_DUMP", str(dump))
    train()
    monkeypatch.delenv("ATEN_AOT_DUMP")
    assert len(list((tmp_path / "cache").iterdir())) == 2

    forward, backward = sorted(dump.iterdir())
    titles = [(folder / "model.mlir").read_text().splitlines()[0] for folder in (forward, backward)]
    assert titles[0].startswith("// torch.compile: forward graph ")
    assert titles[1] == titles[0].replace("forward", "backward")
    assert (forward / "model.safetensors").exists()
    for folder, operator in ((forward, "aten.tanh.default"), (backward, "aten.tanh_backward.default")):
        assert list(folder.glob("passes/*-form-kernels.mlir"))
        assert _cli.main(["report", str(folder / "model.aot")]) == 0
        assert operator in capsys.readouterr().out
        subprocess.run(["sh", folder / "replay.sh", "-o", tmp_path / "again.aot"], check=True)
        assert _cli.main(["profile", str(tmp_path / "again.aot"), "--format", "json"]) == 0
        assert any(operator in step["operators"] for step in json.loads(capsys.readouterr().out)["steps"])


def test_a_reproducer_outlives_the_compile(tmp_path, monkeypatch):
    # A toolkit whose ptxas makes the compiler that started it crash.
    toolkit, kept = tmp_path / "toolkit", tmp_path / "kept $HERE"
    (toolkit / "bin").mkdir(parents=True)
    (toolkit / "nvvm" / "libdevice").mkdir(parents=True)
    (toolkit / "nvvm" / "libdevice" / "libdevice.10.bc").write_text("this model needs none of it")
    (toolkit / "bin" / "ptxas").write_text(
        "#!/bin/sh\nexec > /dev/null 2>&1\nkill -SEGV $PPID\nwhile kill -0 $PPID; do sleep 0.05; done\n"
    )
    (toolkit / "bin" / "ptxas").chmod(0o755)
    kept.mkdir()
    monkeypatch.setenv("TMPDIR", str(kept))
    monkeypatch.setenv("CUDA_HOME", str(toolkit))
    with pytest.raises(aten_aot.CompileError, match="the compiler crashed") as failure:
        aten_aot.compile(nn.PReLU(), (torch.randn(4),), target="cuda:sm_90")
    (folder,) = kept.glob("aten-aot-reproducer-*")
    assert {"model.mlir", "model.safetensors", "stack.txt"} < {path.name for path in folder.iterdir()}
    assert load_file(folder / "model.safetensors")["weight"].tolist() == [0]
    command = str(failure.value).partition("To repeat this, run:\n")[2].splitlines()[0]
    again = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert again.returncode == 3 and "the compiler crashed" in again.stderr


def test_a_refused_model_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(aten_aot.CompileError, match="would fall back") as failure:
        aten_aot.compile(nn.ReLU(), (torch.randn(4),), fallback=False, force_fallback=["aten.relu"])
    assert "To repeat" not in str(failure.value)
    assert not list(tmp_path.glob("aten-aot*"))
