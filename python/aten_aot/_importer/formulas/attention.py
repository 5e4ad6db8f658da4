"""The CPU's flash attention and its gradient, in operators that every target has."""

import math
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes, widened


def is_plain(query: Tensor, key: Tensor, dropout_p: float, is_causal: bool, mask: Any) -> bool:
    sizes = query.shape[1], key.shape[1], query.shape[-1]
    return not dropout_p and not (is_causal and mask is not None) and all(type(n) is int for n in sizes)


def _factor(query: Tensor, scale: float | None) -> float:
    return float(query.shape[-1] ** -0.5) if scale is None else scale


def _for_each_head(shared: Tensor, query: Tensor) -> Tensor:
    return widened(shared).repeat_interleave(query.shape[1] // shared.shape[1], 1)


def _scores(query: Tensor, key: Tensor, is_causal: bool, mask: Tensor | None, scale: float | None) -> Tensor:
    scores = widened(query) @ _for_each_head(key, query).mT * _factor(query, scale)
    if mask is not None:
        scores = scores + mask
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return scores


def _gradients(
    gradient: Tensor,
    operands: tuple[Tensor, ...],
    weights: Tensor,
    output: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, ...]:
    query, key, value = operands
    gradient = widened(gradient)
    of_weights = gradient @ _for_each_head(value, query).mT
    terms = of_weights * weights if output is None else gradient * widened(output)
    of_scores = weights * (of_weights - terms.sum(-1, keepdim=True)) * _factor(query, scale)
    wide = of_scores @ _for_each_head(key, query), of_scores.mT @ widened(query), weights.mT @ gradient

    def like(total: Tensor, operand: Tensor) -> Tensor:
        """Eager's kernel keeps the heads of a position together."""
        if operand.shape[1] != total.shape[1]:
            total = total.unflatten(1, (operand.shape[1], -1)).sum(2)
        rows = total.to(operand.dtype).transpose(1, 2)
        return rows.clone(memory_format=torch.contiguous_format).transpose(1, 2)

    return tuple(map(like, wide, operands))


@computes(aten._scaled_dot_product_flash_attention_for_cpu.default)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> Any:
    """The scores are computed apart only if something uses the second result, their logsumexp."""
    if not is_plain(query, key, dropout_p, is_causal, mask):
        return NotImplemented
    output = aten.scaled_dot_product_attention(
        query, key, value, mask, 0.0, is_causal, scale=scale, enable_gqa=query.shape[1] != key.shape[1]
    )
    total = _scores(query, key, is_causal, mask, scale).logsumexp(-1)
    return output, total.masked_fill(total == -math.inf, 0)


@computes(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def flash_attention_backward(gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    output, logsumexp, dropout_p, is_causal, mask, scale = rest
    if not is_plain(query, key, dropout_p, is_causal, mask):
        return NotImplemented
    weights = (_scores(query, key, is_causal, mask, scale) - logsumexp.unsqueeze(-1)).exp()
    return _gradients(gradient, (query, key, value), weights, output, scale)


def attention_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, ...]:
    """The same from the operands alone, so that the forward pass need keep nothing of its own."""
    weights = aten._safe_softmax(_scores(query, key, is_causal, mask, scale), -1)
    return _gradients(gradient, (query, key, value), weights, None, scale)
