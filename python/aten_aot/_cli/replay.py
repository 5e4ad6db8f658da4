"""Compile each call of an operator trace or a model alone, and hold its results and speed against eager."""

import argparse
import sys
from pathlib import Path

from aten_aot._cli import arguments
from aten_aot._inspect.document import printable
from aten_aot._inspect.replay import TIME_LIMIT, replay_with_imports
from aten_aot._inspect.replay.result import ReplayedCall


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="an operator trace, or a .pt2 file from torch.export.save")
    parser.add_argument("--target", default="cpu", help="as for aten-aot-compile (default: cpu)")
    parser.add_argument("--compile-only", action="store_true", help="give statuses; allocate and run nothing")
    parser.add_argument(
        "--simulate", action="store_true", help="run a CUDA target in the simulator (default without a GPU)"
    )
    parser.add_argument(
        "--memory-limit", metavar="SIZE", help="run no call that needs more, as in 2G (default: what is free)"
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help="stop a call whose compile or run takes longer (default: %(default)g)",
    )
    arguments.add_output(parser)


def _show_progress(done: int, total: int, call: ReplayedCall) -> None:
    """A terminal keeps only the lines of calls that went wrong."""
    line = f"[{done}/{total}] {printable(call.operator)}: {call.status}, {call.accuracy}"
    if not sys.stderr.isatty():
        print(line, file=sys.stderr, flush=True)
        return
    stays = done == total or {call.status, call.accuracy} & {"failed", "mismatch"}
    print(f"\r\x1b[K{line}", end="\n" if stays else "", file=sys.stderr, flush=True)


def run(options: argparse.Namespace) -> None:
    arguments.check_output(options.output, options.source)
    result = replay_with_imports(
        options.source,
        options.target,
        options.compile_only,
        options.simulate,
        options.memory_limit,
        options.time_limit,
        _show_progress,
        options.imports,
    )
    arguments.write_output(options.output, result.render(arguments.chosen_format(options)))
    if not result.ok:
        raise RuntimeError("some calls failed, or differ from eager")
