"""Runs the aten-aot of another checkout. It needs a process of its own, since both have one name."""

import multiprocessing
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from .worker import keep_output_clean

T = TypeVar("T")


def is_set_up(checkout: Path) -> bool:
    return (checkout / "python/aten_aot/_bin/aten-aot-compile").exists()


def import_from(checkout: Path) -> None:
    """Make this process use that checkout's package, which brings its native library and its compiler."""
    sys.path.insert(0, str(checkout / "python"))
    import aten_aot

    if not Path(aten_aot.__file__).is_relative_to(checkout / "python"):
        raise RuntimeError(f"aten_aot was imported from {aten_aot.__file__}, and not from {checkout}")


class Baseline:
    """A process that starts when it is needed, and again after a crash.

    Unlike a Worker's, it ends with its parent, which is a worker itself and may crash.
    """

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._connection: Connection | None = None

    def run(self, function: Callable[..., T], *args: Any) -> T:
        if self._connection is None:
            context = multiprocessing.get_context("spawn")
            self._connection, other_end = context.Pipe()
            context.Process(target=_serve, args=(other_end, self._checkout), daemon=True).start()
            other_end.close()
        try:
            self._connection.send((function, args))
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._connection = None
            raise ChildProcessError("the process that ran the baseline failed") from None


def _serve(connection: Connection, checkout: Path) -> None:
    keep_output_clean()
    import_from(checkout)
    while True:
        try:
            function, args = connection.recv()
        except EOFError:
            return
        connection.send(function(*args))
