"""Makes a bundle ready on the GPU's host, with nothing but a C++ compiler and PyTorch.

What it builds goes to the user's cache, so the bundle stays as small as it was packed.
"""

import gzip
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import torch

from _aten_aot_tools import compiler_environment, extension_path
from gpu_check import MANIFEST, ROOT

USES_TORCH = ("lib/Runtime", "python/native")
SOURCE_FOLDERS = (*USES_TORCH, "lib/Simulator", "lib/Artifact", "python/artifact")
PACKED_COMPILER = "aten-aot-compile.gz"
PRECOMPILED = "#include <ATen/core/dispatch/Dispatcher.h>\n#include <aten-aot/Runtime/Model.h>\n"


def run_tool(purpose: str, *command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=compiler_environment(), capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"cannot {purpose}:\n{done.stderr[:6000]}")
    return done.stdout


def _cxx(*arguments: str | Path) -> None:
    run_tool("build the runtime", *shlex.split(os.environ.get("CXX", "c++")), *arguments)


def unpack_compiler(bundle: Path, package: Path) -> None:
    compiler = package / "_bin" / "aten-aot-compile"
    compiler.parent.mkdir(parents=True)
    with gzip.open(bundle / PACKED_COMPILER) as packed, compiler.open("wb") as file:
        shutil.copyfileobj(packed, file)
    compiler.chmod(0o755)
    run_tool("start the bundle's compiler", compiler, "--version")


def _build_extensions(version: str, package: Path, scratch: Path) -> None:
    libtorch = Path(torch.__file__).parent
    headers = [ROOT / "include", ROOT / "lib", libtorch / "include", sysconfig.get_path("include")]
    headers.append(libtorch / "include/torch/csrc/api/include")
    flags = ["-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-w", "-DNDEBUG"]
    flags += ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]  # as the simulator needs
    flags += ["-DAT_PER_OPERATOR_HEADERS", f'-DATEN_AOT_VERSION="{version}"', *(f"-I{h}" for h in headers)]
    header = scratch / "torch.h"
    header.write_text(PRECOMPILED)

    def compile_source(source: Path, needs_header: bool) -> Path:
        output = scratch / "-".join(source.relative_to(ROOT).with_suffix(".o").parts)
        if needs_header:
            precompiled.result()
        _cxx(*flags, *(("-include", str(header)) if needs_header else ()), "-c", source, "-o", output)
        return output

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        # What does without LibTorch is compiled while its headers are.
        precompiled = pool.submit(_cxx, *flags, "-x", "c++-header", header, "-o", f"{header}.gch")
        jobs = {
            name: [pool.submit(compile_source, s, name in USES_TORCH) for s in (ROOT / name).rglob("*.cpp")]
            for name in reversed(SOURCE_FOLDERS)
        }
        objects = {name: [job.result() for job in some] for name, some in jobs.items()}
    finally:
        pool.shutdown(cancel_futures=True)

    artifact = package / f"_artifact{EXTENSION_SUFFIXES[0]}"
    _cxx("-shared", *objects.pop("python/artifact"), *objects["lib/Artifact"], "-o", artifact)
    libraries = [f"-L{libtorch / 'lib'}", "-ltorch_python", "-ltorch_cpu", "-lc10", "-ldl", "-pthread"]
    runtime = package / extension_path(torch.__version__).name
    _cxx("-shared", *(path for some in objects.values() for path in some), *libraries, "-o", runtime)


def install_bundle() -> None:
    """Let new processes import a working aten_aot. A checkout has one already."""
    if not (ROOT / MANIFEST).exists():
        return
    manifest = json.loads((ROOT / MANIFEST).read_text())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "aten-aot", "gpu-check")
    installed = cache / f"{manifest['digest']}-torch{torch.__version__}-{sys.implementation.cache_tag}"
    if not installed.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            python = shutil.copytree(ROOT / "python", Path(scratch, "python"))
            unpack_compiler(ROOT, python / "aten_aot")
            _build_extensions(manifest["version"], python / "aten_aot", Path(scratch))
            python.rename(installed)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(installed), os.environ["PYTHONPATH"]])
