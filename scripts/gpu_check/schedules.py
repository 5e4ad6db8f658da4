"""Cases that time one matmul under schedules that are given by hand (docs/schedules.md)."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import aten_aot
from _aten_aot_tools import compiler_environment, executable
from gpu_check.bench import Bench, Case
from gpu_check.cases.products import DTYPES, make_matmul
from gpu_check.check import place
from gpu_check.race import race_artifact

_TILED = re.compile(r"#kernel\.tiled<[^>]*>")


def complete(schedule: str, dtype: str) -> str:
    """Accept the parameters alone, and those without their instruction."""
    parameters = schedule.strip().removeprefix("#kernel.tiled<").removesuffix(">")
    if "instruction" not in parameters:
        parameters = f'instruction = "{"fma" if dtype == "f32" else "mma"}.{dtype}", {parameters}'
    return f"#kernel.tiled<{parameters}>"


def _compile(bench: Bench, folder: str, *arguments: str) -> str:
    command = [str(executable("aten-aot-compile")), f"--target={bench.setup.target}", "--libraries=none"]
    done = subprocess.run(
        [*command, *arguments], cwd=folder, env=compiler_environment(), capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.partition("\n")[0] or f"the compiler ended with {done.returncode}")
    return done.stdout


def _try(shape: tuple[int, int, int], dtype: str, schedule: str | None, bench: Bench) -> None:
    program = make_matmul(*shape, dtype=DTYPES[dtype])
    program.aim = "cuBLAS"
    with tempfile.TemporaryDirectory() as folder:
        inputs = place(program.inputs, bench.setup.device)
        aten_aot.export(program.module, inputs, path=Path(folder, "model.mlir"))
        text = _compile(bench, folder, "model.mlir", "--no-fallback", "--emit=schedules")
        if not (chosen := _TILED.search(text)):
            raise RuntimeError("this product has too few rows or columns for a #kernel.tiled")
        bench.record.notes.append(schedule := schedule or chosen[0])
        Path(folder, "edited.mlir").write_text(text.replace(chosen[0], schedule))
        _compile(bench, folder, "edited.mlir", "-o", "edited.aot")
        race_artifact(bench, program, Path(folder, "edited.aot"))


def make_cases(schedules: Sequence[str], shape: tuple[int, int, int], dtype: str) -> dict[str, Case]:
    given = {f"schedule/{number}": complete(text, dtype) for number, text in enumerate(schedules, 1)}
    return {name: partial(_try, shape, dtype, text) for name, text in {"default": None, **given}.items()}
