"""What some architectures need before they export. docs/recipes.md explains each."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor


def _batched_nms(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    """Move each class's boxes to a region of their own, without a branch on the number of boxes."""
    extent = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max() + 1
    return torch.ops.torchvision.nms(boxes + (labels * extent)[:, None], scores, threshold)


def _any_number_kept(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """torchvision tells export that at least two boxes survive."""
    return boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.long)


def _decode(coder: Any, codes: Tensor, boxes: list[Tensor]) -> Tensor:
    return coder.decode_single(codes, torch.cat(boxes)).unflatten(1, (-1, 4))


def _symbolic_len(items: Any) -> int:
    return items.shape[0] if isinstance(items, Tensor) else len(items)


@contextmanager
def exportable_detectors() -> Iterator[None]:
    torch.library.register_fake("torchvision::nms", _any_number_kept, allow_override=True)
    with (
        patch("torchvision.ops.boxes.batched_nms", _batched_nms),
        patch("torchvision.models.detection._utils.BoxCoder.decode", _decode),
        patch("torchvision.ops.poolers.len", _symbolic_len, create=True),
    ):
        yield


@contextmanager
def exportable_lstms() -> Iterator[None]:
    from torch.export._patches import register_lstm_while_loop_decomposition

    # After another trace, as ONNX's, the dispatcher would keep to the kernel that fixes the length.
    torch.ops.aten.lstm.input._dispatch_cache.clear()
    with register_lstm_while_loop_decomposition():
        yield
