"""Writes an imported module and its weights."""

import hashlib
import json
import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from aten_aot import _artifact, _safetensors
from aten_aot._scratch import Scratch

if TYPE_CHECKING:
    from aten_aot._importer import ImportedModule

_OWN_METADATA = {"producer": "aten-aot"}  # write_module adds a digest, which version 1 lacked
_OWN_MODULE = b"module attributes {aten.version = "
_PIECE_BYTES = 1 << 20


def _digest(
    tensors: Mapping[str, tuple[str, list[int]]], pieces_of: Callable[[str], Iterable[bytes | memoryview]]
) -> str:
    """Cover the names, dtypes, shapes and contents, wherever a file puts them."""
    digest = hashlib.sha256(json.dumps(tensors, sort_keys=True).encode())
    for name in sorted(tensors):
        for piece in pieces_of(name):
            digest.update(piece)
        piece = b""  # it may be a copy, which must go before the next is made
    return digest.hexdigest()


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
    if not _start_of(weights_path):
        return False
    with weights_path.open("rb") as file:
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
                entries, metadata = _artifact.parse_safetensors(contents)
        except ValueError:
            return True
        digest = metadata.pop("digest", None)
        if metadata != _OWN_METADATA:
            return True
        if digest is None:  # their module could not tell new weights from these, so it must go with them
            return not _start_of(module_path).startswith(_OWN_MODULE)

        def pieces_of(name: str) -> Iterator[bytes]:
            *_, offset, size = entries[name]
            file.seek(offset)
            return (file.read(min(size - done, _PIECE_BYTES)) for done in range(0, size, _PIECE_BYTES))

        return _digest({name: entry[:2] for name, entry in entries.items()}, pieces_of) != digest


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
    tensors = module.weights
    digest = _digest(_safetensors.describe(tensors), lambda name: [_safetensors.content_of(tensors[name])])
    with _artifact.AtomicFile(weights_path) as weights:
        _safetensors.write(weights, tensors, _OWN_METADATA | {"digest": digest})
        weights.sync()
        with _artifact.AtomicFile(path) as text:
            text.write(module.text(weights_path.name, digest).encode())


def stage_module(module: "ImportedModule", scratch: Scratch) -> tuple[Path, Path]:
    """Return the `source` and the `weights` for a compile that leaves nothing on disk."""
    source, weights = scratch.new_file(), scratch.new_file()
    source.write_bytes(module.text("model.safetensors").encode())
    with _artifact.AtomicFile(weights) as file:
        _safetensors.write(file, module.weights, _OWN_METADATA)
    return source, weights
