"""Replays calls in a process of its own, which is started again when one of them ends it or hangs."""

import contextlib
import dataclasses
import faulthandler
import importlib
import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from aten_aot._inspect.replay.calls import Call
from aten_aot._inspect.replay.result import Outcome
from aten_aot._inspect.replay.stages import Settings, replay_call


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(self, calls: Sequence[Call], settings: Settings, imports: Sequence[str]) -> None:
        # A fork starts at once and knows the caller's custom operators, but cannot use CUDA.
        self._context: Any = multiprocessing.get_context("fork" if settings.device == "cpu" else "spawn")
        self._settings = settings
        self._arguments = calls, settings, imports
        self._running: tuple[BaseProcess, Connection] | None = None

    def __exit__(self, *details: object) -> None:
        self._stop()

    def replay(self, index: int) -> Outcome:
        """Before each stage the process says what holds if it dies there, and at last sends the outcome."""
        process, connection = self._running or self._start()
        outcome, is_final = Outcome("failed", "the replay's process"), False
        limit = self._settings.time_limit
        try:
            connection.send(index)
            while not is_final and connection.poll(limit):
                outcome, is_final = connection.recv()
            if not is_final:
                outcome = _completed(outcome, f"was stopped at the time limit of {limit:g} s")
                if self._settings.mode == "simulated":  # where slowness is no sign of a fault
                    outcome = dataclasses.replace(outcome, accuracy="not run")
        except (EOFError, OSError):
            process.join()
            code = process.exitcode or 0
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            outcome = _completed(outcome, f"crashed ({cause})")
        # A faulty kernel may have written anywhere, and an error on a GPU spoils all later calls.
        on_gpu = self._settings.device != "cpu"
        if not is_final or outcome.accuracy in ("failed", "mismatch") or (on_gpu and outcome.note):
            self._stop()
        return outcome

    def _start(self) -> tuple[BaseProcess, Connection]:
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=_main, args=(theirs, ours, *self._arguments), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of forks and threads
            process.start()
        theirs.close()
        self._running = process, ours
        return self._running

    def _stop(self) -> None:
        if self._running:
            process, connection = self._running
            self._running = None
            connection.close()
            if process.pid and process.is_alive():
                with contextlib.suppress(ProcessLookupError):  # it has no group yet
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
            process.join()


def _completed(announced: Outcome, ending: str) -> Outcome:
    if announced.note:
        return dataclasses.replace(announced, note=f"{announced.note} {ending}")
    return dataclasses.replace(announced, reason=f"{announced.reason} {ending}")


def _main(
    connection: Connection,
    parent: Connection,
    calls: Sequence[Call],
    settings: Settings,
    imports: Sequence[str],
) -> None:
    parent.close()
    os.setpgid(0, 0)  # so that a compiler that hangs is stopped with this process
    threading.Thread(target=_end_with_parent, daemon=True).start()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a group in the background may still write to a terminal
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.disable()
    os.dup2(2, 1)  # standard output is the report's
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)  # fake tensors log each error that they raise
    for name in imports:
        importlib.import_module(name)

    def serve() -> None:
        for index in _requests(connection):
            outcome = replay_call(calls[index], settings, lambda so_far: connection.send((so_far, False)))
            connection.send((outcome, True))

    # OpenMP's threads do not survive a fork, and the thread that had them would wait for them for ever.
    thread = threading.Thread(target=serve)
    thread.start()
    thread.join()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(os.getpid(), signal.SIGKILL)


def _requests(connection: Connection) -> Iterator[int]:
    with contextlib.suppress(EOFError):
        while True:
            yield connection.recv()
