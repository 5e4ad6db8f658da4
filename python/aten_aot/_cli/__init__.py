"""The aten-aot command. Each subcommand is a module with `add_arguments(parser)` and `run(options)`."""

import argparse
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Sequence

from aten_aot._cli import export, from_pretrained, generate, profile, replay, report, tune, verify
from aten_aot._inspect.document import printable

_COMMANDS = {
    "from-pretrained": from_pretrained,
    "generate": generate,
    "export": export,
    "report": report,
    "verify": verify,
    "profile": profile,
    "replay": replay,
    "tune": tune,
}


def _parser() -> argparse.ArgumentParser:
    version = f"aten-aot {importlib.metadata.version('aten-aot')}"
    parser = argparse.ArgumentParser(
        prog="aten-aot", description="Export, compile and inspect PyTorch models."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = [parser]
    for name, module in _COMMANDS.items():
        parsers.append(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
        module.add_arguments(parsers[-1])
    for each in parsers:
        each.add_argument("--version", action="version", version=version)
        each.add_argument(
            "--import",
            dest="early_imports" if each is parser else "imports",
            action="append",
            default=[],
            metavar="MODULE",
            help="import a module first, for its custom operators or output classes",
        )
    return parser


def _import(name: str) -> None:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # a console script does not look there by itself
    try:
        importlib.import_module(name)
    except Exception as error:
        raise RuntimeError(f"cannot import '{name}': {error}") from error


def _message(error: Exception) -> str:
    """It may quote names from a model, which must not steer the terminal."""
    text = str(error)
    if isinstance(error, OSError) and error.filename and not error.filename2:
        text = f"{error.strerror}: '{error.filename}'"
    return "\n".join(map(printable, text.expandtabs().split("\n")))


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    options.imports = options.early_imports + options.imports  # those before the subcommand, and after it
    try:
        for name in options.imports:
            _import(name)
        _COMMANDS[options.command].run(options)
        return 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it at exit
        return 1
    except (OSError, RuntimeError, TypeError, ValueError, IndexError, ImportError) as error:
        print(f"aten-aot: error: {_message(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
