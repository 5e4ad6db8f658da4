"""Compile a language or speech model of transformers into one file."""

import argparse
from pathlib import Path

import aten_aot
from aten_aot._cli import arguments
from aten_aot._transformers.pretrained import DTYPES, RECIPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="NAME_OR_FOLDER", help="a model on the Hugging Face Hub, or one that was saved")
    add("-o", dest="output", type=Path, metavar="FILE", required=True, help="the artifact")
    add("--quantize", choices=RECIPES)
    add("--dtype", choices=DTYPES, help="default: what transformers would load")
    add("--max-length", type=int, default=2048, metavar="N", help="of a conversation (default: %(default)s)")
    add("--batch", type=int, default=1, metavar="N", help="conversations or beams at once (default: 1)")
    add("--target", help="as for aten-aot-compile (default: cpu)")


def run(options: argparse.Namespace) -> None:
    folder = Path(options.model)
    own = [path for path in folder.iterdir() if path.suffix != ".aot"] if folder.is_dir() else []
    arguments.check_output(options.output, *own)
    settings = options.quantize, options.dtype, options.max_length, options.batch, options.target
    aten_aot.from_pretrained(options.model, *settings).save(options.output)
