"""Weights that share memory in eager, although an artifact stores each apart."""

from collections.abc import Mapping

import torch

from aten_aot import _artifact
from aten_aot._importer.meta import extent, is_dense, meta_of, share_memory
from aten_aot._torch.tensors import bytes_in


def memory_of(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def byte_range(tensor: torch.Tensor) -> range:
    """Counted from the start of the storage."""
    start = int(tensor.storage_offset()) * tensor.itemsize
    return range(start, start + extent(meta_of(tensor), {}) * tensor.itemsize)


def addresses_of(tensor: torch.Tensor) -> range:
    within = byte_range(tensor)
    return range(memory_of(tensor) + within.start, memory_of(tensor) + within.stop)


def overlap(left: torch.Tensor, right: torch.Tensor) -> bool:
    first, second = byte_range(left), byte_range(right)
    shift = memory_of(right) - memory_of(left)
    if max(first.start, second.start + shift) >= min(first.stop, second.stop + shift):
        return False
    return shift != 0 or share_memory(meta_of(left), meta_of(right), {})


def covers(outer: torch.Tensor, inner: torch.Tensor) -> bool:
    """Tell whether `inner`, which has the same storage, can be a window on `outer`."""
    around, within = byte_range(outer), byte_range(inner)
    is_plain = is_dense(meta_of(outer), {}) and not (outer.is_conj() or outer.is_neg())
    return is_plain and around.start <= within.start and within.stop <= around.stop


def span_of(members: list[torch.Tensor]) -> range:
    """Return the bytes from the first to the last of these, aligned for each."""
    spans = [(byte_range(each).start, byte_range(each).stop, each.itemsize) for each in members]
    return range(*_artifact.join_spans(spans))


def whole(members: Mapping[str, torch.Tensor]) -> tuple[str, torch.Tensor]:
    """Return a tensor on which all of these can be windows, and its name. It holds nothing but them."""
    first = next(iter(members.values()))
    for name, tensor in members.items():
        if tensor.nbytes == first.untyped_storage().nbytes() and is_dense(meta_of(tensor), {}):
            return name, tensor
    span = span_of(list(members.values()))
    joined = torch.empty(span.stop, dtype=torch.uint8, device=first.device)
    joined[span.start :].zero_()
    for tensor in members.values():
        width = tensor.itemsize
        window = (
            [*tensor.shape, width],
            [*(step * width for step in tensor.stride()), 1],
            byte_range(tensor).start,
        )
        joined.as_strided(*window).fill_(1)
    content = bytes_in(first.untyped_storage())[span.start : span.stop]
    joined[span.start : span.start + len(content)].mul_(content)
    return _artifact.NAME_JOINER.join(members), joined[span.start :].view(first.dtype)
