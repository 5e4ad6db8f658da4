"""Makes a bundle: the runtime's sources, the headers that they need, and compiled cases."""

import json
import re
import shutil
import tempfile
from pathlib import Path

import torch

import aten_aot
from gpu_check import ROOT, weights
from gpu_check.build import SOURCE_FOLDERS
from gpu_check.cases import CASES

LIMIT_MIB = 60
BUILD = ROOT / "build" / "release"
OWN_FILES = """
    LICENSE benchmarks/__init__.py benchmarks/workloads.py include/aten-aot/Artifact include/aten-aot/Runtime
    include/aten-aot/Simulator python/aten_aot python/_aten_aot_tools scripts/gpu-check scripts/gpu_check"""
HEADERS = {"FLATBUFFERS": "flatbuffers", "JSON": "nlohmann", "XXHASH": "xxhash.h"}


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__", "_bin", "*.so"))
    else:
        shutil.copy(source, destination)


def _copy_sources(folder: Path) -> None:
    for name in (*OWN_FILES.split(), *SOURCE_FOLDERS):
        _copy(ROOT / name, folder / name)
    _copy(ROOT / "test/python/support/compare.py", folder / "compare.py")
    generated = "aten-aot/Artifact/Program_generated.h"
    _copy(BUILD / "include" / generated, folder / "include" / generated)
    cache = dict(re.findall(r"^(\w+):PATH=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
    for library, name in HEADERS.items():
        _copy(Path(cache[f"ATEN_AOT_{library}_INCLUDE"], name), folder / "include" / name)


def _add_case(name: str, target: str, folder: Path) -> dict[str, object]:
    case = CASES[name]()
    ranges = weights.measure(case.module)
    weights.fill(case.module, ranges)
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch, "case.aot")
        compiled = aten_aot.compile(
            case.module, case.calls[0], dynamic_shapes=case.dynamic_shapes, target=target
        )
        compiled.save(artifact)
        return {"ranges": ranges, "holes": weights.remove(artifact, case.module, folder / name)}


def make_bundle(folder: Path, target: str, only: re.Pattern[str]) -> None:
    if not target.startswith("cuda"):
        raise RuntimeError(f"expected a target such as cuda:sm_90, got '{target}'")
    names = list(filter(only.search, CASES))
    if not names:
        raise RuntimeError(f"no case matches '{only.pattern}'; there are {', '.join(CASES)}")
    if folder.exists() and any(folder.iterdir()) and not (folder / "cases" / "manifest.json").exists():
        raise RuntimeError(f"{folder} holds something other than a bundle")

    from aten_aot import _native

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        bundle = Path(scratch, "bundle")
        _copy_sources(bundle)
        (bundle / "cases").mkdir()
        cases = {}
        for name in names:
            print(f"compiling {name}")
            cases[name] = _add_case(name, target, bundle / "cases")
        manifest = {"version": _native.__version__, "target": target, "cases": cases}
        (bundle / "cases" / "manifest.json").write_text(json.dumps(manifest))
        size = sum(path.stat().st_size for path in bundle.rglob("*") if path.is_file()) / 2**20
        if size >= LIMIT_MIB:
            raise RuntimeError(f"the bundle has {size:.0f} MiB, and may have {LIMIT_MIB}; take fewer cases")
        shutil.rmtree(folder, ignore_errors=True)
        bundle.rename(folder)
    print(f"packed {len(names)} cases into {size:.1f} MiB. On the GPU's host: {folder}/scripts/gpu-check run")
