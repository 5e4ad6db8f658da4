"""The stand-ins must be there before PyTorch loads, so each file of cases runs in a pytest of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from _aten_aot_tools import executable

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("cases", ["artifacts.py", "backend.py", "graphs.py"])
def test_on_stand_ins(cases, tmp_path):
    library = executable("aten-aot-run").resolve().parents[1] / "test" / "stand-ins" / "libcuda.so.1"
    assert library.exists(), "the stand-ins were not built: scripts/setup needs PyTorch's wheel for CUDA 13"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-v",
        "-p",
        "no:cacheprovider",
        f"--basetemp={tmp_path / 'run'}",
    ]
    done = subprocess.run(
        [*command, FOLDER / cases],
        env=os.environ | {"LD_PRELOAD": str(library), "CUDA_VISIBLE_DEVICES": "0"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
