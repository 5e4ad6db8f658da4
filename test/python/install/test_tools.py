"""Finding the native parts. scripts/check-install and scripts/check-torch try real wheels."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch
from torch import nn

import _aten_aot_tools
import aten_aot

ROOT = Path(__file__).parents[3]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def launch(name, *arguments, **environment):
    """Start a command as a wheel's launcher does. In .venv, it is a link to the build."""
    module, function = PROJECT["project"]["scripts"][name].split(":")
    code = f"import sys, {module}; assert 'torch' not in sys.modules; sys.exit({module}.{function}())"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.parametrize("name", ["aten-opt", "aten-aot-compile", "aten-aot-run"])
def test_launchers(name):
    assert launch(name, "--version").stdout == f"{name} {PROJECT['project']['version']}\n"


def test_the_compiler_finds_nvidias_wheels(tmp_path):
    ptxas = tmp_path / "nvidia/cu13/bin/ptxas"
    libdevice = tmp_path / "nvidia/cu13/nvvm/libdevice/libdevice.10.bc"
    for path in (ptxas, libdevice):
        path.parent.mkdir(parents=True)
        path.write_text("damaged")
    source = ROOT / "test/Target/CUDA/Inputs/softmax.mlir"
    options = "--target=cuda:sm_90", "--emit=ptx"
    done = launch("aten-aot-compile", source, *options, PYTHONPATH=str(tmp_path), CUDA_HOME=str(tmp_path))
    assert done.returncode == 1 and str(libdevice) in done.stderr


def test_the_run_command_refuses_another_pytorch(tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text("__version__ = '2.99.0+cpu'\n")
    done = launch("aten-aot-run", "model.aot", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert done.stderr.startswith("aten-aot-run: error: aten-aot's runtime was built for PyTorch 2.")
    assert "this is PyTorch 2.99.0+cpu" in done.stderr


def test_another_pytorch_exports_but_does_not_load(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "aten_aot._native", raising=False)
    monkeypatch.delattr(aten_aot, "_native", raising=False)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.99.0"))
    aten_aot.export(nn.ReLU(), (torch.ones(2),), path=tmp_path / "model.mlir")
    assert launch("aten-aot-compile", tmp_path / "model.mlir").returncode == 0
    with pytest.raises(RuntimeError, match=r"built for PyTorch 2\.\d+\.\d+, but this is PyTorch 2\.99\.0"):
        aten_aot.load(tmp_path / "model.aot")


@pytest.mark.parametrize("version", ["2.15.0", "2.15.0+cpu", "2.15.0.dev20260101+cu130", "2.15.0a0+git1f2e"])
def test_builds_of_one_release_share_a_runtime(version):
    assert _aten_aot_tools.extension_path(version).name.startswith("_native-torch2.15.0.cpython")


def test_a_wheel_is_built_against_the_pytorch_that_is_tested():
    (pin,) = (line for line in (ROOT / "requirements.txt").read_text().split() if line.startswith("torch=="))
    assert pin in PROJECT["build-system"]["requires"]
