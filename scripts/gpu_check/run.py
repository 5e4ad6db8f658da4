"""Runs a bundle's trials in a child process, so that a crash or a lost context costs one of them."""

import json
import multiprocessing
import re
import time
from itertools import chain, zip_longest
from multiprocessing.connection import Connection
from typing import Any

import torch

from benchmarks import workloads
from gpu_check import ROOT, trials
from gpu_check.build import build_runtime
from gpu_check.cases import RACED


def _serve(connection: Connection) -> None:
    while True:
        trial, *case = connection.recv()
        try:
            connection.send((True, getattr(trials, trial)(trials.Subject(*case))))
        except Exception as error:  # whatever went wrong is the trial's result
            connection.send((False, f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"))


class Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def ask(self, request: tuple[Any, ...], seconds: float) -> tuple[bool, str] | None:
        """Return whether the trial passed and its line, or None if the time ran out."""
        try:
            self._connection.send(request)
            return self._connection.recv() if self._connection.poll(seconds) else None
        except (EOFError, OSError):
            return False, "the process crashed"

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _plan(names: list[str]) -> list[tuple[str, str]]:
    """Answers come before speed. Races take turns, so that a late start still shows patterns and models."""
    patterns = [name for name in names if name in RACED and name not in workloads.MODELS]
    models = [name for name in names if name in workloads.MODELS]
    turns = zip_longest(patterns[::3], patterns[1::3], patterns[2::3], models)
    return [
        *(("compare", name) for name in names),
        *(("refuse_index", name) for name in names if name == "indexing"),
        *(("race", name) for name in chain.from_iterable(turns) if name),
    ]


def run_bundle(only: re.Pattern[str], simulate: bool, seconds: float) -> int:
    """Return 1 if a trial failed, or the time ran out before the races."""
    start = time.monotonic()
    path = ROOT / "cases" / "manifest.json"
    if not path.exists():
        raise RuntimeError("this is no bundle; make one with `gpu-check pack`, and run the gpu-check in it")
    manifest = json.loads(path.read_text())
    plan = _plan(list(filter(only.search, manifest["cases"])))
    if not plan:
        raise RuntimeError(f"no case matches '{only.pattern}'; there are {', '.join(manifest['cases'])}")
    if not simulate and not torch.cuda.is_available():
        raise RuntimeError("PyTorch sees no GPU; rehearse with --simulate")
    device = "the simulator" if simulate else torch.cuda.get_device_name(torch.cuda.device_count() - 1)
    print(f"{manifest['target']} on {device}, with PyTorch {torch.__version__}")
    build_runtime(manifest["version"])
    print(f"the runtime was ready after {time.monotonic() - start:.0f} s")

    passed = failed = 0
    worker = Worker()
    try:
        for trial, name in plan:
            left = seconds - (time.monotonic() - start)
            answer = worker.ask((trial, name, manifest["cases"][name], simulate), max(left, 0))
            if answer is None:
                break
            succeeded, line = answer
            print(f"{'ok  ' if succeeded else 'FAIL'} {name}: {line}")
            passed, failed = passed + succeeded, failed + (not succeeded)
            if not succeeded or trial == "refuse_index":
                worker.stop()
                worker = Worker()
    finally:
        worker.stop()

    undone = plan[passed + failed :]
    if undone:
        print(f"out of time for: {', '.join(f'{trial} {name}' for trial, name in undone)}")
    print(f"{passed} passed, {failed} failed, {len(undone)} not run, in {time.monotonic() - start:.0f} s")
    return int(failed > 0 or any(trial != "race" for trial, _ in undone))
