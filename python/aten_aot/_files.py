"""Writes an imported module and its weights."""

import ctypes
import errno
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import torch

from aten_aot import _atomic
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
    entries: dict[str, object] = {"__metadata__": {"producer": "aten-aot"}}
    offset = 0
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


def _is_foreign(weights_path: Path) -> bool:
    if not weights_path.is_file():
        return False
    with weights_path.open("rb") as file:
        return b'"producer":"aten-aot"' not in file.read(64)


def write_module(module: "ImportedModule", path: Path) -> None:
    """Write both files in full before either replaces an earlier one.

    Two files cannot be renamed at once. So that a kill never leaves the earlier module with the new weights,
    a new module that finds them under a second name stands in between the renames.
    """
    weights_path = path.with_suffix(".safetensors")
    if weights_path == path:
        raise ValueError(f"the module and its weights would both be written to {path}. Use the suffix .mlir")
    if not path.exists() and _is_foreign(weights_path):  # checkpoints are often named model.safetensors
        raise FileExistsError(
            f"the weights would replace {weights_path}, which no export wrote. Give the module another name"
        )
    second_name = _atomic.temporary_beside(path)
    with _atomic.replacing(path) as text:
        text.write(module.text(weights_path.name).encode())
        text.flush()
        with _atomic.replacing(weights_path) as weights:
            _write_safetensors(weights, module.weights)
            if path.is_file():
                _atomic.sync(weights)
                _write_stand_in(module, path, weights, second_name)
    second_name.unlink(missing_ok=True)


def _write_stand_in(module: "ImportedModule", path: Path, weights: BinaryIO, second_name: Path) -> None:
    try:
        _atomic.link(weights, second_name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(error.errno, error.strerror, str(path)) from None
        path.resolve().unlink()  # without hard links, no module is still better than a mixed pair
        return
    try:
        with _atomic.replacing(path) as text:
            text.write(module.text(second_name.name).encode())
    except OSError:
        second_name.unlink()
        raise
