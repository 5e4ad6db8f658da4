"""Keeps a model's intermediate values, which may not fit in memory all at once."""

import tempfile
from collections.abc import Hashable
from pathlib import Path

import torch
from torch import Tensor

_MEMORY_BYTES = 512 << 20


class Store:
    def __init__(self, parent: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._items: dict[Hashable, Tensor | Path] = {}
        self._room = _MEMORY_BYTES
        self._file_count = 0

    def put(self, key: Hashable, tensor: Tensor) -> None:
        """Keep a copy, since later operators may write to the tensor."""
        copy = tensor.detach().to("cpu", copy=True)
        earlier = self._items.get(key)
        if isinstance(earlier, Tensor):
            self._room += earlier.nbytes
        if copy.nbytes <= self._room:
            self._room -= copy.nbytes
            self._items[key] = copy
            return
        self._file_count += 1
        path = earlier if isinstance(earlier, Path) else self._folder / str(self._file_count)
        torch.save(copy, path)
        self._items[key] = path

    def get(self, key: Hashable) -> Tensor | None:
        item = self._items.get(key)
        return torch.load(item, weights_only=True) if isinstance(item, Path) else item
