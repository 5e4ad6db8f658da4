"""What CUDA code does, counted in the simulator and by ptxas. None of this is a time."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from _aten_aot_tools import compiler_environment

from . import workloads
from .architectures import ARCHITECTURES
from .case import Case, Settings, WrongResultError
from .report import format_table

if TYPE_CHECKING:
    from aten_aot import CompiledModel

SECTOR_BYTES = 32
VECTOR_BYTES = 16
MULTIPROCESSORS = 132
SLACK = 0.1
# An operand is full-size if it has more than this share of the largest one's bytes.
FULL_SIZE = 0.25
# These only allocate or describe memory, and are not marked as views.
NO_COMPUTE = {"_unsafe_view", "empty", "empty_like", "empty_strided", "new_empty", "_local_scalar_dense"}


@dataclass(frozen=True)
class Resources:
    """The most that ptxas gives any kernel of a program."""

    registers: int
    local_bytes: int  # stack and spills


@dataclass(frozen=True)
class Cell:
    text: str
    met: bool = True


def main(names: Iterable[str], settings: Settings) -> int:
    """Print the tables. Return 1 if a result is wrong or a limit is missed."""
    patterns: dict[str, dict[str, Cell]] = {}
    models: dict[str, dict[str, Cell]] = {}
    failures = []
    for name in names:
        print(name, file=sys.stderr, flush=True)
        if name in workloads.MODELS or name in ARCHITECTURES:
            models[name] = count_launches(Case(name, settings))
            continue
        for dtype in dict.fromkeys((settings.dtype, "bfloat16")):
            try:
                patterns[f"{name}, {dtype}"] = count_traffic(Case(name, replace(settings, dtype=dtype)))
            except WrongResultError as error:
                failures.append(f"- {name}, {dtype}: {error}")

    print(f"target: {settings.target}. These are counts, not times.\n")
    for heading, table in (("Traffic of one call", patterns), ("Launches in one call", models)):
        if table:
            rows = [[name, *(cell.text for cell in row.values())] for name, row in table.items()]
            print(format_table(heading, [["workload", *next(iter(table.values()))], *rows]), end="\n\n")
        for name, row in table.items():
            failures += [f"- {name}: {column} is {cell.text}" for column, cell in row.items() if not cell.met]
    print("\n".join(["Missed:", "", *failures]) if failures else "Every limit was met.")
    return int(bool(failures))


def count_traffic(case: Case) -> dict[str, Cell]:
    import aten_aot

    program = case.export()
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch, "model.aot")
        aten_aot.compile(program, target=case.settings.target).save(artifact)
        outputs, counts = count_call(aten_aot.load(artifact, simulate=True), *case.args)
        aten_aot.export(program, path=Path(scratch, "model.mlir"))
        resources = _assemble(Path(scratch, "model.mlir"), case.settings.target)
    results = tree_leaves(outputs)
    case.check(results)
    return judge(counts, case.args, results, resources)


def count_call(compiled: "CompiledModel", *args: Any) -> tuple[Any, dict[str, Any]]:
    """Call a simulated model. Return its results, and the simulator's counters for each launch."""
    from aten_aot import _native

    results, launches = _native.count_launches(lambda: compiled(*args))
    kinds = _step_kinds(compiled)
    return results, {
        "launches": launches,
        "library_calls": kinds.count("library"),
        "fallbacks": kinds.count("fallback"),
    }


def _step_kinds(compiled: "CompiledModel") -> list[str]:
    return [step.kind for each in compiled.report().entry_points.values() for step in each.steps]


def judge(
    counts: dict[str, Any], inputs: Iterable[Tensor], results: Iterable[Tensor], resources: Resources
) -> dict[str, Cell]:
    """Hold one call's counters against the limits."""
    input_sizes, result_sizes = [x.nbytes for x in inputs], [x.nbytes for x in results]
    threshold = FULL_SIZE * max(input_sizes + result_sizes)
    launches = counts["launches"]
    operands = [operand for launch in launches for operand in launch["operands"]]
    full = [operand for operand in operands if operand["size"] > threshold]

    def passes(direction: str, sizes: list[int], limit: int) -> Cell:
        moved = sum(operand[direction]["bytes"] for operand in full)
        needed = sum(size for size in sizes if size > threshold)
        if not needed:
            return Cell(f"{moved} bytes" if moved else "-", not moved)
        return Cell(f"{moved / needed:.2f}", moved <= limit * (1 + SLACK) * needed)

    written = sum(operand["writes"]["bytes"] for operand in operands)
    scratch = (written - sum(result_sizes)) / sum(input_sizes + result_sizes)
    streams = [o[direction] for o in full for direction in ("reads", "writes") if o[direction]["bytes"]]
    sector_use = min((s["sector_bytes_used"] / (SECTOR_BYTES * s["sectors"]) for s in streams), default=0)
    wide = min((VECTOR_BYTES * s["accesses_by_width"][VECTOR_BYTES] / s["bytes"] for s in streams), default=0)
    conflicts = sum(launch["bank_conflicts"] for launch in launches)
    fills = all(
        launch["blocks"] >= MULTIPROCESSORS
        for launch in launches
        if any(operand["size"] > threshold for operand in launch["operands"])
    )
    return {
        "reads": passes("reads", input_sizes, min(len(launches), 2)),
        "writes": passes("writes", result_sizes, 1),
        "scratch": Cell(f"{scratch:.1%}", scratch <= SLACK),
        "sector use": Cell(f"{sector_use:.0%}", sector_use >= 1 - SLACK),
        "16-byte": Cell(f"{wide:.0%}", wide >= 0.99),  # the ends of odd rows are narrower
        "conflicts": Cell(str(conflicts), conflicts == 0),
        "registers": Cell(str(resources.registers)),
        "spills": Cell(str(resources.local_bytes), resources.local_bytes == 0),
        "blocks": Cell(", ".join(str(launch["blocks"]) for launch in launches), fills),
        "fallbacks": Cell(str(counts["fallbacks"]), counts["fallbacks"] == 0),
    }


def count_launches(case: Case) -> dict[str, Cell]:
    import aten_aot

    compiled = aten_aot.compile(case.export(), target=case.settings.target)
    kinds = [kind for kind in _step_kinds(compiled) if kind != "copy"]
    with torch.no_grad(), _ComputeCounter() as eager:
        case.module(*case.args)
    return {
        "kernels": Cell(str(kinds.count("kernel"))),
        "library calls": Cell(str(kinds.count("library"))),
        "fallbacks": Cell(str(kinds.count("fallback")), "fallback" not in kinds),
        "total": Cell(str(len(kinds))),
        "eager's compute ops": Cell(str(eager.count)),
    }


class _ComputeCounter(TorchDispatchMode):
    """Counts the ops that reach a back end and touch elements."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not func.is_view and func.overloadpacket.__name__ not in NO_COMPUTE
        return func(*args, **(kwargs or {}))


def _assemble(source: Path, target: str) -> Resources:
    from aten_aot import _compiler

    ptx = source.with_suffix(".ptx")
    _compiler._run(str(source), f"--target={target}", "--emit=ptx", "-o", str(ptx))
    command = [_find_ptxas(), "-v", "--gpu-name", target.removeprefix("cuda:"), ptx.name, "-o", "model.cubin"]
    report = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=True).stderr
    return Resources(
        max(map(int, re.findall(r"Used (\d+) registers", report))),
        max(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill)", report))),
    )


def _find_ptxas() -> str:
    """Search where the compiler does, in its order."""
    variables = compiler_environment()
    home = variables.get("CUDA_HOME")
    candidates = [f"{home}/bin/ptxas"] if home else ["ptxas", "/usr/local/cuda/bin/ptxas"]
    if wheels := variables.get("ATEN_AOT_CUDA_WHEELS"):
        candidates.append(f"{wheels}/bin/ptxas")
    for found in filter(None, map(shutil.which, candidates)):
        return found
    raise SystemExit("error: ptxas is not on PATH or under CUDA_HOME; run scripts/setup")
