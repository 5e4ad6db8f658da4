"""Runs aten-aot-compile. It is a process of its own, so that its LLVM cannot clash with another."""

import functools
import hashlib
import json
import subprocess
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from _aten_aot_tools import PACKAGE, compiler_environment, executable
from aten_aot._errors import CompileError
from aten_aot._scratch import is_scratch

_NAME = "aten-aot-compile"


def _executable() -> str:
    try:
        return str(executable(_NAME))
    except RuntimeError as error:
        raise CompileError(str(error)) from None


def _run(*arguments: str | Path, input: str | None = None) -> Any:
    """Return the JSON that it prints, if any. Its status tells a failure, and its messages go to the user."""
    done = subprocess.run(
        [_executable(), *arguments],
        input=input,
        capture_output=True,
        env=compiler_environment(),
        encoding="utf-8",
        errors="replace",
        pass_fds=[int(each.name) for each in arguments if isinstance(each, Path) and is_scratch(each)],
    )
    message = done.stderr.strip()
    if done.returncode < 0:
        raise CompileError(f"{_NAME} was ended by signal {-done.returncode}\n{message}".strip())
    if done.returncode > 0:
        raise CompileError(message or f"{_NAME} failed with status {done.returncode}")
    if message:
        warnings.warn(message, stacklevel=2)
    return json.loads(done.stdout or "null")


@functools.cache
def build_identity() -> str:
    """Return a digest that differs between builds of the compiler."""
    library = PACKAGE / "lib" / "libaten_aot_compiler.so"  # in a wheel, the executable only calls this
    with open(library if library.exists() else _executable(), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class ListedOperator(NamedTuple):
    op: str  # "aten.add"
    overload: str  # "aten.add.Tensor"
    schema: str


def listed_operators() -> list[ListedOperator]:
    """Return each overload that a declared op covers."""
    return [ListedOperator(**each) for each in _run("--list-operators", "--json")]


@functools.cache
def declared_operators() -> dict[str, str]:
    """Map the name of each overload that has a declared op to that op."""
    return {each.overload: each.op for each in listed_operators()}


def refused_modules(modules: Sequence[str]) -> list[int]:
    """Return the positions of the invalid ones among modules of one line each."""
    return [each["line"] - 1 for each in _run("--check-lines", "-", input="\n".join(modules))]


class ScheduledKernel(NamedTuple):
    name: str
    digest: str
    schedule: str
    neighbours: Sequence[str]  # the schedules that the tuner may try next

    @property
    def is_product(self) -> bool:
        """Whether it stands for a GPU's choice between a library call and generated code."""
        return self.schedule in ("library", "generated")


def list_neighbours(source: Path, target: str, schedules: Path) -> list[ScheduledKernel]:
    options = f"--target={target}", "--emit=schedules", "--list-neighbours", "--schedules"
    return [ScheduledKernel(**each) for each in _run(source, "-o", "-", *options, schedules)]


def compile_file(
    source: Path,
    output: Path,
    target: str,
    fallback: bool,
    force_fallback: Sequence[str],
    inexact_rewrites: bool = True,
    libraries: str = "auto",
    weights: Path | None = None,
    attachment: Path | None = None,
    schedules: Path | None = None,
) -> dict[str, float]:
    """Return the seconds of each phase. `weights` takes the place of the file that the module names."""
    options: list[str | Path] = [f"--target={target}", f"--libraries={libraries}", "--print-phases"]
    if weights is not None:
        options += ["--weights", weights]
    if attachment is not None:
        options += ["--attach", attachment]
    if schedules is not None:
        options += ["--schedules", schedules]
    if not fallback:
        options.append("--no-fallback")
    if not inexact_rewrites:
        options.append("--no-inexact-rewrites")
    if force_fallback:
        options.append(f"--force-fallback={','.join(force_fallback)}")
    if all(name.startswith("aten.") for name in force_fallback):
        options.append("--checked-names")  # by fallback_names, so one that the model lacks is no misspelling
    return dict(_run(source, "-o", output, *options))
