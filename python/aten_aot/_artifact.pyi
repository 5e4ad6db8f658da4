"""lib/Artifact: the files that the compiler and the runtime share. It works beside any PyTorch.

A file that cannot be read or written raises OSError, and malformed content raises ValueError. A dtype or a
layout goes by PyTorch's name for it, such as "float32" or "sparse_coo".
"""

import os
from collections.abc import Callable, Mapping, Sequence
from mmap import mmap
from typing import Self, TypeAlias

_Buffer: TypeAlias = bytes | bytearray | memoryview | mmap

class AtomicFile:
    """Takes the place of `path` if its `with` block succeeds. AtomicFile.h has the details."""

    def __init__(self, path: str | os.PathLike[str]) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def write(self, data: _Buffer) -> None: ...
    def sync(self) -> None:
        """Wait for the disk now, so that the end of the block is quick."""

def write_safetensors(
    file: AtomicFile,
    tensors: Mapping[str, tuple[str, Sequence[int]]],
    content_of: Callable[[str], _Buffer],
    metadata: Mapping[str, str],
) -> None:
    """Write tensors of these dtypes and shapes. It holds the content of only one at a time."""

def parse_safetensors(
    contents: _Buffer,
) -> tuple[dict[str, tuple[str, list[int], int, int]], dict[str, str]]:
    """Return each tensor's dtype, shape, offset in `contents` and bytes, and the metadata."""

def list_blobs(path: str | os.PathLike[str]) -> list[tuple[int, int]]:
    """Check an artifact, and return the offset and the bytes of each weight and each piece of code."""

# The forms in which weights are stored. StoredForms.h describes them.

NAME_JOINER: str

def sparse_parts(layout: str) -> dict[str, str]:
    """Map the name of each part to the ATen operator that returns it. A strided tensor has none."""

def dtype_of_pairs(dtype: str) -> str | None: ...
def dtype_of_bits(dtype: str, itemsize: int) -> str | None: ...
def join_spans(members: Sequence[tuple[int, int, int]]) -> tuple[int, int]:
    """Take each tensor's first byte, end and element size. Return the first byte and the end of them all."""
