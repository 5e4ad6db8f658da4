"""Builds the Python extension in a bundle, with nothing but a C++ compiler and PyTorch."""

import os
import shlex
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from _aten_aot_tools import extension_path
from gpu_check import ROOT

SOURCE_FOLDERS = ("lib/Artifact", "lib/Runtime", "lib/Simulator", "python/native")
USES_TORCH = (ROOT / "lib/Runtime", ROOT / "python/native")
PRECOMPILED = "#include <ATen/core/dispatch/Dispatcher.h>\n#include <aten-aot/Runtime/Model.h>\n"


def _compiler(*arguments: str | Path) -> None:
    command = [*shlex.split(os.environ.get("CXX", "c++")), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"cannot build the runtime:\n{done.stderr[:6000]}")


def build_runtime(version: str) -> None:
    """Do nothing if it has been built for this PyTorch."""
    extension = extension_path(torch.__version__)
    if extension.exists():
        return

    libtorch = Path(torch.__file__).parent
    headers = [ROOT / "include", ROOT / "lib", libtorch / "include", sysconfig.get_path("include")]
    headers.append(libtorch / "include/torch/csrc/api/include")
    flags = ["-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-w", "-DNDEBUG"]
    flags += ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]  # as the simulator needs
    flags += ["-DAT_PER_OPERATOR_HEADERS", f'-DATEN_AOT_VERSION="{version}"', *(f"-I{h}" for h in headers)]
    sources = [source for name in reversed(SOURCE_FOLDERS) for source in (ROOT / name).rglob("*.cpp")]
    with tempfile.TemporaryDirectory() as scratch:
        header = Path(scratch, "torch.h")
        header.write_text(PRECOMPILED)
        _compiler(*flags, "-x", "c++-header", header, "-o", f"{header}.gch")

        def compile_source(source: Path) -> Path:
            output = Path(scratch, f"{source.parent.name}-{source.stem}.o")
            prefix = ("-include", str(header)) if any(map(source.is_relative_to, USES_TORCH)) else ()
            _compiler(*flags, *prefix, "-c", source, "-o", output)
            return output

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_source, sources))
        libraries = ["-ltorch_python", "-ltorch_cpu", "-lc10", "-ldl", "-pthread"]
        unfinished = extension.with_suffix(".part")
        _compiler("-shared", *objects, f"-L{libtorch / 'lib'}", *libraries, "-o", unfinished)
    unfinished.rename(extension)
