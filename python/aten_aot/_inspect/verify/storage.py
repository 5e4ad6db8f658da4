"""Where results lie in memory: their strides, and the storage that they share."""

from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from aten_aot._inspect.copies import is_plain
from aten_aot._torch.tensors import storage_id

_STATE = "a buffer that the model writes"


@dataclass(frozen=True)
class Place:
    strides: tuple[int, ...]  # 0 where the size is 1
    # The input, the buffer or the first result with the same storage, and how many bytes later this begins.
    owner: str | None
    offset: int = 0


def has_elements(value: Any) -> bool:
    return isinstance(value, Tensor) and is_plain(value) and not value.is_meta and value.numel() > 0


def places_of(
    results: Mapping[str, Any], inputs: Mapping[str, Any], state: Set[Hashable]
) -> dict[str, Place]:
    """`state` has the storages of the written buffers. Of the other weights a call returns copies."""
    owners: dict[Hashable, tuple[str, Tensor]] = {}
    for name, tensor in inputs.items():
        if has_elements(tensor):
            owners.setdefault(storage_id(tensor), (f"input {name}", tensor))
    places = {}
    for name, tensor in results.items():
        if not has_elements(tensor):
            continue
        strides = tuple(step * (size > 1) for size, step in zip(tensor.shape, tensor.stride(), strict=True))
        if storage_id(tensor) in state:
            places[name] = Place(strides, _STATE)
        elif storage_id(tensor) in owners:
            owner, first = owners[storage_id(tensor)]
            places[name] = Place(strides, owner, tensor.data_ptr() - first.data_ptr())
        else:
            owners[storage_id(tensor)] = f"result {name}", tensor
            places[name] = Place(strides, None)
    return places


def explain(got: Place, eager: Place) -> str:
    """Say how two places differ, if they do."""
    reasons = []
    if got.strides != eager.strides:
        reasons.append(f"it has the strides {list(got.strides)} instead of {list(eager.strides)}")
    if got.owner != eager.owner:
        ours, theirs = (
            f"shares storage with {p.owner}" if p.owner else "has storage of its own" for p in (got, eager)
        )
        reasons.append(f"it {ours}, but in eager it {theirs}")
    elif got.offset != eager.offset:
        reasons.append(f"it begins {got.offset} bytes after {got.owner}, instead of {eager.offset}")
    return "; ".join(reasons)
