"""Weights that a safetensors file cannot hold, as plain parts and the call that joins them.

The rules are those of StoredForms.h, which the runtime follows for a new set of weights.
"""

from collections.abc import Callable
from typing import Any

import torch

from aten_aot import _artifact
from aten_aot._importer.meta import meta_of
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Tensor
from aten_aot._safetensors import name_of
from aten_aot._torch import schemas

aten = torch.ops.aten


def load(reader: Reader, name: str, tensor: Any, load_plain: Callable[[str, Any], Tensor]) -> Tensor:
    """Return the content of a weight. `load_plain` stores a part under a name, or refuses it."""
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta:
        return load_plain(name, tensor)
    meta, result = meta_of(tensor), None
    if parts := _sparse_parts(tensor):
        op, options = _sparse_constructor(tensor)
        loaded = {key: load(reader, f"{name}.{key}", part, load_plain) for key, part in parts.items()}
        options |= {
            "size": [*tensor.shape],
            "dtype": meta.dtype,
            "layout": tensor.layout,
            "device": meta.device,
        }
        result = reader.compute(op, schemas.in_order(op, loaded | options), meta)
        result.storage.unwritable = f"'{name}' is a sparse weight"
    elif (pairs := _as_pairs(tensor)) is not None:
        whole = meta_of(torch.view_as_complex(pairs))
        result = reader.view(aten.view_as_complex.default, {"self": load_plain(name, pairs)}, whole)
    elif (bits := _as_bits(tensor)) is not None:
        result = reader.view(aten.view.dtype, {"self": load_plain(name, bits), "dtype": meta.dtype}, meta)
    return result or load_plain(name, tensor)


def parts_of(name: str, tensor: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return what `load` would store."""
    if parts := _sparse_parts(tensor):
        return dict(item for key, part in parts.items() for item in parts_of(f"{name}.{key}", part).items())
    forms = (_as_pairs(tensor), _as_bits(tensor), tensor.detach())
    return {name: next(form for form in forms if form is not None)}


def is_plain(tensor: torch.Tensor) -> bool:
    """Tell whether a strided weight is stored as it is."""
    dtype = name_of(tensor.dtype)
    return not (_artifact.dtype_of_pairs(dtype) or _artifact.dtype_of_bits(dtype, tensor.itemsize))


def _as_pairs(tensor: torch.Tensor) -> torch.Tensor | None:
    if not _artifact.dtype_of_pairs(name_of(tensor.dtype)) or meta_of(tensor).opaque:
        return None
    return torch.view_as_real(tensor.detach().resolve_conj())


def _as_bits(tensor: torch.Tensor) -> torch.Tensor | None:
    bits = _artifact.dtype_of_bits(name_of(tensor.dtype), tensor.itemsize)
    return tensor.detach().view(getattr(torch, bits)) if bits and not meta_of(tensor).opaque else None


def _sparse_parts(tensor: torch.Tensor) -> dict[str, torch.Tensor]:
    accessors = _artifact.sparse_parts(name_of(tensor.layout))
    return {part: getattr(aten, accessor)(tensor.detach()) for part, accessor in accessors.items()}


def _sparse_constructor(tensor: torch.Tensor) -> tuple[Any, dict[str, Any]]:
    """Return the operator that joins the parts, and the arguments that only this layout has."""
    if tensor.layout != torch.sparse_coo:
        return aten._sparse_compressed_tensor_unsafe.default, {}
    dims = {"sparse_dim": tensor.sparse_dim(), "dense_dim": tensor.dense_dim()}
    return aten._sparse_coo_tensor_with_dims_and_tensors.default, dims | {
        "is_coalesced": tensor.is_coalesced()
    }
