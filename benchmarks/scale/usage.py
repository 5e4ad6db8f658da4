"""Measures the time and memory of this process together with the compiler that it starts."""

import contextlib
import os
import resource
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..memory import forget_peak, status_bytes

T = TypeVar("T")
SAMPLE_SECONDS = 0.01


@dataclass
class Usage:
    """Seconds of CPU time, and peak resident bytes with mapped files. The first two include the compiler."""

    seconds: float = 0
    added_bytes: int = 0  # above what the process held before
    compiler_seconds: float = 0
    compiler_bytes: int = 0


def measure(function: Callable[[], T]) -> tuple[T, Usage]:
    usage, done = Usage(), threading.Event()

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            compiler = sum(_peaks_of_descendants(os.getpid()))
            usage.compiler_bytes = max(usage.compiler_bytes, compiler)
            usage.added_bytes = max(usage.added_bytes, status_bytes("VmRSS") + compiler - before)

    forget_peak()
    before, own_start, compiler_start = status_bytes("VmRSS"), time.process_time(), _seconds_of_children()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = function()
    finally:
        done.set()
        watcher.join()
    usage.compiler_seconds = _seconds_of_children() - compiler_start
    usage.seconds = time.process_time() - own_start + usage.compiler_seconds
    usage.added_bytes = max(usage.added_bytes, status_bytes("VmHWM") - before)
    return result, usage


def _seconds_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _peaks_of_descendants(parent: int) -> Iterator[int]:
    """Linux's own count for a child that has ended starts from its parent's size, so it cannot serve."""
    with contextlib.suppress(OSError, ValueError):  # a process may end at any time
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                # Until it starts its own program, a child shows its parent's memory.
                if not os.path.samefile(f"/proc/{child}/exe", f"/proc/{parent}/exe"):
                    yield status_bytes("VmHWM", child)
                    yield from _peaks_of_descendants(child)
