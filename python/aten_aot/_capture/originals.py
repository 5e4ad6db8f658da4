"""Leaves a model as it was. A trace puts fake tensors in attributes, writes tensors and sets globals."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from aten_aot._capture.snapshot import Path, Snapshot
from aten_aot._importer.weights import bytes_of
from aten_aot._torch.tensors import write_count


class Originals:
    """It spans all exports of a model, so that each plain tensor is copied and compared once."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.arrays: dict[Path, Any] = {}  # as the last export found them
        self._contents: dict[torch.Tensor, torch.Tensor] = {}

    def __enter__(self) -> "Originals":
        return self

    def __exit__(self, *error: Any) -> None:
        for tensor in self._contents:  # not every write is counted
            self._restore(tensor)

    @contextlib.contextmanager
    def restored(self) -> Iterator[Snapshot]:
        """Undo what happens in the block. It is given the state before."""
        before, default_dtype = Snapshot(self.model), torch.get_default_dtype()
        self.arrays = before.arrays
        counts = {tensor: write_count(tensor) for tensor in before.loose_tensors()}
        self._contents |= {tensor: tensor.clone() for tensor in counts.keys() - self._contents.keys()}
        try:
            yield before
        finally:
            before.restore()
            torch.set_default_dtype(default_dtype)
            for tensor, count in counts.items():
                if write_count(tensor) != count or tensor.is_inference():
                    self._restore(tensor)

    def _restore(self, tensor: torch.Tensor) -> None:
        content = self._contents[tensor]
        if tensor.shape == content.shape and not torch.equal(bytes_of(tensor), bytes_of(content)):
            tensor.copy_(content)
