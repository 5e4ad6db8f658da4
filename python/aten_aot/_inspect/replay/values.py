"""Makes up the tensors of a call: random, but valid for the operator.

Each tensor is first drawn by what its parameter's name says. Then a rule of the operator replaces those that
must fit other arguments, such as indices and saved statistics.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from aten_aot._inspect.replay.calls import TensorSpec, map_values
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload

aten = torch.ops.aten

Arguments = dict[str, Any]
Rule = Callable[[str, Arguments], None]

# The range of floats, for "operator parameter". Others are drawn from the normal distribution.
_RANGES = (
    (r"\S+ (\w*var|rstd|\w*invstd|std|\w*scales?|total_weight|\w*exp_avg_sqs|state_steps)", 0.5, 1.5),
    (r"(log|log2|log10|log1p|sqrt|rsqrt|reciprocal|pow|float_power|\w*gamma|poisson) self", 0.5, 1.5),
    (r"(div|divide|true_divide|floor_divide|fmod|remainder|xlogy) other|addcdiv tensor2", 0.5, 1.5),
    (r"(nll_loss|cross_entropy|binary_cross_entropy)\w* (pos_)?weight", 0.5, 1.5),
    (r"(acosh|arccosh|mvlgamma) self", 2.0, 4.0),
    (r"(a(rc)?(cos|sin|tanh)|erfinv|logit\w*|special_ndtri|multinomial) self", 0.05, 0.95),
    (
        r"bernoulli (self|p)|binary_cross_entropy\w* (self|target)|(kl_div|cross_entropy\w*) target",
        0.05,
        0.95,
    ),
    (r"(sigmoid|tanh)_backward output|(nan)?quantile q", 0.05, 0.95),
    (r"\S+ grid", -1.1, 1.1),
)
_RULES: list[tuple[str, Rule]] = []


def make_up(op: OpOverload, args: tuple[Any, ...], kwargs: Arguments) -> tuple[tuple[Any, ...], Arguments]:
    """Replace each TensorSpec by a tensor on the CPU."""
    name = re.sub(r"^(foreach|unsafe)_", "", schemas.base_name(op).strip("_"))
    parameters = schemas.parameters(op)
    positional = [parameter.name for parameter in parameters[: len(args)]]
    made = {parameter.name: parameter.default_value for parameter in parameters}
    for parameter, value in (*zip(positional, args, strict=True), *kwargs.items()):
        made[parameter] = _drawn(value, f"{name} {parameter}")
    for pattern, rule in _RULES:
        if re.fullmatch(pattern, name):
            rule(name, made)
            break
    return tuple(made[each] for each in positional), {each: made[each] for each in kwargs}


def storage_of(tensor: Tensor) -> Tensor:
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def _drawn(value: Any, role: str) -> Any:
    def draw(spec: Any) -> Any:
        if not isinstance(spec, TensorSpec):
            return spec
        tensor = spec.empty("cpu")
        storage = storage_of(tensor)
        bounds = next((bounds for pattern, *bounds in _RANGES if re.fullmatch(pattern, role)), None)
        if spec.dtype.is_complex:
            storage.copy_(torch.randn(spec.extent, dtype=torch.complex64))
        elif not spec.dtype.is_floating_point:
            # No divisor is zero, and no product or shift overflows.
            low, high = (0, 2) if spec.dtype == torch.bool or role.endswith("mask") else (1, 6)
            storage.copy_(torch.randint(low, high, [spec.extent], dtype=torch.int8))
        else:
            wide = torch.empty(
                spec.extent, dtype=torch.float64 if spec.dtype.itemsize == 8 else torch.float32
            )
            storage.copy_(wide.uniform_(*bounds) if bounds else wide.normal_())
        return tensor

    return map_values(draw, value)


def _rule(pattern: str) -> Callable[[Rule], Rule]:
    """The first rule that matches the operator's name, without its outer underscores, is applied."""

    def register(rule: Rule) -> Rule:
        _RULES.append((pattern, rule))
        return rule

    return register


def _assign(tensor: Tensor | None, values: Tensor) -> None:
    """Unlike copy_, this takes a tensor whose elements overlap, and leaves one of another size alone."""
    if tensor is not None and tensor.numel() == values.numel():
        first = tuple(slice(None) if stride else slice(1) for stride in tensor.stride())
        tensor[first].copy_(values.reshape(tensor.shape)[first])


def _below(indices: Tensor, bound: int) -> None:
    storage_of(indices).random_(max(min(bound, torch.iinfo(indices.dtype).max), 1))


def _distinct(indices: Tensor, bound: int, dim: int | None = None) -> None:
    """Where two writes meet, either may win. So indices repeat, along `dim`, only if they must."""
    length = indices.numel() if dim is None else _size(indices, dim)
    order = torch.randperm(max(bound, 1))[torch.arange(length) % max(bound, 1)]
    if dim is not None and indices.ndim:
        shifts = torch.randint(max(bound, 1), (*indices.movedim(dim, -1).shape[:-1], 1))
        order = ((order + shifts) % max(bound, 1)).movedim(-1, dim)
    _assign(indices, order)


def _size(tensor: Tensor, dim: int) -> int:
    return tensor.shape[dim] if tensor.ndim else 1


@_rule(r"index|index_put(_impl)?|masked_index(_put_accumulate)?")
def _advanced_indices(name: str, made: Arguments) -> None:
    dim, values = 0, made.get("values")
    for index in made["indices"]:
        if index is not None and index.dtype in (torch.bool, torch.uint8):
            _assign(index, torch.rand(index.shape) < 0.5)
            if values is not None and values.ndim and len(made["indices"]) == 1:
                rows = made["self"].ndim - index.ndim + 1 == values.ndim and len(values) > 1
                if rows:  # one for each element that is chosen
                    _assign(index, torch.randperm(index.numel()) < len(values))
            dim += index.ndim
            continue
        if index is not None:
            overwrites = values is not None and not made.get("accumulate", True)
            (_distinct if overwrites else _below)(index, made["self"].shape[dim])
        dim += 1


@_rule(r"gather(_backward)?|index_(select|add|reduce|fill)|scatter_(add|reduce)|take_along_dim|take")
def _indices_along_a_dimension(name: str, made: Arguments) -> None:
    source, dim = made["self"], made.get("dim")
    _below(
        made["index" if "index" in made else "indices"], source.numel() if dim is None else _size(source, dim)
    )


@_rule(r"scatter|index_copy|put")
def _indices_to_overwrite(name: str, made: Arguments) -> None:
    bound = made["self"].numel() if name == "put" else _size(made["self"], made["dim"])
    _distinct(made["index"], bound, made["dim"] if name == "scatter" else None)


@_rule(r"(index_select|value_selecting_reduction)_backward")
def _indices_of_a_gradient(name: str, made: Arguments) -> None:
    if "index" in made:
        _below(made["index"], made["self_sizes"][made["dim"]])
    else:
        _distinct(made["indices"], made["sizes"][made["dim"]], made["dim"] if made["keepdim"] else None)


@_rule(r"embedding\w*")
def _embedding(name: str, made: Arguments) -> None:
    indices, offsets = made["indices"], made.get("offsets")
    rows = made.get("num_weights") or len(made["weight" if "weight" in made else "self"])
    _below(indices, rows)
    if offsets is None:
        return
    bags = len(made["grad"]) if "grad" in made else len(offsets) - bool(made.get("include_last_offset"))
    bounds = torch.arange(bags + 1) * indices.numel() // max(bags, 1)
    _assign(offsets, bounds[: len(offsets)])
    _assign(made.get("offset2bag"), torch.repeat_interleave(bounds.diff()))
    _assign(made.get("bag_size"), bounds.diff())
    if "maximum_indices" in made:
        _below(made["maximum_indices"], rows)


@_rule(r"nll_loss\w*|cross_entropy_loss|multi(label)?_margin_loss\w*")
def _class_targets(name: str, made: Arguments) -> None:
    scores, target = made["self"], made["target"]
    if target.is_floating_point():
        return
    _below(target, scores.shape[min(1, scores.ndim - 1)])
    if "total_weight" in made:
        counted = target[target != made["ignore_index"]].long()
        weights = torch.ones(counted.shape) if made["weight"] is None else made["weight"][counted].float()
        _assign(made["total_weight"], weights.sum())


@_rule(r"(adaptive_)?max_pool[23]d(_with_indices)?_backward")
def _pooling_indices(name: str, made: Arguments) -> None:
    if "indices" not in made:
        return
    forward, source = getattr(aten, name.removesuffix("_backward")), made["self"].float()
    if name.startswith("adaptive"):
        options = [made["grad_output"].shape[-2 if "2d" in name else -3 :]]
    else:
        options = [made[each] for each in ("kernel_size", "stride", "padding", "dilation", "ceil_mode")]
    _assign(made["indices"], forward(source, *options)[1])


@_rule(r"max_unpool[23]d")
def _unpooling_indices(name: str, made: Arguments) -> None:
    indices, sizes = made["indices"], made["output_size"]
    rows = torch.empty(indices.flatten(-len(sizes)).shape, dtype=indices.dtype)
    _distinct(rows, math.prod(sizes), -1)
    _assign(indices, rows)


@_rule(r"(native_|cudnn_)?(batch|layer|group)_norm_backward")
def _saved_statistics(name: str, made: Arguments) -> None:
    source = made["input"].double()
    if source.numel() == 0:
        return
    if "layer" in name:
        rows = source.reshape(-1, math.prod(made["normalized_shape"]))
    elif "group" in name:
        rows = source.reshape(made["N"] * made["group"], -1)
    else:
        rows = source.transpose(0, 1).flatten(1)
    variance, mean = torch.var_mean(rows, 1, correction=0)
    _assign(made.get("mean", made.get("save_mean")), mean)
    for inverse in ("rstd", "save_invstd", "save_var"):
        _assign(made.get(inverse), (variance + made.get("eps", 1e-5)).rsqrt())


@_rule(r"(log_)?softmax_backward_data")
def _saved_probabilities(name: str, made: Arguments) -> None:
    forward = torch.log_softmax if name.startswith("log") else torch.softmax
    _assign(made["output"], forward(made["output"].double(), made["dim"]))


@_rule(r"scaled_dot_product_flash_attention_for_cpu_backward")
def _saved_attention(name: str, made: Arguments) -> None:
    operands = (made[each] for each in ("query", "key", "value", "dropout_p", "is_causal"))
    forward = aten._scaled_dot_product_flash_attention_for_cpu
    out, logsumexp = forward(*operands, attn_mask=made["attn_mask"], scale=made["scale"])
    _assign(made["out"], out)
    _assign(made["logsumexp"], logsumexp)


@_rule(r"searchsorted|bucketize")
def _sorted_boundaries(name: str, made: Arguments) -> None:
    boundaries = made["boundaries" if name == "bucketize" else "sorted_sequence"]
    if made.get("sorter") is None:
        _assign(boundaries, boundaries.sort().values)
    else:
        _assign(made["sorter"], boundaries.argsort())


@_rule(r"repeat_interleave")
def _repeats(name: str, made: Arguments) -> None:
    repeats, total = made["repeats"], made.get("output_size")
    if isinstance(repeats, Tensor) and total is not None and repeats.numel() > 1:
        _assign(repeats, torch.randint(repeats.numel(), [total]).bincount(minlength=repeats.numel()))


@_rule(r"one_hot")
def _classes(name: str, made: Arguments) -> None:
    if made["num_classes"] > 0:
        _below(made["self"], made["num_classes"])


@_rule(r"sparse_coo_tensor\w*")
def _coordinates(name: str, made: Arguments) -> None:
    if made.get("size") and made.get("indices") is not None:
        for row, bound in zip(made["indices"], made["size"], strict=False):
            row.random_(max(bound, 1))


@_rule(r"(linalg_)?cholesky(_ex)?")
def _positive_definite(name: str, made: Arguments) -> None:
    matrix = made["self"]
    _assign(matrix, matrix @ matrix.mH + torch.eye(matrix.shape[-1]) * matrix.shape[-1])


@_rule(r"(functional_)?assert_async")
def _true(name: str, made: Arguments) -> None:
    storage_of(made["self"]).fill_(1)
