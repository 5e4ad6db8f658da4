"""Runs attempts in another process, which may crash or hang."""

import contextlib
import multiprocessing
import os
import signal

import torch

from .case import Outcome

PATIENCE = 300  # seconds


class Worker:
    def __init__(self, attempt):
        self._attempt = attempt
        self._process = self._pipe = None

    def __call__(self, programs):
        if self._process is None:
            context = multiprocessing.get_context("fork")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=self._serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send(programs)
        if not self._pipe.poll(PATIENCE):
            self.stop()
            return Outcome(f"no answer in {PATIENCE} s")
        try:
            return self._pipe.recv()
        except EOFError:
            return Outcome(f"the worker ended with status {self.stop()}")

    def stop(self):
        """End the worker and its compiler. Return its status."""
        process, self._process = self._process, None
        if process is None:
            return None
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
        return process.exitcode

    def _serve(self, pipe):
        os.setpgid(0, 0)
        torch.set_num_threads(1)  # makes the pool anew, which autograd's threads would race to do
        self._pipe.close()
        with contextlib.suppress(EOFError, BrokenPipeError):  # the parent has gone
            while True:
                pipe.send(self._attempt(pipe.recv()))
