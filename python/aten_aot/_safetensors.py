"""PyTorch's tensors, to and from the safetensors code of lib/Artifact."""

import ctypes
from collections.abc import Mapping

import torch

from aten_aot import _artifact


def name_of(kind: torch.dtype | torch.layout) -> str:
    """Return what `_artifact` calls it."""
    return str(kind).removeprefix("torch.")


def content_of(tensor: torch.Tensor) -> memoryview:
    """Return the bytes that a file would hold. A contiguous CPU tensor is not copied."""
    data = tensor.detach().resolve_conj().resolve_neg().contiguous().cpu()
    # Through NumPy, the model's own storage could never be resized again.
    content = (ctypes.c_char * data.nbytes).from_address(data.data_ptr())
    vars(content)["owner"] = data
    return memoryview(content)


def describe(tensors: Mapping[str, torch.Tensor]) -> dict[str, tuple[str, list[int]]]:
    return {name: (name_of(tensor.dtype), [*tensor.shape]) for name, tensor in tensors.items()}


def write(
    file: _artifact.AtomicFile, tensors: Mapping[str, torch.Tensor], metadata: Mapping[str, str]
) -> None:
    """Tensors may share memory. One that needs a copy has it only while it is written."""
    _artifact.write_safetensors(file, describe(tensors), lambda name: content_of(tensors[name]), metadata)


def parse(contents: bytes) -> dict[str, torch.Tensor]:
    """Return copies of a file's tensors, or raise ValueError."""
    tensors = {}
    for name, (dtype, shape, offset, size) in _artifact.parse_safetensors(contents)[0].items():
        tensors[name] = torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
        content_of(tensors[name]).cast("B")[:] = memoryview(contents)[offset : offset + size]
    return tensors
