"""Makes a bundle: the compiler, the front end, and the runtime's sources with the headers that they need."""

import gzip
import hashlib
import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from gpu_check import MANIFEST, ROOT
from gpu_check.install import PACKED_COMPILER, SOURCE_FOLDERS, run_tool

LIMIT_MIB = 60
BUILD = ROOT / "build" / "release"
INSTALLED = """
    include/aten-aot/Artifact include/aten-aot/Runtime include/aten-aot/Simulator
    python/aten_aot python/_aten_aot_tools"""
OTHER_FILES = """
    LICENSE NOTICE benchmarks/__init__.py benchmarks/arguments.py benchmarks/workloads.py
    scripts/gpu-check scripts/gpu_check"""
HEADERS = {"FLATBUFFERS": "flatbuffers", "JSON": "nlohmann", "XXHASH": "xxhash.h"}
LLVM_TARGETS = {"AArch64", "NVPTX", "X86"}


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__", "_bin", "*.so"))
    else:
        shutil.copy(source, destination)


def _copy_sources(settings: dict[str, str], bundle: Path) -> None:
    for name in (*INSTALLED.split(), *SOURCE_FOLDERS):
        _copy(ROOT / name, bundle / name)
    generated = "aten-aot/Artifact/Program_generated.h"
    _copy(BUILD / "include" / generated, bundle / "include" / generated)
    for library, name in HEADERS.items():
        _copy(Path(settings[f"ATEN_AOT_{library}_INCLUDE"], name), bundle / "include" / name)


def _link_compiler(settings: dict[str, str], output: Path) -> None:
    """Link the build's own objects again, with LLVM's archives, as cmake/AtenAOTEmbedLLVM.cmake does.

    The shared libraries have 250 MB, and need z3 and ICU besides.
    """
    purpose, llvm = "link the compiler", Path(settings["ATEN_AOT_LLVM_ROOT"])
    words = shlex.split(run_tool(purpose, "ninja", "-t", "commands", "-s", "bin/aten-aot-compile", cwd=BUILD))
    ours = [word for word in words if word.endswith((".o", ".a"))]
    archives = sorted([*llvm.glob("lib/libMLIR*.a"), *llvm.glob("lib/libLLVM*.a")])

    # For link-time optimisation, which we never ask of it, LLD refers to every target and to Polly.
    unused = sorted(
        set(run_tool(purpose, llvm / "bin/llvm-config", "--targets-built").split()) - LLVM_TARGETS
    )
    parts = ("AsmParser", "AsmPrinter", "Target", "TargetInfo", "TargetMC")
    stubs = [f'extern "C" void LLVMInitialize{target}{part}() {{}}' for target in unused for part in parts]
    source = output.with_suffix(".cpp")
    source.write_text("\n".join(["void getPollyPluginInfo() { __builtin_trap(); }", *stubs]))

    flags = ["-fuse-ld=lld", "-static-libstdc++", "-Wl,--gc-sections,--strip-all", "-l:libzstd.a", "-lz"]
    run_tool(
        purpose, settings["CMAKE_CXX_COMPILER"], source, *ours, *archives, *flags, "-o", output, cwd=BUILD
    )


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def make_bundle(folder: Path) -> None:
    folder = folder.resolve()
    if folder.exists() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise RuntimeError(f"{folder} holds something other than a bundle")
    if not (BUILD / "bin" / "aten-aot-compile").exists():
        raise RuntimeError(f"there is no compiler in {BUILD}; pack in a checkout, after scripts/setup")
    settings = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        bundle, compiler = Path(scratch, "bundle"), Path(scratch, "compiler")
        _copy_sources(settings, bundle)
        _link_compiler(settings, compiler)
        (bundle / PACKED_COMPILER).write_bytes(gzip.compress(compiler.read_bytes(), 4, mtime=0))

        # Of all that is installed, so that a change to a case builds nothing again.
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in _files(bundle))).hexdigest()[:16]
        manifest = {"version": settings["CMAKE_PROJECT_VERSION"], "digest": digest}
        (bundle / MANIFEST).write_text(json.dumps(manifest))
        for name in OTHER_FILES.split():
            _copy(ROOT / name, bundle / name)

        size = sum(path.stat().st_size for path in _files(bundle)) / 2**20
        if size > LIMIT_MIB:
            raise RuntimeError(f"the bundle has {size:.1f} MiB, and may have {LIMIT_MIB}")
        shutil.rmtree(folder, ignore_errors=True)
        bundle.rename(folder)
    print(f"packed {size:.1f} MiB. On the GPU's host: {folder}/scripts/gpu-check run")
