"""Writes an imported module and its weights."""

import contextlib
import ctypes
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import torch

from aten_aot._errors import CompileError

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


def _write_safetensors(file: BinaryIO, tensors: Mapping[str, torch.Tensor]) -> None:
    """The safetensors package refuses tensors that share memory, and would need all copies to exist at once.

    Here a contiguous CPU tensor is never copied, and any other is copied only while it is written.
    """
    ordered = sorted(tensors.items(), key=lambda item: -item[1].element_size())  # keeps each one aligned
    entries, offset = {}, 0
    for name, tensor in ordered:
        if tensor.dtype not in _SAFETENSORS_DTYPES:
            raise CompileError(f"'{name}' has the dtype {tensor.dtype}, which a safetensors file cannot hold")
        span = [offset, offset := offset + tensor.nbytes]
        entries[name] = {
            "dtype": _SAFETENSORS_DTYPES[tensor.dtype],
            "shape": tensor.shape,
            "data_offsets": span,
        }
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    file.write(len(header).to_bytes(8, "little") + header)
    for _, tensor in ordered:
        data = tensor.detach().resolve_conj().resolve_neg().contiguous().cpu()
        if data.nbytes:
            file.write((ctypes.c_char * data.nbytes).from_address(data.data_ptr()))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds."""
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
        os.replace(temporary, path)
    except OSError as error:
        if error.filename in (None, str(temporary)) and error.errno:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_module(module: "ImportedModule", path: Path) -> None:
    """Write both files in full before either replaces an earlier one."""
    weights_path = path.with_suffix(".safetensors")
    if weights_path == path:
        raise ValueError(f"the module and its weights would both be written to {path}. Use the suffix .mlir")
    with replacing(path) as text:
        text.write(module.text(weights_path.name).encode())
        text.flush()
        with replacing(weights_path) as weights:
            _write_safetensors(weights, module.weights)
