"""Check that the compiled model gives eager's results, and trace a fault to its kernel."""

import argparse
from pathlib import Path

from aten_aot import _arguments
from aten_aot._cli import arguments
from aten_aot._pt2 import load_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 if the results are right, and 1 if not."
    parser.add_argument("model", type=Path, help="a .pt2 file, from torch.export.save")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--target", help="compile for this target; default: the example's device")
    source.add_argument("--artifact", type=Path, metavar="FILE", help="check this .aot file instead")
    parser.add_argument(
        "--inputs", type=Path, metavar="FILE", help="safetensors; default: the model's examples"
    )
    parser.add_argument(
        "--entry", metavar="NAME", help="the artifact's entry point that the model stands for"
    )
    parser.add_argument(
        "--force-fallback",
        action="append",
        default=[],
        metavar="OP,...",
        help="leave these operators to eager",
    )
    parser.add_argument(
        "--no-inexact-rewrites", action="store_true", help="compile without rewrites that change rounding"
    )
    parser.add_argument(
        "--libraries",
        choices=_arguments.LIBRARIES,
        default="auto",
        help="which matmuls, convolutions and attentions a GPU's libraries compute",
    )
    parser.add_argument(
        "--reproducer",
        type=Path,
        metavar="DIR",
        help="where a fault's reproducer goes; default: a new temporary folder",
    )
    arguments.add_output(parser)


def run(options: argparse.Namespace) -> None:
    from aten_aot._inspect.verify.check import Request, check
    from aten_aot._inspect.verify.diagnosis import REPRODUCER

    read = options.model, options.artifact, options.inputs
    arguments.check_output(options.output, *read)
    if options.reproducer is not None and options.reproducer.is_dir():
        arguments.check_output(options.reproducer / REPRODUCER, *read)
    request = Request(
        artifact=options.artifact,
        target=options.target,
        entry_point=options.entry,
        force_fallback=_arguments.fallback_names(
            name for names in options.force_fallback for name in names.split(",") if name
        ),
        inexact_rewrites=not options.no_inexact_rewrites,
        libraries=options.libraries,
        reproducer=options.reproducer,
        inputs_file=options.inputs,
        imports=options.imports,
    )
    found = check(load_program(options.model), request)
    arguments.write_output(options.output, found.render(arguments.chosen_format(options)))
    if not found.ok:
        raise RuntimeError("the compiled model differs from eager")
