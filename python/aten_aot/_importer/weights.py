"""The parameters, buffers and constants of all entry points, each stored once."""

import contextlib
import enum
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias, TypeGuard

import torch
from torch.export.graph_signature import InputKind, InputSpec

from aten_aot._errors import CompileError
from aten_aot._importer import overlaps, syntax
from aten_aot._importer.meta import meta_of
from aten_aot._importer.overlaps import memory_of
from aten_aot._state_dicts import is_wrapper
from aten_aot._torch.fakes import is_fake
from aten_aot._torch.tensors import generator_id, is_default_generator

NamedTensor: TypeAlias = tuple[str, torch.Tensor]
Range: TypeAlias = tuple[int, int]  # the least and the most

# A literal with at most this many elements is written into the module itself.
_INLINE_LIMIT = 16
_INLINE_DTYPES = (torch.bool, torch.int32, torch.int64, torch.float32, torch.float64)


class Role(enum.IntEnum):
    """What a tensor is to the model. One that has several roles takes the greatest."""

    LITERAL = enum.auto()  # written in the model's code
    CONSTANT = enum.auto()  # an attribute or a buffer that state dicts leave out
    BUFFER = enum.auto()
    PARAMETER = enum.auto()


def role_of(spec: InputSpec) -> Role:
    if spec.kind == InputKind.PARAMETER:
        return Role.PARAMETER
    if spec.kind == InputKind.BUFFER and spec.persistent:
        return Role.BUFFER
    is_literal = spec.kind == InputKind.CONSTANT_TENSOR and "lifted_tensor_" in str(spec.target)
    return Role.LITERAL if is_literal else Role.CONSTANT


@dataclass(eq=False)
class Global:
    symbol: str
    tensor: torch.Tensor
    role: Role
    names: list[str] = field(default_factory=list)
    mutable: bool = False
    is_returned_as_copy: bool = False
    is_required: bool = False  # in a new set of weights, whatever its role
    range: Range | None = None  # of its integers, in any set of weights

    @property
    def is_literal(self) -> bool:
        return self.role == Role.LITERAL

    @property
    def is_optional(self) -> bool:
        """Tell whether a new set of weights may lack it. A written buffer is state rather than a weight."""
        is_state = self.mutable and self.role <= Role.BUFFER
        return is_state or (self.role < Role.BUFFER and not self.is_required)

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
        if self.range and not self.mutable:
            flags.append(f"aten.range = array<i64: {self.range[0]}, {self.range[1]}>")
        attributes = f" {{{', '.join(flags)}}}" if flags else ""
        return f"{start} names {syntax.literal(self.names)} : {type}{attributes}"


def identity(tensor: torch.Tensor) -> Hashable:
    """Equal for tensors that are the same memory, seen in the same way."""
    return tensor.data_ptr() or id(tensor), meta_of(tensor)


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def has_data(tensor: object) -> TypeGuard[torch.Tensor]:
    """Tell whether this is a strided tensor with elements in memory of its own."""
    if not isinstance(tensor, torch.Tensor) or is_fake(tensor) or is_wrapper(tensor):
        return False
    return not (tensor.is_meta or meta_of(tensor).opaque) and tensor.numel() > 0


def _check_storable(name: str, tensor: object) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise CompileError(
            f"'{name}' is a {type(tensor).__name__}, and only tensors and generators can be stored"
        )
    if is_fake(tensor) or tensor.is_meta:
        raise CompileError(f"'{name}' has no data. Load the model's weights before compiling it")
    if is_wrapper(tensor) or syntax.type_of(meta_of(tensor)) == syntax.OPAQUE:
        kind = f"{type(tensor).__name__} of {tensor.dtype} with layout {tensor.layout}"
        raise CompileError(f"'{name}' is a {kind}, which cannot be stored")


class Weights:
    def __init__(self, wholes: Mapping[int, NamedTensor]) -> None:
        """Take what `shared_storages` found in an earlier import of the programs."""
        self.globals: list[Global] = []
        self._wholes = wholes
        self._added: list[tuple[str, torch.Tensor, Global]] = []  # also keeps addresses from being reused
        self._generators: dict[int, torch.Tensor] = {}
        self._by_identity: dict[Hashable, Global] = {}
        self._by_name: dict[str, Global] = {}

    def add(self, entry: str, name: str, tensor: torch.Tensor, role: Role) -> Global:
        """Return the global that holds a tensor. Tensors are the same only if they are the same memory."""
        _check_storable(name, tensor)
        found = self._by_identity.get(identity(tensor))
        if found is None:
            found = Global(f"w{len(self.globals)}", tensor, role)
            self.globals.append(found)
        self._by_identity[identity(tensor)] = found
        self._added.append((name, tensor, found))
        found.role = max(found.role, role)

        while self._by_name.setdefault(name, found) is not found:
            name = f"{entry}.{name}"
        if name not in found.names:
            found.names.append(name)
        return found

    def limit(self, tensor: torch.Tensor, range: Range) -> None:
        """Note a range of a tensor that has been added. Several ranges give one that spans them."""
        if item := self._by_identity.get(identity(tensor)):
            ends = *range, *(item.range or ())
            item.range = min(ends), max(ends)

    def add_unused(self, entry: str, name: str, tensor: torch.Tensor) -> None:
        """Keep a name that a state dict has, and a strict export leaves out of its graph."""
        whole = self.whole_of(tensor)
        if name not in self._by_name and (whole is None or identity(whole[1]) == identity(tensor)):
            with contextlib.suppress(CompileError):
                self.add(entry, name, tensor, Role.CONSTANT)

    def generator_state(self, name: str, generator: torch.Generator) -> torch.Tensor | None:
        """Return the tensor that stands for a generator, or None for the default one."""
        if is_default_generator(generator):
            return None
        if generator.device.type != "cpu":
            raise CompileError(f"'{name}' is a generator on {generator.device}. Use the default one there")
        return self._generators.setdefault(generator_id(generator), generator.get_state())

    def whole_of(self, tensor: object) -> NamedTensor | None:
        """Return the tensor that is stored in place of this one, which is then a window on it."""
        return self._wholes.get(memory_of(tensor)) if self._wholes and has_data(tensor) else None

    def is_written(self, tensor: torch.Tensor) -> bool:
        _, stored = self.whole_of(tensor) or ("", tensor)
        return identity(stored) in self._by_identity and self._by_identity[identity(stored)].mutable

    def shared_storages(self) -> dict[int, NamedTensor]:
        """Globals are stored apart, so a write to one would not reach another that overlaps it.

        Return what to store instead, by the address of its memory.
        """
        clashing: set[Global] = set()
        for written in (item for item in self.globals if item.mutable):
            for other in self.globals:
                if other is written or not overlaps.overlap(written.tensor, other.tensor):
                    continue
                if memory_of(written.tensor) != memory_of(other.tensor):
                    names = f"'{written.names[0]}', which overlaps '{other.names[0]}'"
                    raise CompileError(f"the model writes {names} in memory. Make one a view of the other")
                clashing.add(written)
        members: dict[int, dict[str, torch.Tensor]] = {
            memory_of(tensor): {} for _, tensor, item in self._added if item in clashing
        }
        for name, tensor, _ in self._added:
            members.get(memory_of(tensor), {})[name] = tensor
        return {address: overlaps.whole(tensors) for address, tensors in members.items()}

    def refuse_copied_state(self) -> None:
        """In eager such a result would change with the next call."""
        for item in self.globals:
            if item.mutable and item.is_returned_as_copy:
                raise CompileError(
                    f"a result shares memory with '{item.names[0]}', which is written, and cannot share it. "
                    "Return a clone, or make the buffer contiguous"
                )

    def stored(self) -> dict[str, torch.Tensor]:
        """Return what the safetensors file holds."""
        return {item.names[0]: item.tensor for item in self.globals if not item.is_inline}
