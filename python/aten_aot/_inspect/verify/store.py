"""Keeps a model's intermediate values, which may not fit in memory all at once."""

import io
from collections.abc import Hashable

import torch
from torch import Tensor

from aten_aot._scratch import Scratch

_MEMORY_BYTES = 512 << 20


class Store:
    def __init__(self, scratch: Scratch) -> None:
        self._path = scratch.new_file()
        self._items: dict[Hashable, Tensor | range] = {}  # or the bytes of the file that hold it
        self._room = _MEMORY_BYTES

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
        torch.save(copy, saved := io.BytesIO())
        start = self._path.stat().st_size
        if isinstance(earlier, range) and len(earlier) >= saved.tell():
            start = earlier.start
        with self._path.open("r+b") as file:
            file.seek(start)
            self._items[key] = range(start, start + file.write(saved.getbuffer()))

    def get(self, key: Hashable) -> Tensor | None:
        item = self._items.get(key)
        if not isinstance(item, range):
            return item
        with self._path.open("rb") as file:
            file.seek(item.start)
            loaded: Tensor = torch.load(io.BytesIO(file.read(len(item))), weights_only=True)
        return loaded
