"""The parameters, buffers and constants of all entry points, each stored once."""

import contextlib
import enum
import warnings
from collections.abc import Collection, Hashable, Mapping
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


class Role(enum.IntEnum):
    """What a tensor is to the model. One that has several roles takes the greatest."""

    LITERAL = enum.auto()  # written in the model's code
    CONSTANT = enum.auto()  # an attribute or a buffer that state dicts leave out
    BUFFER = enum.auto()
    PARAMETER = enum.auto()


@dataclass(eq=False)
class Global:
    symbol: str
    tensor: torch.Tensor
    role: Role
    names: list[str] = field(default_factory=list)
    mutable: bool = False

    @property
    def is_literal(self) -> bool:
        return self.role == Role.LITERAL

    @property
    def is_optional(self) -> bool:
        """Tell whether a new set of weights may lack it. A written buffer is state rather than a weight."""
        return self.role < Role.BUFFER or (self.role == Role.BUFFER and self.mutable)

    @property
    def is_inline(self) -> bool:
        small = 0 < self.tensor.numel() <= _INLINE_LIMIT and self.tensor.dtype in _INLINE_DTYPES
        return self.is_literal and not self.mutable and small and bool(self.tensor.isfinite().all())

    def declaration(self) -> str:
        start = f"aten.global {'mutable ' if self.mutable else ''}{syntax.symbol(self.symbol)}"
        type = syntax.type_of(meta_of(self.tensor))
        if self.is_inline:
            return f"{start} = dense<{syntax.literal(self.tensor.tolist())}> : {type}"
        flags = ["aten.optional"] * self.is_optional
        flags += ["aten.persistent"] * (self.mutable and self.role >= Role.BUFFER)
        attributes = f" {{{', '.join(flags)}}}" if flags else ""
        return f"{start} names {syntax.literal(self.names)} : {type}{attributes}"


def _identity(tensor: torch.Tensor) -> Hashable:
    return tensor.data_ptr() or id(tensor), meta_of(tensor)


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def _same_content(left: torch.Tensor, right: torch.Tensor) -> bool:
    return meta_of(left) == meta_of(right) and torch.equal(_bytes(left), _bytes(right))


def _is_uniform(tensor: torch.Tensor) -> bool:
    elements = _bytes(tensor).view(-1, tensor.itemsize)
    return torch.equal(elements[1:], elements[:-1])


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
    def __init__(self, wholes: Mapping[int, NamedTensor], apart: Collection[tuple[str, str]] = ()) -> None:
        """Take what `shared_storages` and `chance_matches` found in an earlier import of the programs."""
        self.globals: list[Global] = []
        self._wholes = wholes
        self._apart = apart
        self._added: list[tuple[str, torch.Tensor, Global]] = []  # also keeps addresses from being reused
        self._generators: dict[int, torch.Tensor] = {}
        self._by_identity: dict[Hashable, Global] = {}
        self._by_name: dict[str, Global] = {}
        self._matched_by_content: dict[tuple[str, str], Global] = {}  # by entry point and name
        self._other_models: set[str] = set()  # entry points with a parameter that differs from its namesake

    def add(self, entry: str, name: str, tensor: torch.Tensor, role: Role) -> Global:
        """Return the global that holds a tensor.

        Tensors are the same if they are the same memory. Entry points that were saved and loaded apart have
        lost that, so a name with equal content counts too.
        """
        _check_storable(name, tensor)
        found = self._by_identity.get(_identity(tensor))
        namesake = self._by_name.get(name)
        if found is None and namesake is not None and (entry, name) not in self._apart:
            if _same_content(namesake.tensor, tensor):
                found = self._matched_by_content[entry, name] = namesake
            elif role == Role.PARAMETER:
                self._other_models.add(entry)
        if found is None:
            found = Global(f"w{len(self.globals)}", tensor, role)
            self.globals.append(found)
        self._by_identity[_identity(tensor)] = found
        self._added.append((name, tensor, found))
        found.role = max(found.role, role)

        while self._by_name.setdefault(name, found) is not found:
            name = f"{entry}.{name}"
        if name not in found.names:
            found.names.append(name)
        return found

    def add_unused(self, entry: str, name: str, tensor: torch.Tensor) -> None:
        """Keep a name that a state dict has, and a strict export leaves out of its graph."""
        whole = self.whole_of(tensor)
        if name not in self._by_name and (whole is None or meta_of(whole[1]) == meta_of(tensor)):
            with contextlib.suppress(CompileError):
                self.add(entry, name, tensor, Role.CONSTANT)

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

    def chance_matches(self) -> set[tuple[str, str]]:
        """Two models may both have a bias of zeros, which a swap of weights must be able to change in one.

        Return the entry point and the name of each such weight that was taken for another model's.
        """
        return {
            (entry, name)
            for (entry, name), item in self._matched_by_content.items()
            if entry in self._other_models and not item.mutable and _is_uniform(item.tensor)
        }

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
