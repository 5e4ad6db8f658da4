"""Runs cases in several processes, so that they compile side by side and a crash costs only one.

A case that times something asks to be alone. The other processes, with the compilers that they have started,
are then stopped until it has done.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from typing import IO, Any

from gpu_check.bench import Case, Record, Setup

# The pool is what fills the cores.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "PYTHONFAULTHANDLER": "1"}


class _Worker:
    def __init__(self, log: IO[str]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "gpu_check.worker", str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | _ENVIRONMENT,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
        theirs.close()

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # it has died, which the next read shows
            self.connection.send(message)

    def send_signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def end(self) -> str:
        """Return how it ended."""
        self.send_signal(signal.SIGKILL)
        self.connection.close()
        status = self._process.wait()
        return signal.Signals(-status).name if status < 0 else f"status {status}"


class Pool:
    def __init__(
        self, setup: Setup, jobs: int, log: IO[str], on_record: Callable[[Record], None], seconds_alone: float
    ) -> None:
        self._setup, self._jobs, self._log, self._on_record = setup, jobs, log, on_record
        self._seconds_alone = seconds_alone
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, Record] = {}  # in the order in which their cases began
        self._alone: _Worker | None = None
        self._alone_until = 0.0

    def run(self, cases: Mapping[str, Case], deadline: float) -> None:
        waiting = deque(cases.items())
        try:
            while (waiting or self._busy) and time.monotonic() < deadline:
                while waiting and len(self._busy) < self._jobs and not self._alone:
                    self._begin(*waiting.popleft())
                self._listen(deadline)
        finally:
            workers = [*self._busy, *self._idle]
            for worker in workers:  # each takes a while to give up its GPU
                worker.send_signal(signal.SIGKILL)
            for worker in workers:
                worker.end()

    def _begin(self, name: str, case: Case) -> None:
        worker = self._idle.pop() if self._idle else _Worker(self._log)
        self._busy[worker] = record = Record(name, "unfinished")
        self._on_record(record)
        worker.send((self._setup, record, case))

    def _listen(self, deadline: float) -> None:
        heard = [self._alone] if self._alone else list(self._busy)
        until = min(deadline, self._alone_until) if self._alone else deadline
        ready = wait([worker.connection for worker in heard], max(until - time.monotonic(), 0))
        if worker := next((worker for worker in heard if worker.connection in ready), None):
            self._receive(worker)
        elif self._alone and until < deadline:
            self._alone.end()
            self._lose(self._alone, f"it hung: the GPU had not finished after {self._seconds_alone:g} s")

    def _receive(self, worker: _Worker) -> None:
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            self._lose(worker, f"its process ended with {worker.end()}")
            return
        if message == "alone":
            self._alone, self._alone_until = worker, time.monotonic() + self._seconds_alone
            self._signal_others(signal.SIGSTOP)
            worker.send("go")
        elif message == "together":
            self._resume_others()
        else:
            self._busy[worker] = message
            self._on_record(message)
            if message.status != "unfinished":
                self._finish(worker)

    def _finish(self, worker: _Worker) -> None:
        record = self._busy.pop(worker)
        if record.status == "failed" or record.problems or record.ends_process:
            worker.end()  # its CUDA context may be lost
        else:
            self._idle.append(worker)

    def _lose(self, worker: _Worker, error: str) -> None:
        record = self._busy.pop(worker)
        record.status, record.error = "failed", error
        self._on_record(record)
        if worker is self._alone:
            self._resume_others()

    def _signal_others(self, number: int) -> None:
        for worker in self._busy:
            if worker is not self._alone:
                worker.send_signal(number)

    def _resume_others(self) -> None:
        self._signal_others(signal.SIGCONT)
        self._alone = None
