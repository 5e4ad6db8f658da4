"""Tell what became of each operator in an artifact, without running it."""

import argparse
from pathlib import Path

from aten_aot._cli import arguments
from aten_aot._inspect.report.result import read_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an .aot file")
    parser.add_argument("--entry", metavar="NAME", help="default: all entry points")
    arguments.add_output(parser)


def run(options: argparse.Namespace) -> None:
    from aten_aot import _native

    arguments.check_output(options.output, options.model)
    report = read_report(_native.Model.load(options.model, defer=True), options.entry)
    arguments.write_output(options.output, report.render(arguments.chosen_format(options)))
