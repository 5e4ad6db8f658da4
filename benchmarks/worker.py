"""Runs functions in another process, so that a crash costs one workload."""

import logging
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar
from unittest.mock import patch

T = TypeVar("T")


class Worker:
    """A process with extra environment variables, which starts when it is needed, and again after a crash."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._pool = _new_pool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def run(self, function: Callable[..., T], *args: Any) -> T:
        try:
            with patch.dict(os.environ, self._environment):
                return self._pool.submit(function, *args).result()
        except BrokenProcessPool:
            self._pool = _new_pool()
            raise ChildProcessError("the process that ran this workload crashed") from None


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), keep_output_clean)


def keep_output_clean() -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
