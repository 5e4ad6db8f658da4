"""Corrects the results of fake tensors, where their strides or dtypes are not eager's.

probes.py cannot take the place of these rules. It finds strides only at small static sizes, leaves out
declared operators and GPUs, and never sees AOTAutograd's trace.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.elementwise import ldexp
from aten_aot._importer.iteration import laid_out_by
from aten_aot._importer.meta import meta_of
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments
from aten_aot._torch.tensors import is_surely_dense, memory_format_of


def _reshape(arguments: Arguments, view: Tensor) -> Tensor:
    """Strides of dimensions of size 1 address nothing, but later operators choose memory formats by them."""
    source = arguments["self"]
    strides = list(view.stride())
    natural = source.stride(-1) if source.dim() else 1
    for dim, size in reversed(list(enumerate(view.shape))):
        if isinstance(size, int) and size == 1:
            strides[dim] = natural
        natural = strides[dim] * size
    sizes = meta_of(view).sizes
    return (
        view.as_strided(view.shape, strides, view.storage_offset()) if 1 in sizes and 0 not in sizes else view
    )


def _keeps_memory_format_on_cpu(arguments: Arguments, results: Any) -> Any:
    """The first result is channels-last if the first argument is."""
    source = next(iter(arguments.values()))
    if isinstance(results, tuple):
        return _keeps_memory_format_on_cpu(arguments, results[0]), *results[1:]
    return results.contiguous(memory_format=memory_format_of(source)) if source.is_cpu else results


def _contiguous_on_cpu(arguments: Arguments, result: Tensor) -> Tensor:
    return result.contiguous() if result.is_cpu else result


def _converted(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A dense tensor keeps even the strides of its dimensions of size 1."""
    if tensor.dtype == dtype or is_surely_dense(tensor):
        return tensor
    return torch.empty_like(tensor)


def _binary(arguments: Arguments, result: Tensor) -> Tensor:
    """One loop serves all binary kernels in eager. On the CPU it converts its operands first."""
    left, right, *_ = arguments.values()
    if result.dim() < 2:
        return result
    common = result.dtype
    if common == torch.bool:
        common = torch.result_type(left, right)
    operands = [value for value in (left, right) if isinstance(value, Tensor)]
    return laid_out_by(result, [_converted(t, common) if t.is_cpu else t for t in operands])


def _where(arguments: Arguments, result: Tensor) -> Tensor:
    condition, *choices = arguments.values()
    return laid_out_by(result, [condition, *(_converted(choice, result.dtype) for choice in choices)])


def _laid_out_as_clone(arguments: Arguments, result: Tensor) -> Tensor:
    return torch.empty_like(arguments["self"])


def _index(arguments: Arguments, result: Tensor) -> Tensor:
    """Where the source's strides leave the order of two dimensions open, those of the indices decide."""
    source = arguments["self"]
    indices = {dim: index for dim, index in enumerate(arguments["indices"]) if index is not None}
    rank = max((index.dim() for index in indices.values()), default=0)
    if not indices or any(index.dtype in (torch.bool, torch.uint8) for index in indices.values()):
        return result
    first = min(indices) if max(indices) - min(indices) < len(indices) else 0
    strides = [stride for dim, stride in enumerate(source.stride()) if dim not in indices]
    strides[first:first] = [0] * rank
    trailing = (..., *[None] * (result.dim() - first - rank))
    operands = [source.as_strided(result.shape, strides)]
    operands += [index[trailing] for index in indices.values()]
    return laid_out_by(result, operands)


def _ldexp(arguments: Arguments, result: Tensor) -> Tensor:
    return ldexp(arguments["self"], arguments["other"])


def _batch_norm_with_updates(arguments: Arguments, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The new statistics keep the dtype of the old ones."""
    *own, mean, variance = _channel_norm(arguments, results)
    return *own, mean.to(arguments["running_mean"].dtype), variance.to(arguments["running_var"].dtype)


def _norm_statistics(arguments: Arguments, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """On the CPU, the statistics have the dtype of the parameters, which may be wider than the input's."""
    normalized, *statistics = results
    given = (arguments.get(name) for name in ("weight", "bias", "running_mean"))
    parameter = next((tensor for tensor in given if tensor is not None), None)
    if parameter is None or not normalized.is_cpu:
        return results
    return normalized, *(tensor.to(parameter.dtype) for tensor in statistics)


def _channel_norm(arguments: Arguments, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return _norm_statistics(arguments, _keeps_memory_format_on_cpu(arguments, results))


def _pad_gradient(arguments: Arguments, result: Tensor) -> Tensor:
    return _keeps_memory_format_on_cpu({"self": arguments["self"]}, result)


def _softmax_gradient(arguments: Arguments, result: Tensor) -> Tensor:
    """Only a GPU's kernel heeds `input_dtype`."""
    return result.to(arguments["grad_output"].dtype).contiguous() if result.is_cpu else result


def _norm_gradients(arguments: Arguments, results: tuple[Tensor, ...]) -> tuple[Tensor | None, ...]:
    """The input's gradient has the input's format and dtype, and is None unless it is wanted."""
    if not arguments["output_mask"][0]:
        return None, *results[1:]
    source = arguments["input"]
    return _keeps_memory_format_on_cpu({"input": source}, results[0].to(source.dtype)), *results[1:]


def _seed_on_host(arguments: Arguments, results: tuple[Any, ...]) -> tuple[Any, ...]:
    """The backward pass of memory-efficient attention reads the generator's seed and offset on the host."""
    output, logsumexp, seed, offset, *sizes = results
    return output, logsumexp, seed.cpu(), offset.cpu(), *sizes


_OPERATORS: dict[Callable[[Arguments, Any], Any], str] = {
    _reshape: "view.default _unsafe_view.default",
    _keeps_memory_format_on_cpu: """
        group_norm.default reflection_pad3d.default replication_pad3d.default channel_shuffle.default
        native_channel_shuffle.default""",
    _contiguous_on_cpu: """
        max_pool1d.default isin.Tensor_Tensor
        glu_backward.default
        mse_loss_backward.default smooth_l1_loss_backward.default huber_loss_backward.default""",
    _softmax_gradient: "_softmax_backward_data.default _log_softmax_backward_data.default",
    _where: "where.self",
    _binary: """
        add.Tensor sub.Tensor mul.Tensor div.Tensor remainder.Tensor fmod.Tensor pow.Tensor_Tensor
        maximum.default minimum.default fmax.default fmin.default atan2.default hypot.default
        eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor
        bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor
        copysign.Tensor copysign.Scalar div.Tensor_mode floor_divide.default heaviside.default
        logaddexp.default logaddexp2.default logical_and.default logical_or.default logical_xor.default
        logit_backward.default""",
    _laid_out_as_clone: "index_fill.int_Scalar index_fill.int_Tensor",
    _index: "index.Tensor _unsafe_index.Tensor",
    _ldexp: "ldexp.Tensor",
    _batch_norm_with_updates: "_native_batch_norm_legit_functional.default",
    _channel_norm: """
        native_group_norm.default native_batch_norm.default _native_batch_norm_legit.default
        _native_batch_norm_legit.no_stats _native_batch_norm_legit_no_training.default""",
    _norm_statistics: "native_layer_norm.default",
    _pad_gradient: """
        reflection_pad2d_backward.default replication_pad2d_backward.default
        reflection_pad3d_backward.default replication_pad3d_backward.default""",
    _norm_gradients: "native_batch_norm_backward.default native_group_norm_backward.default",
    _seed_on_host: "_scaled_dot_product_efficient_attention.default _efficient_attention_forward.default",
}
_CORRECTIONS = {f"aten.{name}": correct for correct, names in _OPERATORS.items() for name in names.split()}


def applies_to(op: OpOverload) -> bool:
    return str(op) in _CORRECTIONS


def as_in_eager(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    correct = _CORRECTIONS.get(str(op))
    return correct(arguments, results) if correct else results
