"""The operators of PT2E's quantized models, and PyTorch's products with packed weights.

PT2E's exist only once a program has imported them, so they are known by name.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes, computes_named, widened

_PER_TENSOR = ("default", "tensor", "tensor2")


def _computes(name: str, *overloads: str) -> Any:
    return computes_named(*(f"quantized_decomposed.{name}.{each}" for each in overloads or ["default"]))


def _number(value: Any, dtype: torch.dtype) -> Any:
    """Eager takes the item of such a tensor."""
    return value.reshape(()).to(dtype) if isinstance(value, Tensor) else value


def _along(parameters: Tensor, axis: int, like: Tensor) -> Tensor:
    return parameters.view([-1 if dim == axis % like.dim() else 1 for dim in range(like.dim())])


@_computes("quantize_per_tensor", *_PER_TENSOR)
def quantize_per_tensor(
    input: Tensor, scale: Any, zero: Any, low: Any, high: Any, dtype: torch.dtype
) -> Tensor:
    x = widened(input)
    inverse = _number(1.0 / _number(scale, torch.float64), x.dtype)
    steps = (x * inverse).round() + _number(zero, x.dtype)
    return steps.clamp(_number(low, x.dtype), _number(high, x.dtype)).to(dtype)


@_computes("dequantize_per_tensor", *_PER_TENSOR)
def dequantize_per_tensor(
    input: Tensor, scale: Any, zero: Any, low: Any, high: Any, dtype: torch.dtype, result: torch.dtype | None
) -> Tensor:
    result = result or torch.float32
    steps = widened(input.to(result) - _number(zero, result))
    scaled: Tensor = steps * _number(scale, steps.dtype)
    return scaled.to(result)


@_computes("quantize_per_channel")
def quantize_per_channel(
    input: Tensor, scales: Tensor, zeros: Tensor, axis: int, low: int, high: int, dtype: torch.dtype
) -> Tensor:
    steps = (widened(input) * (1.0 / _along(scales, axis, input))).round() + _along(zeros, axis, input)
    clamped: Tensor = steps.clamp(low, high)
    return clamped.to(dtype)


@_computes("dequantize_per_channel")
def dequantize_per_channel(
    input: Tensor, scales: Tensor, zeros: Tensor | None, axis: int, *rest: Any
) -> Tensor:
    steps = input if zeros is None else input - _along(zeros, axis, input)
    return (steps * _along(scales, axis, input)).to(rest[-1] or torch.float32)


@_computes("quantize_per_token")
def quantize_per_token(
    input: Tensor, scales: Tensor, zeros: Tensor, low: int, high: int, dtype: torch.dtype
) -> Tensor:
    steps: Tensor = input * (1.0 / scales) + zeros
    return steps.round().clamp(low, high).to(dtype)


@_computes("dequantize_per_token")
def dequantize_per_token(input: Tensor, scales: Tensor, zeros: Tensor, *rest: Any) -> Tensor:
    return ((input - zeros) * scales).to(rest[-1])


@_computes("dequantize_per_channel_group")
def dequantize_per_channel_group(input: Tensor, scales: Tensor, zeros: Tensor | None, *rest: Any) -> Tensor:
    steps = input.reshape(scales.numel(), -1)
    steps = steps.int() if zeros is None else steps - zeros.reshape(-1, 1)
    return (steps * scales.reshape(-1, 1)).reshape(input.shape).to(rest[-1])


def _extremes(input: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
    """The range always includes 0."""
    return input.amin(dims, keepdim=True).clamp_max(0), input.amax(dims, keepdim=True).clamp_min(0)


def _at_least(scale: Tensor, eps: float) -> Tensor:
    return scale.reshape(1).to(torch.promote_types(scale.dtype, torch.float32)).clamp_min(eps)


@_computes("choose_qparams", "tensor")
def choose_qparams(
    input: Tensor, low: int, high: int, eps: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    least, most = _extremes(input, [])
    scale = _at_least((most - least) / (high - low), eps)
    zero = (low - (least.reshape(1) / scale).round().int()).clamp(low, high)
    # The way through `dtype` tells the compiler how small a zero point is.
    return scale.double(), zero.to(dtype).long()


@_computes("choose_qparams_symmetric", "tensor")
def choose_qparams_symmetric(
    input: Tensor, low: int, high: int, eps: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    scale = _at_least(input.abs().amax() / ((high - low) / 2), eps)
    return scale.double(), torch.full_like(scale, 128 if dtype == torch.uint8 else 0, dtype=torch.int64)


@_computes("choose_qparams_per_token_asymmetric")
def choose_qparams_per_token_asymmetric(input: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    least, most = _extremes(input, [-1])
    scale = ((most - least) / 255).clamp_min(torch.finfo(torch.float32).eps)
    below, above = least / scale, most / scale
    zero = torch.where((below - 128) + (above + 127) > 0, -128 - below, 127 - above)
    return scale.double(), zero.clamp(-128, 127).round().to(torch.int8).long()


@computes(aten._weight_int8pack_mm.default)
def int8_product(input: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return (F.linear(input.float(), weight.float()) * scales.float()).to(input.dtype)


def _nibbles(packed: Tensor, shape: list[int], dim: int) -> Tensor:
    """Return both halves of each byte, along a new dimension."""
    shifts = torch.arange(0, 8, 4, dtype=torch.uint8, device=packed.device)
    return (packed.view(shape).unsqueeze(dim) >> shifts.view(2, *[1] * (len(shape) - dim))) & 15


@computes(aten._weight_int4pack_mm_for_cpu.default)
def int4_product(input: Tensor, packed: Tensor, group: int, scales_and_zeros: Tensor) -> Tensor:
    """The packing depends on the CPU, so only this process can tell how to read the weight.

    It comes in blocks of columns, with the terms outermost. With AVX a byte of a whole block has one column
    from each half of it. Otherwise it has two neighbours.
    """
    columns, terms = packed.shape[0], input.shape[1]
    capability = torch.backends.cpu.get_cpu_capability()
    width = 64 if capability == "AVX512" else 32
    whole = columns // width * width
    products = []
    for begin, end in filter(lambda ends: ends[0] < ends[1], ((0, whole), (whole, columns))):
        size = min(width, end - begin)
        is_halved = size == width and capability in ("AVX2", "AVX512")
        values = _nibbles(packed[begin:end], [-1, terms, size // 2], 2 if is_halved else 3)
        values = values.flatten(2).transpose(0, 1).reshape(terms // group, group, end - begin)
        scales, zeros = scales_and_zeros[:, None, begin:end].unbind(-1)
        products.append(input.float() @ ((values.float() - 8) * scales + zeros).flatten(0, 1))
    return torch.cat(products, 1).to(input.dtype)
