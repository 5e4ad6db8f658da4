"""Fake tensors, which have all of a tensor but its data."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensor,
    FakeTensorMode,
    UnsupportedOperatorException,
    is_fake,
)

from aten_aot._torch.numbers import Method

__all__ = ["FakeTensorMode", "is_fake"]

# What a call raises if only a run tells what it returns.
NEEDS_DATA = (DataDependentOutputException, DynamicOutputShapeException, UnsupportedOperatorException)


def mode_of(tensor: Any) -> FakeTensorMode:
    """Within it, new tensors can meet this fake one."""
    mode: FakeTensorMode = tensor.fake_mode
    return mode


def known_content(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return a real tensor with the same elements. A fake one has that only if it is a small constant."""
    return tensor.constant if isinstance(tensor, FakeTensor) else tensor


@contextlib.contextmanager
def intercepted(on_hash: Callable[[Any], int], on_missing: Callable[[Any, str], Any]) -> Iterator[None]:
    """Stand in for fake tensors' __hash__ and __getattr__, with no Python frame below the caller's."""
    with (
        mock.patch.object(FakeTensor, "__hash__", Method(on_hash)),
        mock.patch.object(FakeTensor, "__getattr__", Method(on_missing), create=True),
    ):
        yield


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For a trace that may well fail, of operators whose warnings export has already shown."""
    logger = logging.getLogger(FakeTensor.__module__)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled
