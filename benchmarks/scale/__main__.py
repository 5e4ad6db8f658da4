"""Measure how aten-aot copes with large models, and print Markdown tables.

ops: ten times the ops must cost at most 12 times the CPU time and the memory.
weights: compiling a large model, and loading it, must each add at most twice its size to memory.
load: ResNet-18 must load faster than with AOTInductor and ONNX Runtime.

Results are checked against eager's. It exits with 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import cache, timing
from ..arguments import at_least, some_of
from ..case import Case, Settings
from ..memory import KEEP_FREED_MEMORY, RETURN_FREED_MEMORY
from ..report import environment, format_table, significant
from ..runners import OURS, RUNNERS
from ..worker import Worker
from . import parts
from .graphs import GRAPHS

MORE_OPS, MOST_GROWTH = 10, 12
MOST_COPIES = 2
LOADS = 5
GROWTH_COLUMNS = {
    "seconds": ("all, s", 1),
    "added_bytes": ("all, MiB", 2**20),
    "compiler_seconds": ("compiler, s", 1),
    "compiler_bytes": ("compiler, MiB", 2**20),
}


def _ops(options: argparse.Namespace, scratch: Path) -> tuple[str, bool]:
    rows, ratios = [["graph", *(title for title, _ in GROWTH_COLUMNS.values())]], []
    for name in options.graphs:
        print(f"ops: {name}", file=sys.stderr, flush=True)
        with Worker({}) as worker:
            small, large = (
                worker.run(parts.compile_graph, name, ops, options.dynamic, options.target, repeats)
                for ops, repeats in [(options.ops, 3), (options.ops * MORE_OPS, 1)]
            )
        rows.append([name])
        for field, (_, unit) in GROWTH_COLUMNS.items():
            few, many = getattr(small, field) / unit, getattr(large, field) / unit
            ratios.append(many / few)
            rows[-1].append(f"{significant(few)} to {significant(many)}, {ratios[-1]:.1f}x")
    sizes = "dynamic" if options.dynamic else "static"
    heading = f"From {options.ops:,} to {options.ops * MORE_OPS:,} ops, {sizes} sizes, for {options.target}"
    return format_table(heading, rows), max(ratios) <= MOST_GROWTH


def _weights(options: argparse.Namespace, scratch: Path) -> tuple[str, bool]:
    count = -(-options.megabytes * 10**6 // parts.LAYER_BYTES)
    size, artifact = count * parts.LAYER_BYTES, scratch / "large.aot"
    with Worker(RETURN_FREED_MEMORY) as worker:
        compiling, x, expected = worker.run(parts.compile_layers, count, options.target, artifact)
    peaks = {
        "aten_aot.compile, above the model": compiling.added_bytes,
        "aten-aot-compile alone": compiling.compiler_bytes,
    }
    if options.target.startswith("cpu"):
        with Worker(RETURN_FREED_MEMORY) as worker:
            peaks["aten_aot.load and a call"] = worker.run(
                parts.load_layers, artifact, x, expected
            ).added_bytes
    rows = [[step, significant(peak / 1e9), f"{peak / size:.2f}x"] for step, peak in peaks.items()]
    heading = f"Peak memory with {significant(size / 1e9)} GB of weights"
    table = format_table(heading, [["step", "GB", "of the weights"], *rows])
    return table, max(peaks.values()) <= MOST_COPIES * size


def _load(options: argparse.Namespace, scratch: Path) -> tuple[str, bool]:
    case = Case("resnet18", Settings(len(os.sched_getaffinity(0))))
    names = ("aotinductor", "onnxruntime", OURS)
    with Worker({}) as worker:
        folders = {name: worker.run(parts.prepare, name, case, options.cache, scratch) for name in names}
    seconds = {}
    for name in names:
        with Worker({}) as worker:
            first, later = worker.run(parts.time_loads, name, case, folders[name], LOADS)
        with Worker(KEEP_FREED_MEMORY) as worker:
            seconds[name] = first, later, worker.run(parts.time_loads, name, case, folders[name], LOADS)[1]
    rows = [[RUNNERS[name].title, *(significant(each * 1e3) for each in seconds[name])] for name in names]
    columns = ["runner", "first load", "later loads", "later, with freed memory kept"]
    table = format_table("Time to load ResNet-18, in ms", [columns, *rows])
    ours = seconds.pop(OURS)
    return table, all(a < b for peer in seconds.values() for a, b in zip(ours, peer, strict=True))


PARTS: dict[str, Callable[[argparse.Namespace, Path], tuple[str, bool]]] = {
    "ops": _ops,
    "weights": _weights,
    "load": _load,
}


def main() -> int:
    options = _parse_arguments()
    timing.use_default_threading()
    print(", ".join(f"{key}: {value}" for key, value in environment().items() if value))
    missed = []
    for name in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            table, is_met = PARTS[name](options, Path(scratch))
        print(f"\n{table}", flush=True)
        if not is_met:
            missed.append(name)
    print(f"\nMissed: {', '.join(missed)}." if missed else "\nEvery target was met.")
    return int(bool(missed))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/benchmark scale", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--parts", type=some_of(PARTS), default=",".join(PARTS), help="default: %(default)s")
    add("--graphs", type=some_of(GRAPHS), default=",".join(GRAPHS), help="for ops (default: %(default)s)")
    add("--ops", type=at_least(8), default=2000, help="of the smaller graphs (default: %(default)s)")
    add("--dynamic", action="store_true", help="compile the graphs for any batch")
    add("--megabytes", type=at_least(1), default=4000, help="of weights (default: %(default)s)")
    add("--target", default="cpu", help="for ops and weights; code for CUDA is not run (default: cpu)")
    add("--cache", type=Path, default=cache.DEFAULT_FOLDER, metavar="DIR", help="for the peers' files")
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
