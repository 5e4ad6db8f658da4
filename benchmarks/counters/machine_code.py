"""What ptxas makes of a program's PTX: registers, spills and the instructions of the main loop."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from _aten_aot_tools import compiler_environment

_INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]+)\*/\s+(?:@\S+\s+)?(\w+)(.*?);", re.MULTILINE)


@dataclass(frozen=True)
class Resources:
    """The most that ptxas gives any kernel of a program."""

    registers: int
    local_bytes: int  # stack and spills


def assemble(source: Path, target: str, *options: str) -> Resources:
    """Compile an exported model. Its PTX and its cubin are left beside it."""
    from aten_aot import _compiler

    ptx = source.with_suffix(".ptx")
    _compiler._run(str(source), f"--target={target}", *options, "--emit=ptx", "-o", str(ptx))
    command = [_find_ptxas(), "-v", "--gpu-name", target.removeprefix("cuda:"), str(ptx)]
    command += ["-o", str(source.with_suffix(".cubin"))]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return Resources(
        max(map(int, re.findall(r"Used (\d+) registers", report))),
        max(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill)", report))),
    )


def count_main_loop(cubin: Path) -> Counter[str]:
    """Count the opcodes of the shortest loop that uses the tensor cores."""
    from triton import knobs

    command = [knobs.nvidia.cuobjdump.path, "--dump-sass", str(cubin)]
    return find_main_loop(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def find_main_loop(sass: str) -> Counter[str]:
    loops = []
    for function in sass.split("Function :"):
        code = [(int(at, 16), opcode, rest) for at, opcode, rest in _INSTRUCTION.findall(function)]
        for end, opcode, operands in code:
            if opcode == "BRA":
                start = int(operands.split()[-1], 16)
                loops.append(Counter(name for at, name, _ in code if start <= at <= end))
    return min((loop for loop in loops if loop["HMMA"]), key=Counter.total)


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
