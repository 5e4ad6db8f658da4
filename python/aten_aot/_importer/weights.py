"""The parameters, buffers and constants of all entry points, each stored once."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import torch
from torch._subclasses.fake_tensor import FakeTensor

from aten_aot._errors import CompileError
from aten_aot._importer import syntax
from aten_aot._importer.meta import extent, meta_of

# A literal with at most this many elements is written into the module itself.
_INLINE_LIMIT = 16
_INLINE_DTYPES = (torch.bool, torch.int32, torch.int64, torch.float32, torch.float64)


@dataclass(eq=False)
class Global:
    symbol: str
    tensor: torch.Tensor
    is_literal: bool  # written in the model's code, so that it has no name in a state dict
    names: list[str] = field(default_factory=list)
    mutable: bool = False

    @property
    def is_inline(self) -> bool:
        small = 0 < self.tensor.numel() <= _INLINE_LIMIT and self.tensor.dtype in _INLINE_DTYPES
        return self.is_literal and not self.mutable and small and bool(self.tensor.isfinite().all())

    def declaration(self) -> str:
        start = f"aten.global {'mutable ' if self.mutable else ''}{syntax.symbol(self.symbol)}"
        type = syntax.type_of(meta_of(self.tensor))
        if self.is_inline:
            return f"{start} = dense<{syntax.literal(self.tensor.tolist())}> : {type}"
        return f"{start} names {syntax.literal(self.names)} : {type}"


def _identity(tensor: torch.Tensor) -> Hashable:
    return tensor.data_ptr() or id(tensor), meta_of(tensor)


def _same_content(left: torch.Tensor, right: torch.Tensor) -> bool:
    if meta_of(left) != meta_of(right):
        return False
    return torch.equal(*(tensor.contiguous().view(-1).view(torch.uint8) for tensor in (left, right)))


def _byte_range(tensor: torch.Tensor) -> range:
    return range(tensor.data_ptr(), tensor.data_ptr() + extent(meta_of(tensor), {}) * tensor.element_size())


def _check_storable(name: str, tensor: object) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise CompileError(f"'{name}' is a {type(tensor).__name__}, and only tensors can be stored")
    if isinstance(tensor, FakeTensor) or tensor.is_meta:
        raise CompileError(f"'{name}' has no data. Load the model's weights before compiling it")
    is_wrapper = hasattr(tensor, "__tensor_flatten__")
    if is_wrapper or syntax.type_of(meta_of(tensor)) == syntax.OPAQUE:
        kind = f"{type(tensor).__name__} of {tensor.dtype} with layout {tensor.layout}"
        raise CompileError(f"'{name}' is a {kind}, and only plain strided tensors can be stored")


class Weights:
    def __init__(self) -> None:
        self.globals: list[Global] = []
        self._by_identity: dict[Hashable, Global] = {}
        self._by_name: dict[str, Global] = {}

    def add(self, entry: str, name: str, tensor: torch.Tensor, is_literal: bool) -> Global:
        """Return the global that holds a tensor.

        Tensors are the same if they are the same memory. Entry points that were saved and loaded apart have
        lost that, so a name with equal content counts too.
        """
        _check_storable(name, tensor)
        found = self._by_identity.get(_identity(tensor))
        namesake = self._by_name.get(name)
        if found is None and namesake is not None and _same_content(namesake.tensor, tensor):
            found = namesake
        if found is None:
            found = Global(f"w{len(self.globals)}", tensor, is_literal)
            self.globals.append(found)
        self._by_identity[_identity(tensor)] = found
        found.is_literal &= is_literal

        while self._by_name.setdefault(name, found) is not found:
            name = f"{entry}.{name}"
        if name not in found.names:
            found.names.append(name)
        return found

    def check_writes(self) -> None:
        """Globals are stored apart, so a write to one would not reach another that overlaps it."""
        for written in (item for item in self.globals if item.mutable):
            mine = _byte_range(written.tensor)
            for other in self.globals:
                theirs = _byte_range(other.tensor)
                if other is not written and max(mine.start, theirs.start) < min(mine.stop, theirs.stop):
                    names = f"'{written.names[0]}', which overlaps '{other.names[0]}'"
                    raise CompileError(
                        f"the model writes {names} in memory. Make one a view inside forward()"
                    )

    def stored(self) -> dict[str, torch.Tensor]:
        """Return what the safetensors file holds."""
        return {item.names[0]: item.tensor for item in self.globals if not item.is_inline}
