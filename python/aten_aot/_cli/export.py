"""Write a saved program in the aten dialect, with its weights in a safetensors file beside it."""

import argparse
from pathlib import Path

import aten_aot
from aten_aot import _files
from aten_aot._cli import arguments
from aten_aot._pt2 import load_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a .pt2 file, from torch.export.save")
    parser.add_argument(
        "-o", dest="output", type=Path, metavar="FILE", help="default: the model's name, as .mlir"
    )


def run(options: argparse.Namespace) -> None:
    program = load_program(options.model)
    output = options.output or options.model.with_suffix(".mlir")
    arguments.check_output(output, options.model)
    if options.output is None and _files.is_foreign_module(output):
        raise FileExistsError(f"the module would replace {output}, which no export wrote. Name it with -o")
    aten_aot.export(program, path=output)
