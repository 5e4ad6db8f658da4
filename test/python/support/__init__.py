"""Helpers that hold a compiled model against eager PyTorch."""

from benchmarks.workloads import Function

from .check import check, fresh_statistics, runnable
from .compare import assert_matches

__all__ = ["Function", "assert_matches", "check", "fresh_statistics", "runnable"]
