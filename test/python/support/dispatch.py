"""Finds fallbacks as the benchmark does."""

from benchmarks.dispatch import fallbacks

__all__ = ["fallbacks"]
