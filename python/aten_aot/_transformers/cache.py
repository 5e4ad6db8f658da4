"""A cache of keys and values in which each row of the batch has its own positions."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Cache
from transformers.cache_utils import StaticLayer
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, causal_mask_function

from aten_aot._errors import CompileError


class Buffers(nn.Module):
    """One layer's keys and values. They become the artifact's state."""

    keys: Tensor
    values: Tensor

    def __init__(self, example: Any, length: int) -> None:
        super().__init__()
        for name in "keys", "values":
            batch, heads, _, width = (tensor := getattr(example, name)).shape
            self.register_buffer(name, tensor.new_zeros(batch, heads, length, width), persistent=False)


class _Layer(StaticLayer):
    def __init__(self, buffers: Buffers, positions: Tensor) -> None:
        super().__init__(buffers.keys.shape[2])
        self.keys, self.values = buffers.keys, buffers.values
        self.positions, self.is_initialized = positions, True

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        rows = torch.arange(len(self.keys), device=keys.device)[:, None]
        self.keys[rows, :, self.positions] = keys.transpose(1, 2)
        self.values[rows, :, self.positions] = values.transpose(1, 2)
        return self.keys, self.values

    def get_seq_length(self) -> Tensor:
        """A model that counts from this needs one run of positions in all rows, or the index fails."""
        first = self.positions[:1, 0]
        counted = first + torch.arange(self.positions.shape[1], device=first.device)
        return first.index_select(0, (self.positions != counted).any().long()[None])[0]


class PositionedCache(Cache):
    def __init__(self, layers: Iterable[Any], positions: Tensor) -> None:
        super().__init__(layers=[_Layer(buffers, positions) for buffers in layers])

    def get_query_offset(self, layer_idx: int = 0) -> int:
        return 0


@dataclass
class _Masking:
    """One thread's `masks_at` block."""

    positions: Tensor
    has_built_a_mask: bool = False


_masking: ContextVar[_Masking | None] = ContextVar("masking", default=None)


def _build_mask(original: Callable[..., Any], *args: Any, **options: Any) -> Any:
    masking = _masking.get()
    if masking is None:  # another thread's model
        return original(*args, **options)
    positions, rule = masking.positions, options.get("mask_function", causal_mask_function)
    masking.has_built_a_mask = True
    options["mask_function"] = lambda row, head, query, key: rule(row, head, positions[row, query], key)
    return original(*args, **options | {"q_offset": 0, "allow_is_causal_skip": False})


@contextmanager
def masks_at(positions: Tensor) -> Iterator[None]:
    """Make transformers' masks, whatever their rules, take each query to be at its position."""
    originals = {name: ALL_MASK_ATTENTION_FUNCTIONS[name] for name in ("sdpa", "eager")}
    masking = _Masking(positions)
    token = _masking.set(masking)
    try:
        ALL_MASK_ATTENTION_FUNCTIONS.update(
            {name: partial(_build_mask, each) for name, each in originals.items()}
        )
        yield
    finally:
        ALL_MASK_ATTENTION_FUNCTIONS.update(originals)
        _masking.reset(token)
    if not masking.has_built_a_mask:
        raise CompileError("the model builds its attention mask by itself, so it cannot use a compiled cache")
