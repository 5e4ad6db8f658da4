"""Writes an imported module and its weights."""

import ctypes
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import torch

from aten_aot import _atomic
from aten_aot._errors import CompileError
from aten_aot._scratch import Scratch

if TYPE_CHECKING:
    from aten_aot._importer import ImportedModule

_SAFETENSORS_DTYPES = {
    torch.bool: "BOOL",
    torch.int8: "I8",
    torch.int16: "I16",
    torch.int32: "I32",
    torch.int64: "I64",
    torch.uint8: "U8",
    torch.uint16: "U16",
    torch.uint32: "U32",
    torch.uint64: "U64",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float32: "F32",
    torch.float64: "F64",
    torch.complex64: "C64",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.float8_e5m2: "F8_E5M2",
    torch.float8_e4m3fnuz: "F8_E4M3FNUZ",
    torch.float8_e5m2fnuz: "F8_E5M2FNUZ",
    torch.float8_e8m0fnu: "F8_E8M0",
}

# How an export begins the header of its weights. Version 1 had no digest.
_OWN_HEADER = re.compile(rb'\{"__metadata__":\{"producer":"aten-aot"(?:,"digest":"([0-9a-f]{64})")?\}')
_OWN_MODULE = b"module attributes {aten.version = "
_PIECE_BYTES = 1 << 20


def _ordered(tensors: Mapping[str, torch.Tensor]) -> list[tuple[str, torch.Tensor]]:
    return sorted(tensors.items(), key=lambda item: -item[1].element_size())  # keeps each one aligned


def _entries(tensors: Mapping[str, torch.Tensor]) -> dict[str, object]:
    entries: dict[str, object] = {}
    offset = 0
    for name, tensor in _ordered(tensors):
        if tensor.dtype not in _SAFETENSORS_DTYPES:
            raise CompileError(f"'{name}' has the dtype {tensor.dtype}, which a safetensors file cannot hold")
        span = [offset, offset := offset + tensor.nbytes]
        entries[name] = {
            "dtype": _SAFETENSORS_DTYPES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": span,
        }
    return entries


def _contents(tensors: Mapping[str, torch.Tensor]) -> Iterator[Any]:
    """Each buffer is valid until the next is taken."""
    for _, tensor in _ordered(tensors):
        data = tensor.detach().resolve_conj().resolve_neg().contiguous().cpu()
        if data.nbytes:
            yield (ctypes.c_char * data.nbytes).from_address(data.data_ptr())


def _digest(entries: Mapping[str, object], contents: Iterable[Any]) -> str:
    digest = hashlib.sha256(json.dumps(entries).encode())
    for piece in contents:
        digest.update(piece)
    return digest.hexdigest()


def _write_safetensors(file: BinaryIO, tensors: Mapping[str, torch.Tensor], **metadata: str) -> None:
    """The safetensors package refuses tensors that share memory, and would need all copies to exist at once.

    Here a contiguous CPU tensor is never copied, and any other is copied only while it is written.
    """
    entries = {"__metadata__": {"producer": "aten-aot", **metadata}, **_entries(tensors)}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for piece in _contents(tensors):
        file.write(piece)


def _start_of(path: Path) -> bytes:
    """Return nothing if there is no file to lose."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(4096)


def is_foreign_module(path: Path) -> bool:
    """Tell whether a file exists that no export wrote."""
    start = _start_of(path)
    return bool(start) and not start.startswith(_OWN_MODULE)


def _are_foreign_weights(weights_path: Path, module_path: Path) -> bool:
    """A checkpoint that was made from exported weights may have their metadata, but not their digest."""
    if not (start := _start_of(weights_path)):
        return False
    if not (own := _OWN_HEADER.match(start, 8)):
        return True
    if own[1] is None:  # their module could not tell new weights from these, so it must go with them
        return not _start_of(module_path).startswith(_OWN_MODULE)
    with weights_path.open("rb") as file:
        length = min(int.from_bytes(file.read(8), "little"), weights_path.stat().st_size)
        try:
            entries = json.loads(file.read(length))
        except ValueError:
            return True
        del entries["__metadata__"]
        return _digest(entries, iter(lambda: file.read(_PIECE_BYTES), b"")) != own[1].decode()


def write_module(module: "ImportedModule", path: Path) -> None:
    """Write both files in full before either replaces an earlier one.

    Two files cannot be renamed at once. The module goes first, and its digest refuses the earlier weights.
    """
    weights_path = path.with_suffix(".safetensors")
    if os.path.realpath(weights_path) == os.path.realpath(path):
        raise ValueError(f"the module and its weights would both be written to {path}. Use the suffix .mlir")
    advice = "which no export wrote. Give the module another name"
    if b"\0" in _start_of(path):  # as in every format of checkpoint, and in no text
        raise FileExistsError(f"the module would replace the binary file {path}, {advice}")
    if _are_foreign_weights(weights_path, path):  # checkpoints are often named model.safetensors
        raise FileExistsError(f"the weights would replace {weights_path}, {advice}")
    digest = _digest(_entries(module.weights), _contents(module.weights))
    with _atomic.replacing(weights_path) as weights:
        _write_safetensors(weights, module.weights, digest=digest)
        weights.flush()
        if weights_path.exists():
            _atomic.sync(weights)
        with _atomic.replacing(path) as text:
            text.write(module.text(weights_path.name, digest).encode())


def stage_module(module: "ImportedModule", scratch: Scratch) -> tuple[Path, Path]:
    """Return the `source` and the `weights` for a compile that leaves nothing on disk."""
    source, weights = scratch.new_file(), scratch.new_file()
    source.write_bytes(module.text("model.safetensors").encode())
    with weights.open("wb") as file:
        _write_safetensors(file, module.weights)
    return source, weights
