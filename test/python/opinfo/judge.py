"""Decides whether one call of a sample did what eager did."""

import contextlib
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from support.compare import assert_matches, nearer, sharing

# Their results hold whatever the memory held.
UNINITIALISED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}


class Call(NamedTuple):
    results: list
    inputs: list  # as the call left them


def difference(sample, got, want):
    """Say how `got` differs from eager's call `want`, or return None."""
    if len(got.results) != len(want.results):
        return f"{len(got.results)} results instead of {len(want.results)}"
    if (ours := _sharing(got)) != (theirs := _sharing(want)):
        return f"inputs and results share storage as {ours} instead of {theirs}"
    for kind, values, expected in zip(("result", "input"), got, want, strict=True):
        for index, pair in enumerate(zip(values, expected, strict=True)):
            if kind == "result" and sample.key.operator in UNINITIALISED:
                pair = [_zeros_like(value) for value in pair]
            problem = _mismatch(*pair)
            if problem and not (
                _matches_wide(sample, kind, index, *pair) or _matches_as_contraction(sample, *pair)
            ):
                return f"{kind} {index}: {problem}"
    return None


def _is_strided(value):
    return isinstance(value, Tensor) and value.layout == torch.strided


def _sharing(call):
    return sharing(filter(_is_strided, call.inputs + call.results))


def _zeros_like(tensor):
    zeros = torch.zeros(tensor.untyped_storage().nbytes() // tensor.itemsize, dtype=tensor.dtype)
    return zeros.as_strided(tensor.shape, tensor.stride())


def _mismatch(got, want, **tolerance):
    try:
        if isinstance(got, Tensor) != isinstance(want, Tensor):
            return f"a {type(got).__name__} instead of a {type(want).__name__}"
        if isinstance(want, Tensor) and (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
        if isinstance(want, Tensor) and not _is_strided(want):
            torch.testing.assert_close(got, want, equal_nan=True)
        else:
            assert_matches(got, want, **tolerance)
    except AssertionError as error:
        return " ".join(str(error).split())
    return None


def _matches_wide(sample, kind, index, got, want):
    """Where eager is itself inaccurate, its f64 answer counts too."""
    if not (_is_strided(got) and _is_strided(want) and want.is_floating_point() and got.dtype == want.dtype):
        return False
    inputs = [_widen(tensor) for tensor in sample.inputs()]
    try:
        with _f64_by_default():
            results = sample(inputs, _widen)
    except Exception:  # eager has no f64 answer
        return False
    wide = (results if kind == "result" else inputs)[index]
    return wide.shape == want.shape and not _mismatch(got, nearer(got, want, wide))


def _matches_as_contraction(sample, got, want):
    """Sums of products cancel, so eager misses its own f64 answer by more than an element's tolerance."""
    if not (_is_strided(got) and _is_strided(want)) or _mismatch(got, want, normwise=True):
        return False
    with FlopCounterMode(display=False) as products:
        sample(sample.inputs())
    return products.get_total_flops() > 0


def _widen(value):
    if isinstance(value, torch.dtype):
        return torch.float64 if value.is_floating_point else value
    return value.double() if isinstance(value, Tensor) and value.is_floating_point() else value


@contextlib.contextmanager
def _f64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)
