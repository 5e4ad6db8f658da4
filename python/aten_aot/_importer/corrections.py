"""Corrects the results of fake tensors, where their strides or dtypes are not eager's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch._prims_common import suggest_memory_format

from aten_aot._importer.meta import meta_of
from aten_aot._importer.schemas import Arguments

aten = torch.ops.aten


def _reshape(arguments: Arguments, view: Tensor) -> Tensor:
    """Strides of dimensions of size 1 address nothing, but later operators choose memory formats by them."""
    source = arguments["self"]
    strides = list(view.stride())
    natural = source.stride(-1) if source.dim() else 1
    for dim, size in reversed(list(enumerate(view.shape))):
        if isinstance(size, int) and size == 1:
            strides[dim] = natural
        natural = strides[dim] * size
    sizes = meta_of(view).sizes
    return (
        view.as_strided(view.shape, strides, view.storage_offset()) if 1 in sizes and 0 not in sizes else view
    )


def _keeps_memory_format_on_cpu(arguments: Arguments, results: Any) -> Any:
    """The first result is channels-last if the first argument is."""
    source = next(iter(arguments.values()))
    if isinstance(results, tuple):
        return _keeps_memory_format_on_cpu(arguments, results[0]), *results[1:]
    return results.contiguous(memory_format=suggest_memory_format(source)) if source.is_cpu else results


def _running_statistics(arguments: Arguments, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The new statistics keep the dtype of the old ones."""
    *own, mean, variance = results
    return *own, mean.to(arguments["running_mean"].dtype), variance.to(arguments["running_var"].dtype)


_CORRECTIONS: dict[OpOverload, Callable[[Arguments, Any], Any]] = {
    aten.view.default: _reshape,
    aten._unsafe_view.default: _reshape,
    aten.group_norm.default: _keeps_memory_format_on_cpu,
    aten.native_group_norm.default: _keeps_memory_format_on_cpu,
    aten._native_batch_norm_legit_functional.default: _running_statistics,
}


def as_in_eager(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    return _CORRECTIONS[op](arguments, results) if op in _CORRECTIONS else results
