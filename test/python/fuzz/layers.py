"""The layers of a network that is trained under autocast. Its buffers are the running statistics."""

import math

from .eager import Unsuitable
from .program import Grade

_WIDTHS = [4, 6, 8, 12, 17]
_FEWEST_TERMS = 6  # a norm over fewer would magnify rounding


def _define(d, code):
    return d.define(code, Grade.CLOSE, is_smooth=True)


def network_input(d):
    shape = [d.one_of(2, 3, 6), *(d.random.choice(_WIDTHS) for _ in range(d.one_of(1, 2, 2, 3, 3)))]
    layout = ".contiguous(memory_format=torch.channels_last)" * (len(shape) == 4 and d.chance(0.3))
    d.values.append(d.given(f"noise({d.random.randrange(1000)}, {shape}){layout}"))


def _weight(d, shape, scale=0.3, mean=0, chance=1, is_buffer=False):
    if not d.chance(chance):
        return None
    return d.given(f"noise({d.random.randrange(1000)}, {shape}) * {scale:.2} + {mean}", is_buffer)


def _affine(d, shape):
    weight = _weight(d, shape, mean=1, chance=0.8)
    return f"weight={weight}, bias={weight and _weight(d, shape, chance=0.8)}"


def _statistics(d, channels, chance):
    mean = _weight(d, [channels], chance=chance, is_buffer=True)
    return f"{mean}, {mean and _weight(d, [channels], 0.1, 1, is_buffer=True)}"


def _require(x, terms):
    if terms < _FEWEST_TERMS:
        raise Unsuitable(x)


def linear(d, x):
    inner, outer = d.eager[x].size(-1), d.random.choice(_WIDTHS)
    return _define(
        d, f"F.linear({x}, {_weight(d, [outer, inner], inner**-0.5)}, {_weight(d, [outer], chance=0.6)})"
    )


def convolution(d, x):
    rank, channels = d.eager[x].dim() - 2, d.eager[x].size(1)
    if not rank:
        raise Unsuitable(x)
    groups = d.one_of(1, 1, 1, channels)
    outer = channels if groups > 1 else d.random.choice(_WIDTHS)
    shape = [outer, channels // groups, *[d.one_of(1, 3)] * rank]
    weights = f"{_weight(d, shape, math.prod(shape[1:]) ** -0.5)}, {_weight(d, [outer], chance=0.5)}"
    return _define(d, f"F.conv{rank}d({x}, {weights}, padding={shape[-1] // 2}, groups={groups})")


def attention(d, x):
    if d.eager[x].dim() < 3:
        raise Unsuitable(x)
    options = f"dropout_p={d.one_of(0.0, 0.0, 0.25)}, is_causal={d.chance(0.5)}"
    return _define(d, f"F.scaled_dot_product_attention({x} * 0.5, {x}.flip(-2), {x}, {options})")


def batch_norm(d, x):
    channels, trains = d.eager[x].size(1), d.chance(0.85)
    _require(x, d.eager[x].numel() // channels)
    statistics = _statistics(d, channels, 0.8 if trains else 1)
    return _define(d, f"F.batch_norm({x}, {statistics}, {_affine(d, [channels])}, training={trains})")


def instance_norm(d, x):
    channels = d.eager[x].size(1)
    _require(x, math.prod(d.eager[x].shape[2:]))
    return _define(d, f"F.instance_norm({x}, {_statistics(d, channels, 0.3)}, {_affine(d, [channels])})")


def group_norm(d, x):
    channels = d.eager[x].size(1)
    groups = d.random.choice([n for n in (1, 2, 3, channels) if channels % n == 0])
    _require(x, d.eager[x][0].numel() // groups)
    return _define(d, f"F.group_norm({x}, {groups}, {_affine(d, [channels])})")


def layer_norm(d, x):
    shape = list(d.eager[x].shape[-d.one_of(1, 1, 2) :])
    _require(x, math.prod(shape))
    if d.chance(0.3):
        return _define(d, f"F.rms_norm({x}, {shape}, {_weight(d, shape, mean=1, chance=0.8)}, 1e-5)")
    return _define(d, f"F.layer_norm({x}, {shape}, {_affine(d, shape)})")


def dropout(d, x):
    by_channel = {3: "dropout1d", 4: "dropout2d"}.get(d.eager[x].dim(), "dropout")
    name = d.one_of("dropout", "dropout", "dropout", by_channel, "alpha_dropout")
    return _define(d, f"F.{name}({x}, {d.one_of(0.1, 0.25, 0.5)}, training=True)")


def activation(d, x):
    """One with a kink would make a gradient jump where an operand rounds otherwise."""
    return _define(d, d.one_of(f"F.gelu({x})", f"F.silu({x})", f"{x}.tanh()", f"{x}.softmax(-1) * 4"))


def transpose(d, x):
    return _define(d, f"{x}.transpose({d.random.randrange(d.eager[x].dim() - 1)}, -1)")


def residual(d, x):
    other = d.pick(lambda name: name != x and d.shape(name) == d.shape(x))
    return _define(d, f"{x} + {other}")


PRODUCTS = {linear: 3, convolution: 4, attention: 1}
NORMS = {batch_norm: 4, layer_norm: 3, group_norm: 2, instance_norm: 1}
OTHERS = {activation: 3, transpose: 3, residual: 2, dropout: 2}
