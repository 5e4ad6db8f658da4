"""The files in examples/ do what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

import aten_aot

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_demo_without_a_network_says_so_and_writes_both_artifacts(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, EXAMPLES / "classify_photo.py", "--output", tmp_path]
    result = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "seeded weights" in result.stdout
    assert re.search(r"[1-9]\d* kernels, \d+ fallbacks", result.stdout)
    assert sorted(path.name for path in tmp_path.glob("*.aot")) == ["resnet18-sm_90.aot", "resnet18.aot"]


def test_handwritten_model_is_one_kernel_and_needs_nothing_on_path(tmp_path):
    compiler = Path(sys.executable).with_name("aten-aot-compile")
    subprocess.run([compiler, EXAMPLES / "rms_norm.mlir", "-o", tmp_path / "m.aot"], env={}, check=True)
    compiled = aten_aot.load(tmp_path / "m.aot")
    x, weight = torch.randn(64, 512), torch.randn(512)
    torch.testing.assert_close(compiled(x, weight), F.rms_norm(x, (512,), weight, 1e-6))
    assert compiled.report().kernel_count == 1
