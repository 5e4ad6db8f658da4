"""Time other schedules for a model's kernels on this machine, and write those that are faster."""

import argparse
import dataclasses
import importlib.metadata
import json
import math
import sys
import time
from collections import Counter
from pathlib import Path

import torch

from aten_aot import _api, _arguments, _progress
from aten_aot._cli import arguments
from aten_aot._pt2 import load_program
from aten_aot._scratch import Scratch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Give the file to aten-aot-compile --schedules, or to aten_aot.compile(schedules=...)."
    parser.add_argument("model", type=Path, help="a .pt2 file, from torch.export.save")
    parser.add_argument("-o", dest="output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument("--target", help="one that runs here; default: the example's device")
    parser.add_argument("--seconds", type=float, default=120, help="the time limit (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    from aten_aot._tuning.bench import Bench
    from aten_aot._tuning.search import Search

    if not 0 < options.seconds < math.inf:
        raise ValueError(f"--seconds must be a positive number, but is {options.seconds}")
    deadline = time.monotonic() + options.seconds
    arguments.check_output(options.output, options.model)
    if options.target is not None:
        _arguments.check_target(options.target)
        if "," in options.target:
            raise ValueError(f"only one target can be timed at a time, but --target is {options.target}")
    program = load_program(options.model)
    if program.example_inputs is None:
        raise ValueError(f"{options.model} has no example inputs to time it on. Save it with its examples")
    with _progress.bar(), Scratch() as scratch, torch.no_grad():
        exported = _api.export_module(program, target=options.target)
        result = Search(Bench(exported, program.example_inputs, scratch), deadline).run({})

    record = {
        "release": importlib.metadata.version("aten-aot"),
        "target": exported.target,
        "threads": torch.get_num_threads(),
        "seconds": result.seconds,
        "default_seconds": result.default_seconds,
        "schedules": list(map(dataclasses.asdict, result.schedules)),
    }
    arguments.write_output(options.output, json.dumps(record, indent=2) + "\n")
    lines = [
        f"Timed {result.tried} schedules, and kept {len(result.schedules)}. A call takes "
        f"{result.seconds * 1e3:.3g} ms, against {result.default_seconds * 1e3:.3g} ms by default."
    ]
    for reason, count in Counter(result.dropped).items():
        lines.append(f"Dropped {count} of the trials: {reason}")
    if not result.is_complete:
        lines.append("The search was cut short. A longer one may find more.")
    print(*lines, sep="\n", file=sys.stderr)
