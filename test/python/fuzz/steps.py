"""Steps that compute a new tensor from `x`."""

import torch

from .draft import DTYPES, varies
from .eager import Unsuitable
from .program import Grade

# Elementwise


def unary(d, x):
    method = d.one_of("neg", "abs", "relu", "floor", "sign", "square", "bitwise_not", "logical_not", "clamp")
    return d.define(f"{x}.{method}({'-1, 2' if method == 'clamp' else ''})")


def cast(d, x):
    dtype, needs = d.random.choice(DTYPES), "True"
    if d.eager[x].is_floating_point() and not dtype.is_floating_point and dtype != torch.bool:
        limits = torch.iinfo(dtype)
        needs = f"within({x}, {limits.min // 2}, {limits.max // 2})"
    return d.define(f"{x}.to({dtype})", needs=needs)


def with_scalar(d, x):
    scalar = d.spell(x, d.dim(x)) if d.chance(0.15) else d.scalar(x)
    operator = d.one_of("+", "-", "*", "*", "/", ">", "==", "%", "//")
    if operator in ("%", "//") and d.eager[x].is_floating_point():
        scalar = d.one_of(2, -2, 0.5)
    return d.define(f"{x} {operator} {scalar}", Grade.VALUE if operator in ("%", "//") else Grade.BITS)


def binary(d, x):
    y = d.operand(d.shape(x), d.eager[x].dtype if d.chance(0.6) else None)
    first, second = d.random.sample([x, y], 2)
    if d.chance(0.15):
        return d.define(f"torch.{d.one_of('maximum', 'minimum')}({first}, {second})", Grade.VALUE)
    operator = d.one_of("+", "+", "+", "-", "-", "*", "*", "<", ">=", "!=", "&", "^")
    is_wide = all(d.eager[name].dtype in (torch.float32, torch.float64) for name in (x, y))
    is_smooth = operator == "*" and is_wide and d.eager[x].dtype == d.eager[y].dtype
    return d.define(f"{first} {operator} {second}", is_smooth=is_smooth)


def outer(d, x):
    """Both operands are broadcast."""
    dim = d.random.randint(0, d.eager[x].dim())
    shape = [d.size()] + [d.fixed(1)] * (d.eager[x].dim() - dim)
    return d.define(f"{x}.unsqueeze({dim}) {d.one_of('+', '*')} {d.operand(shape, broadcasts=False)}")


def mask_for(d, x):
    other = d.operand(d.shape(x))
    return other if d.eager[other].dtype == torch.bool else d.define(f"{other} > 0")


def choose(d, x):
    mask = mask_for(d, x)
    if d.chance(0.4):
        return d.move(f"{x}.masked_fill({mask}, {d.scalar(x)})")
    return d.move(f"torch.where({mask}, {x}, {d.operand(d.shape(x), d.eager[x].dtype)})")


def position(d, x):
    dim = d.dim(x)
    ones = ", None" * (d.eager[x].dim() - 1 - dim)
    return d.define(f"{x} {d.one_of('+', '*', '<')} torch.arange({d.spell(x, dim)})[:{ones}]")


def _approximate(d, x, method):
    limit = 3 if d.eager[x].dtype == torch.float16 else 12  # beyond it, results are subnormal or sensitive
    if not d.eager[x].is_floating_point():
        x = d.define(f"{x}.float()")
    return d.define(f"{x}.{method}", Grade.CLOSE, f"within({x}, -{limit}, {limit})")


def function(d, x):
    return _approximate(d, x, d.one_of("exp()", "sigmoid()", "tanh()"))


# Reductions


def _reduced(d, x):
    """The arguments of a reduction, and the number of terms of each result."""
    rank = d.eager[x].dim()
    if not rank or d.chance(0.1):
        return "", f"{x}.numel()"
    dims = sorted(d.random.sample(range(rank), min(rank, d.one_of(1, 1, 1, 2, 2, 3))))
    return f"{dims}, keepdim={d.chance(0.5)}", " * ".join(f"{x}.size({dim})" for dim in dims)


def _back(d, x, reduced):
    """Use a reduction as a norm does, which makes a kernel of several phases."""
    if d.eager[reduced].dim() in (0, d.eager[x].dim()) and d.chance(0.6):
        return d.define(f"{x} {d.one_of('-', '*', '+', '>=')} {reduced}")
    return reduced


def total(d, x):
    arguments, count = _reduced(d, x)
    name = "mean" if d.eager[x].is_floating_point() and d.chance(0.2) else "sum"
    return _back(d, x, d.define(f"{x}.{name}({arguments})", Grade.VALUE, f"sums_exactly({count}, {x})"))


def extreme(d, x):
    name = d.one_of("amax", "amax", "amin", "any", "all")
    code = f"{x}.{name}({_reduced(d, x)[0]})"
    return _back(d, x, d.define(code, Grade.VALUE, is_smooth=name in ("amax", "amin")))


def arg_extreme(d, x):
    arguments = f"{d.dim(x)}, keepdim={d.chance(0.5)}"
    form = d.one_of("argmax({})", "argmin({})", "max({}).values", "min({}).indices", "argmax()")
    return d.define(f"{x}.{form.format(arguments)}", Grade.VALUE)


def softmax(d, x):
    return _approximate(d, x, f"softmax({d.one_of(-1, d.dim(x))})")


def scan(d, x):
    dim = d.dim(x)
    return d.define(f"{x}.cumsum({dim})", Grade.VALUE, f"sums_exactly({x}.size({dim}), {x})")


def matmul(d, x):
    if not d.eager[x].dim() or not d.eager[x].is_floating_point():
        raise Unsuitable(x)
    shape, dtype, other = d.shape(x), d.eager[x].dtype, d.size()
    batch = shape[:-2] if d.chance(0.5) else []
    form, sizes = d.one_of(
        ("{x} @ {y}", [*batch, shape[-1], other]),
        ("{x} @ {y}", [shape[-1]]),
        ("{x} @ {y}.mT", shape),
        ("F.linear({x}, {y})", [other, shape[-1]]),
    )
    y = d.operand(sizes, dtype, broadcasts=False)
    return d.define(form.format(x=x, y=y), Grade.VALUE, f"sums_exactly({x}.size(-1), {x}, {y})")


# Movement


def copy(d, x):
    dim, rank = d.dim(x), d.eager[x].dim()
    forms = ["clone()", "contiguous()", f"flip({dim})", f"roll({d.one_of(1, -2, 5)}, {dim})"]
    forms += [f"repeat({[d.one_of(1, 1, 2, 3) for _ in range(rank)]})", f"repeat_interleave(2, {dim})"]
    forms += [f"{d.one_of('tril', 'triu')}({d.one_of(0, 1, -1)})"]
    return d.move(f"{x}.{d.random.choice(forms)}")


def cat(d, x):
    dim, shape, parts = d.dim(x), d.shape(x), [x]
    name = d.one_of("cat", "cat", "cat", "stack")
    for _ in range(d.one_of(1, 1, 2)):
        if name == "cat" and d.chance(0.5):
            shape[dim] = d.size()
        parts.append(d.operand(list(shape), d.eager[x].dtype if d.chance(0.85) else None, broadcasts=False))
    d.random.shuffle(parts)
    is_smooth = len({d.eager[part].dtype for part in parts}) == 1
    return d.define(f"torch.{name}([{', '.join(parts)}], {dim})", is_smooth=is_smooth)


def pad(d, x):
    rank = d.eager[x].dim()
    if rank in (2, 3, 4) and d.chance(0.3):
        widths = [d.one_of(0, 1, 2) for _ in range(4 if rank == 4 else 2)]
        return d.move(f"F.pad({x}, {widths}, {d.one_of('reflect', 'replicate', 'circular')!r})")
    widths = [d.one_of(0, 0, 1, 1, 2, 3, 8, -1) for _ in range(2 * (d.dim(x) + 1))]
    return d.move(f"F.pad({x}, {widths}, value={d.one_of(0, d.scalar(x))})")


def few(d, size):
    """A size that is at most `size`."""
    if varies(size) and (not min(size) or d.chance(0.3)):
        return size
    return d.fixed(min(*size, d.one_of(1, 1, 2, 3, 5, 9, 40)))


def gather(d, x):
    dim, shape = d.dim(x), d.shape(x)
    count = d.size() if min(shape[dim]) and d.chance(0.5) else few(d, shape[dim])
    form = d.one_of("select", "gather", "index", "pair", "computed")
    if form == "select":
        index = d.indices([count], shape[dim], dtype=d.one_of(torch.int64, torch.int32))
        return d.move(f"{x}.index_select({dim}, {index})")
    if form == "gather":
        sizes = [
            count if i == dim else size if d.chance(0.8) else few(d, size) for i, size in enumerate(shape)
        ]
        return d.move(f"{x}.gather({dim}, {d.indices(sizes, shape[dim])})")
    items = [":"] * len(shape)
    if form == "computed":
        other = d.pick(lambda name: d.eager[name].dtype in (torch.int64, torch.int32))
        items[dim] = f"{other} % {d.spell(x, dim)}"
    else:
        items[dim] = d.indices([count] + [d.fixed(d.one_of(1, 3))] * d.chance(0.3), shape[dim], wraps=True)
    if form == "pair" and (second := d.dim(x)) != dim:
        items[second] = d.indices([d.one_of(count, d.fixed(1))], shape[second], wraps=True)
    return d.move(f"{x}[{', '.join(items)}]")


ELEMENTWISE = {unary: 2, cast: 2, with_scalar: 3, binary: 7, outer: 1, choose: 1.5, position: 1, function: 1}
REDUCTIONS = {total: 6, extreme: 3, arg_extreme: 1.5, softmax: 3, scan: 1, matmul: 4}
MOVEMENT = {copy: 4, cat: 3, pad: 3, gather: 4}
