"""The parameters, buffers and constants of all entry points, each stored once."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import torch
from torch._subclasses.fake_tensor import FakeTensor

from aten_aot._errors import CompileError
from aten_aot._importer import syntax
from aten_aot._importer.meta import extent, is_dense, meta_of, share_memory

NamedTensor: TypeAlias = tuple[str, torch.Tensor]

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


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def _same_content(left: torch.Tensor, right: torch.Tensor) -> bool:
    return meta_of(left) == meta_of(right) and torch.equal(_bytes(left), _bytes(right))


def _byte_range(tensor: torch.Tensor) -> range:
    return range(tensor.data_ptr(), tensor.data_ptr() + extent(meta_of(tensor), {}) * tensor.element_size())


def _overlap(left: torch.Tensor, right: torch.Tensor) -> bool:
    first, second = _byte_range(left), _byte_range(right)
    if max(first.start, second.start) >= min(first.stop, second.stop):
        return False
    return _memory(left) != _memory(right) or share_memory(meta_of(left), meta_of(right), {})


def _address(generator: Any) -> int:
    """Export records another Python object for the same generator."""
    return int(generator._cdata)


def _memory(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _whole(members: Mapping[str, torch.Tensor]) -> NamedTensor:
    """Return a tensor that covers the storage of all these: one of them, if one does."""
    first = next(iter(members.values()))
    size = first.untyped_storage().nbytes()
    for name, tensor in members.items():
        if tensor.nbytes == size and is_dense(meta_of(tensor), {}):
            return name, tensor
    return "+".join(members), first.detach().as_strided([size // first.itemsize], [1], 0)


def is_wrapper(tensor: object) -> bool:
    """Tell whether this is a tensor subclass that is made of other tensors."""
    return hasattr(tensor, "__tensor_flatten__")


def _check_storable(name: str, tensor: object) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise CompileError(
            f"'{name}' is a {type(tensor).__name__}, and only tensors and generators can be stored"
        )
    if isinstance(tensor, FakeTensor) or tensor.is_meta:
        raise CompileError(f"'{name}' has no data. Load the model's weights before compiling it")
    if is_wrapper(tensor) or syntax.type_of(meta_of(tensor)) == syntax.OPAQUE:
        kind = f"{type(tensor).__name__} of {tensor.dtype} with layout {tensor.layout}"
        raise CompileError(f"'{name}' is a {kind}, which cannot be stored")


class Weights:
    def __init__(self, wholes: Mapping[int, NamedTensor]) -> None:
        """`wholes` is what `shared_storages` found in an earlier import of the same programs."""
        self.globals: list[Global] = []
        self._wholes = wholes
        self._added: list[tuple[str, torch.Tensor, Global]] = []  # also keeps addresses from being reused
        self._generators: dict[int, torch.Tensor] = {}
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
        self._added.append((name, tensor, found))
        found.is_literal &= is_literal

        while self._by_name.setdefault(name, found) is not found:
            name = f"{entry}.{name}"
        if name not in found.names:
            found.names.append(name)
        return found

    def generator_state(self, name: str, generator: torch.Generator) -> torch.Tensor | None:
        """Return the tensor that stands for a generator, or None for the default one."""
        if _address(generator) in map(_address, (torch.default_generator, *torch.cuda.default_generators)):
            return None
        if generator.device.type != "cpu":
            raise CompileError(f"'{name}' is a generator on {generator.device}. Use the default one there")
        return self._generators.setdefault(_address(generator), generator.get_state())

    def whole_of(self, tensor: object) -> NamedTensor | None:
        """Return the tensor that is stored in place of this one, which is then a window on it."""
        has_memory = isinstance(tensor, torch.Tensor) and not meta_of(tensor).opaque
        return self._wholes.get(_memory(tensor)) if self._wholes and has_memory else None  # type: ignore[arg-type]

    def shared_storages(self) -> dict[int, NamedTensor]:
        """Globals are stored apart, so a write to one would not reach another that overlaps it.

        Return what to store instead, by the address of its memory.
        """
        clashing: set[Global] = set()
        for written in (item for item in self.globals if item.mutable):
            for other in self.globals:
                if other is written or not _overlap(written.tensor, other.tensor):
                    continue
                if _memory(written.tensor) != _memory(other.tensor):
                    names = f"'{written.names[0]}', which overlaps '{other.names[0]}'"
                    raise CompileError(f"the model writes {names} in memory. Make one a view of the other")
                clashing.add(written)
        members: dict[int, dict[str, torch.Tensor]] = {
            _memory(tensor): {} for _, tensor, item in self._added if item in clashing
        }
        for name, tensor, _ in self._added:
            members.get(_memory(tensor), {})[name] = tensor
        return {address: _whole(tensors) for address, tensors in members.items()}

    def warn_of_split_state(self) -> None:
        for name, item in {(name, item): None for name, _, item in self._added}:
            namesake = self._by_name[name]
            if namesake is not item and (item.mutable or namesake.mutable) and not item.is_literal:
                warnings.warn(
                    f"entry points have different values for the buffer '{name}', so they do not share it",
                    stacklevel=2,
                )

    def stored(self) -> dict[str, torch.Tensor]:
        """Return what the safetensors file holds."""
        return {item.names[0]: item.tensor for item in self.globals if not item.is_inline}
