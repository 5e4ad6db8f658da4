"""Builds the reference loops that measure what the hardware can do."""

import ctypes
import subprocess
import tempfile
from pathlib import Path


def build(source: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder) / "loop.so")
        command = ["g++", "-O2", "-march=native", "-fPIC", "-shared", "-xc++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library)
