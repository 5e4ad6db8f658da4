"""Weights that a safetensors file cannot hold, as plain parts and the call that joins them.

The runtime's StoredForms.cpp does the same to a new set of weights.
"""

from collections.abc import Callable
from typing import Any

import torch

from aten_aot._importer import syntax
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import meta_of
from aten_aot._importer.storage import Tensor

aten = torch.ops.aten

_BY_ROWS = (torch.sparse_csr, torch.sparse_bsr)
_BY_COLUMNS = (torch.sparse_csc, torch.sparse_bsc)
_SPARSE = (torch.sparse_coo, *_BY_ROWS, *_BY_COLUMNS)
_PAIRS = (torch.complex32, torch.complex128)
_BITS = {1: torch.uint8, 2: torch.int16}


def load(
    interpreter: Interpreter, name: str, tensor: Any, load_plain: Callable[[str, Any], Tensor]
) -> Tensor:
    """Return the content of a weight. `load_plain` stores a part under a name, or refuses it."""
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta:
        return load_plain(name, tensor)
    meta, result = meta_of(tensor), None
    if tensor.layout in _SPARSE:
        op, parts, options = _take_apart(tensor.detach())
        loaded = {key: load(interpreter, f"{name}.{key}", part, load_plain) for key, part in parts.items()}
        options |= {
            "size": [*tensor.shape],
            "dtype": meta.dtype,
            "layout": tensor.layout,
            "device": meta.device,
        }
        given = loaded | options
        result = interpreter.compute(
            op, {p.name: given[p.name] for p in op._schema.arguments if p.name in given}, meta
        )
        result.storage.unwritable = f"'{name}' is a sparse weight"
    elif not meta.opaque and tensor.dtype in _PAIRS:
        tensor = tensor.detach().resolve_conj()
        pairs = load_plain(name, torch.view_as_real(tensor))
        result = interpreter.view(aten.view_as_complex.default, {"self": pairs}, meta_of(tensor))
    elif _is_stored_as_bits(tensor):
        bits = load_plain(name, tensor.detach().view(_BITS[tensor.itemsize]))
        result = interpreter.view(aten.view.dtype, {"self": bits, "dtype": meta.dtype}, meta)
    return result or load_plain(name, tensor)


def parts_of(name: str, tensor: torch.Tensor) -> dict[str, torch.Tensor]:
    """Return what `load` would store."""
    tensor = tensor.detach()
    if tensor.layout in _SPARSE:
        parts = _take_apart(tensor)[1].items()
        return dict(item for key, part in parts for item in parts_of(f"{name}.{key}", part).items())
    if tensor.dtype in _PAIRS:
        return {name: torch.view_as_real(tensor.resolve_conj())}
    return {name: tensor.view(_BITS[tensor.itemsize]) if _is_stored_as_bits(tensor) else tensor}


def is_plain(tensor: torch.Tensor) -> bool:
    """Tell whether a strided weight is stored as it is."""
    return tensor.dtype not in _PAIRS and not _is_stored_as_bits(tensor)


def _is_stored_as_bits(tensor: torch.Tensor) -> bool:
    meta = meta_of(tensor)
    return not meta.opaque and syntax.type_of(meta) == syntax.OPAQUE and tensor.itemsize in _BITS


def _take_apart(tensor: torch.Tensor) -> tuple[Any, dict[str, torch.Tensor], dict[str, Any]]:
    """Return the operator that makes a sparse tensor, its tensor arguments, and its other ones."""
    if tensor.layout == torch.sparse_coo:
        parts = {"indices": tensor._indices(), "values": tensor._values()}
        dims = {"sparse_dim": tensor.sparse_dim(), "dense_dim": tensor.dense_dim()}
        op = aten._sparse_coo_tensor_with_dims_and_tensors.default
        return op, parts, dims | {"is_coalesced": tensor.is_coalesced()}
    by_rows = tensor.layout in _BY_ROWS
    parts = {
        "compressed_indices": tensor.crow_indices() if by_rows else tensor.ccol_indices(),
        "plain_indices": tensor.col_indices() if by_rows else tensor.row_indices(),
        "values": tensor.values(),
    }
    return aten._sparse_compressed_tensor_unsafe.default, parts, {}
