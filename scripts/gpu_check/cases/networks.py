"""A transformer in the manner of Llama.

It is written out because the caches of transformers differ between its releases, and some count their calls,
whereas a timing repeats one position.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Sizes(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    key_heads: int
    vocabulary: int
    length: int


TINY = Sizes(layers=2, width=64, inner=96, heads=4, key_heads=2, vocabulary=80, length=24)


def rms_norm(x: Tensor, gain: Tensor) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


def _gain(width: int) -> nn.Parameter:
    return nn.Parameter(torch.rand(width) + 0.5)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, dim=-1)
    return (x * cos + torch.cat((-high, low), dim=-1) * sin).to(x.dtype)


class Block(nn.Module):
    def __init__(self, sizes: Sizes, cached: bool) -> None:
        super().__init__()
        width, self.head = sizes.width, sizes.width // sizes.heads
        self.first_gain, self.second_gain = _gain(width), _gain(width)
        self.query, self.out = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, sizes.key_heads * self.head, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, sizes.inner, bias=False) for _ in range(2))
        self.down = nn.Linear(sizes.inner, width, bias=False)
        if cached:  # and full, as late in a conversation
            shape = 1, sizes.key_heads, sizes.length, self.head
            self.keys, self.values = (nn.Buffer(torch.randn(shape), persistent=False) for _ in range(2))

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, position: Tensor | None) -> Tensor:
        y = rms_norm(x, self.first_gain)
        q, k, v = (
            layer(y).unflatten(-1, (-1, self.head)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        q, k = _rotate(q, cos, sin), _rotate(k, cos, sin)
        if position is None:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            k, v = self.keys.index_copy_(2, position, k), self.values.index_copy_(2, position, v)
            seen = torch.arange(k.shape[2], device=k.device) <= position[:, None]
            y = F.scaled_dot_product_attention(q, k, v, seen[None, None], enable_gqa=True)
        x = x + self.out(y.transpose(1, 2).flatten(2))
        y = rms_norm(x, self.second_gain)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Transformer(nn.Module):
    """With a cache, it takes the positions of its tokens. Without one, it takes whole sequences."""

    def __init__(self, sizes: Sizes, cached: bool) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(sizes.vocabulary, sizes.width) * 0.05)
        self.blocks = nn.ModuleList(Block(sizes, cached) for _ in range(sizes.layers))
        self.gain = _gain(sizes.width)
        half = sizes.width // sizes.heads // 2
        angles = torch.arange(sizes.length).outer(1e4 ** -(torch.arange(half) / half)).repeat(1, 2)
        self.cos, self.sin = (nn.Buffer(table, persistent=False) for table in (angles.cos(), angles.sin()))

    def forward(self, tokens: Tensor, position: Tensor | None = None) -> Tensor:
        cos, sin = (self.cos, self.sin) if position is None else (self.cos[position], self.sin[position])
        x = F.embedding(tokens, self.embedding)
        for block in self.blocks:
            x = block(x, cos, sin, position)
        return F.linear(rms_norm(x, self.gain), self.embedding)
