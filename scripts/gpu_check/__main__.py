"""Check CUDA artifacts on a host that has a GPU and PyTorch, but no MLIR and no network."""

import argparse
import re
import sys
from pathlib import Path

from gpu_check import ROOT


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    pack = commands.add_parser("pack", help="where aten-aot is built: make a bundle of sources and cases")
    pack.add_argument("-o", dest="folder", type=Path, default=ROOT / "build" / "gpu-check")
    pack.add_argument("--target", default="cuda:sm_90", help="by default, %(default)s")
    run = commands.add_parser("run", help="from a bundle: build the runtime, compare with eager, and race")
    run.add_argument("--simulate", action="store_true", help="rehearse in the simulator, without timings")
    run.add_argument("--seconds", type=float, default=450, help="stop by then; by default, %(default)s")
    for command in (pack, run):
        command.add_argument("--only", default="", metavar="REGEX", help="the cases to take")
    options = parser.parse_args()

    try:
        only = re.compile(options.only)
        if options.command == "pack":
            from gpu_check.pack import make_bundle

            make_bundle(options.folder, options.target, only)
            return 0
        from gpu_check.run import run_bundle

        return run_bundle(only, options.simulate, options.seconds)
    except (OSError, RuntimeError, re.error) as error:
        print(f"gpu-check: error: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
