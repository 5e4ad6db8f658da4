"""Check and time CUDA code on a host that has a GPU and PyTorch, but no MLIR and no network."""

import argparse
import re
import signal
import sys
import time
from pathlib import Path

from benchmarks.arguments import at_least, some_of
from gpu_check import ROOT
from gpu_check.bench import PEERS


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d*(x[1-9]\d*){2}", text):
        raise argparse.ArgumentTypeError(f"expected rows, columns and terms, as in 128x768x64, got '{text}'")
    return tuple(map(int, text.split("x")))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    default = "; by default, %(default)s"

    add = commands.add_parser("pack", help="make a bundle of the compiler and the runtime").add_argument
    add("-o", dest="folder", type=Path, default=ROOT / "build" / "gpu-check", help=f"the bundle{default}")
    commands.add_parser("list", help="name the cases, in the order in which they start")

    run = commands.add_parser("run", help="compare each case with eager, and then time it")
    add = run.add_argument
    add("--only", default="", metavar="REGEX", help="the cases to take")
    add("--peers", type=some_of(PEERS), default=PEERS, help=f"some of {','.join(PEERS)}; by default, all")

    schedules = commands.add_parser("schedules", help="time one matmul under each of several schedules")
    schedules.set_defaults(peers=("library",))
    add = schedules.add_argument
    add("schedules", nargs="+", metavar="SCHEDULE", help="a #kernel.tiled<...>, or only its parameters")
    add("--shape", type=_shape, default="4096x4096x4096", help=f"rows, columns and terms{default}")
    add("--dtype", choices=("bf16", "f16", "f32"), default="bf16", help=f"of both factors{default}")

    for command in (run, schedules):
        add = command.add_argument
        add("-o", dest="folder", type=Path, default="build/gpu-check-results", help=f"for results{default}")
        add("--seconds", type=at_least(1), default=450, help=f"stop by then{default}")
        add("--jobs", type=at_least(1), help="cases at a time; by default, as cores and memory allow")
        add("--small", action="store_true", help="rehearse at small sizes, against eager on the CPU")
        add("--simulate", action="store_true", help="the same in the simulator, without timings")
    return parser.parse_args()


def main() -> int:
    start, options = time.monotonic(), _parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers end and results are written
    try:
        if options.command == "pack":
            from gpu_check.pack import make_bundle

            make_bundle(options.folder)
            return 0

        from gpu_check import cases, run, schedules

        if options.command == "list":
            print(*cases.CASES, sep="\n")
            return 0
        if options.command == "run":
            return run.run(cases.select(re.compile(options.only)), options, start)
        return run.run(schedules.make_cases(options.schedules, options.shape, options.dtype), options, start)
    except (OSError, RuntimeError, re.error) as error:
        print(f"gpu-check: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
