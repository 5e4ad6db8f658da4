"""Measures the memory that loading and running a compiled model takes. Needs a process of its own."""

import ctypes
import gc
import re
from dataclasses import replace
from pathlib import Path

import torch

from .case import Case, Settings
from .runners import OURS_F32, RUNNERS, Compiler
from .telemetry import import_quietly

# Without these, glibc gives each large result back to the system, and page faults swamp the work.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
# With a fixed threshold, no large block lingers after it is freed.
RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": "131072"}


def peak_bytes(runner_name: str, folder: Path, workload: str, settings: Settings) -> int:
    """The peak of the resident set, mapped files included, above that of the libraries and the inputs."""
    torch.set_num_threads(settings.threads)
    runner = RUNNERS[runner_name]
    if runner_name == OURS_F32:
        settings = replace(settings, dtype="float32")
    for module in runner.modules:
        import_quietly(module)
    args = Case(workload, settings).args

    forget_peak()
    before = status_bytes("VmRSS")

    call = runner.load(folder, Case(workload, settings), args)
    if not isinstance(runner, Compiler):
        forget_peak()  # eager's weights stay, but the inputs that were made with them are no part of it
    with torch.inference_mode():
        for _ in range(3):
            call()
    return status_bytes("VmHWM") - before


def forget_peak() -> None:
    """Give freed memory back to Linux, and have it count this process's peak from now."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM, as proc(5) describes


def status_bytes(field: str, process: int | str = "self") -> int:
    status = Path(f"/proc/{process}/status").read_text()
    (kibibytes,) = re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)
    return int(kibibytes) * 1024
