"""A model may keep a view of a weight outside its parameters and buffers. It has to follow a swap."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from aten_aot._capture.snapshot import Path, Snapshot
from aten_aot._importer.overlaps import addresses_of
from aten_aot._importer.weights import has_data
from aten_aot._torch.modes import without_modes

_IN_PLACE = re.compile(r".*[^_]_|__setitem__|__i(add|sub|mul|\w+div|mod|pow|and|x?or|[lr]shift)__")


class _Unreadable:
    """Stands for an array in a trace that tells whether the model reads its elements."""

    def __init__(self, array: Any) -> None:
        self.shape, self.ndim, self.size, self.dtype = array.shape, array.ndim, array.size, array.dtype

    def __len__(self) -> int:
        return int(self.shape[0])


class WeightViews:
    def __init__(self, model: nn.Module) -> None:
        weights = itertools.chain(model.named_parameters(), model.named_buffers())
        spans = [(addresses_of(tensor), name) for name, tensor in weights if has_data(tensor)]
        spans.sort(key=lambda pair: pair[0].start)
        self._starts = [span.start for span, _ in spans]
        # Of the weights up to each, the one that reaches furthest.
        self._ends = [*itertools.accumulate(((span.stop, name) for span, name in spans), max)]

    def _weight_in(self, start: int, stop: int) -> str | None:
        count = bisect.bisect_left(self._starts, stop)
        return self._ends[count - 1][1] if count and self._ends[count - 1][0] > start else None

    def traced(self, function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return arguments in which such a view is an operator's result. Export would bake in its .item()."""
        name = getattr(function, "__name__", "")
        if name in ("__get__", "__set__", "__hash__"):
            return args
        written = 1 if _IN_PLACE.fullmatch(name) else 0  # the tensor that is written stays as it is
        rest = args[written:]
        if not any(map(self._is_view, rest)):
            return args
        return *args[:written], *(torch.ops.aten.alias(x) if self._is_view(x) else x for x in rest)

    def _is_view(self, value: Any) -> bool:
        if type(value) not in (Tensor, nn.Parameter):
            return False
        with without_modes():
            span = addresses_of(value) if has_data(value) else None
        return span is not None and self._weight_in(span.start, span.stop) is not None

    def among(self, arrays: Mapping[Path, Any]) -> Iterator[tuple[Path, str]]:
        """Yield each NumPy array that shares memory with a weight, and that weight's name."""
        for path, array in arrays.items():
            steps = [stride * (size - 1) for stride, size in zip(array.strides, array.shape, strict=True)]
            start = array.ctypes.data + sum(min(step, 0) for step in steps)
            if array.size and (name := self._weight_in(start, start + sum(map(abs, steps)) + array.itemsize)):
                yield path, name


def hide_array(state: Snapshot, path: Path) -> None:
    state.replace(path, _Unreadable(state.arrays[path]))
