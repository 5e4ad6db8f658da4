"""Options that several subcommands share."""

import argparse
import sys
from pathlib import Path

from aten_aot import _artifact
from aten_aot._inspect.document import FORMATS

_SUFFIXES = {".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="default: what the suffix of -o suggests, or text")
    parser.add_argument("-o", dest="output", type=Path, metavar="FILE", help="default: standard output")


def chosen_format(options: argparse.Namespace) -> str:
    return options.format or _SUFFIXES.get(options.output.suffix.lower() if options.output else "", "text")


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Call this before any long work."""
    if output is None:
        return
    if not output.parent.is_dir():
        raise FileNotFoundError(f"cannot write {output}: there is no folder {output.parent}")
    if output.is_dir():
        raise IsADirectoryError(f"cannot write {output}: it is a folder")
    for path in inputs:
        if path is not None and path.exists() and output.exists() and output.samefile(path):
            raise ValueError(f"the output would replace the input {path}")


def write_output(output: Path | None, text: str) -> None:
    if output is None:
        sys.stdout.write(text)
        return
    with _artifact.AtomicFile(output) as file:
        file.write(text.encode())
