"""Copies of a call's tensors, as they are or in f64, for a run that must leave the originals alone."""

from typing import Any

import torch
from torch import Tensor

from aten_aot._torch.tensors import storage_id
from aten_aot._torch.trees import tree_map

_WIDER = {
    **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
    **dict.fromkeys((torch.complex32, torch.complex64), torch.complex128),
}


def widen(tree: Any) -> Any:
    """Copy all tensors, with f64 for floats, and replace float dtypes too. Strides and sharing are kept."""
    return _copy(tree, _WIDER)


def duplicate(tree: Any) -> Any:
    """Copy all tensors. Unlike `clone`, this keeps gaps, zero strides and the sharing of storage."""
    return _copy(tree, {})


def wider(dtype: torch.dtype) -> torch.dtype:
    return _WIDER.get(dtype, dtype)


def _copy(tree: Any, dtypes: dict[torch.dtype, torch.dtype]) -> Any:
    storages: dict[tuple[int, torch.dtype], Tensor] = {}

    def copy(leaf: Any) -> Any:
        if isinstance(leaf, torch.dtype):
            return dtypes.get(leaf, leaf)
        if not isinstance(leaf, Tensor):
            return leaf
        leaf, dtype = leaf.detach(), dtypes.get(leaf.dtype, leaf.dtype)
        if not is_plain(leaf) or leaf.is_conj() or leaf.is_neg() or not leaf.numel():
            return leaf.clone() if dtype == leaf.dtype else leaf.to(dtype)
        storage = leaf.untyped_storage()
        if (key := (storage_id(leaf), leaf.dtype)) not in storages:
            whole = leaf.as_strided((storage.nbytes() // leaf.element_size(),), (1,), 0)
            storages[key] = whole.to(dtype, copy=True)
        return storages[key].as_strided(leaf.shape, leaf.stride(), leaf.storage_offset()).detach()

    return tree_map(copy, tree)


def is_plain(tensor: Tensor) -> bool:
    is_special = tensor.is_nested or tensor.is_quantized or type(tensor) not in (Tensor, torch.nn.Parameter)
    return tensor.layout == torch.strided and not is_special
