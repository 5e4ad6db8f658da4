"""Keeps the peers' compiled files on disk, so that a repeated run compiles only with aten-aot."""

import ast
import hashlib
import inspect
import shutil
import tempfile
import time
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from . import architectures, precisions, qdq, recipes, workloads
from . import case as cases
from .case import CALIBRATION_BATCHES, INT8, Case, Settings
from .runners import Compiler

DEFAULT_FOLDER = Path(__file__).resolve().parents[1] / ".cache" / "benchmark"


def folder_for(root: Path, compiler: Compiler, case: Case) -> Path | None:
    """Where the compiled case is kept, or None if this compiler's files are not."""
    identity = compiler.identity()
    return None if identity is None else _folder(root, case, (identity, compiler.form(case)))


def quantize_once(root: Path, case: Case) -> None:
    """Give an int8 case the model that the peers' files were made from. Calibration is slow, too."""
    import torchao.quantization.pt2e.quantize_pt2e  # noqa: F401 (which declares the model's ops)

    path = _folder(root, case, "quantized").with_suffix(".pt2")
    if not path.exists():
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            staged = Path(scratch) / path.name
            torch.export.save(case.export(), staged)
            staged.rename(path)
    case.module = torch.export.load(path).module()


def _folder(root: Path, case: Case, identity: object) -> Path:
    sources, packages = (
        [cases, workloads, architectures, recipes],
        ["torch", "torchvision", "timm", "transformers"],
    )
    if case.settings.dtype == INT8:
        sources += [precisions, qdq]
        packages.append("torchao")
    parts = (
        identity,
        case.seven_bits,
        replace(case.settings, target=""),  # which only aten-aot reads
        CALIBRATION_BATCHES,
        [ast.unparse(ast.parse(inspect.getsource(module))) for module in sources],
        [version(package) for package in packages],
    )
    return root / f"{case.name}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"


def compile_into(folder: Path, compiler: Compiler, case: Case) -> float:
    """Compile the case, and return the seconds that it took. The folder appears whole or not at all."""
    _warm_up(compiler, case.settings.threads)
    program = compiler.export(case)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch) / "staged"
        staged.mkdir()
        start = time.perf_counter()
        compiler.compile(program, staged, case.settings)
        seconds = time.perf_counter() - start
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    return seconds


@cache
def _warm_up(compiler: Compiler, threads: int) -> None:
    """Pay for imports and one-time probes here, so that they do not count against the first workload."""
    case = Case("one_op", Settings(threads))
    with tempfile.TemporaryDirectory() as folder:
        compiler.compile(case.export(), Path(folder), case.settings)
        compiler.load(Path(folder), case, case.args)
