"""Steps that write to `x`. Those that have a functional form sometimes take it, and leave `x` as it is."""

import re

import torch

from .program import Grade, names_in
from .steps import few, mask_for


def _content(d, x, shape, broadcasts=False, converts=False):
    """What to write, often from the old content of the same storage."""
    dtype = d.eager[x].dtype
    if d.chance(0.3) and (part := _part_of(d, d.eager.root(x), shape)):
        return d.define(f"{part} * 2") if dtype != torch.bool and d.chance(0.5) else part
    is_free = converts and dtype.is_floating_point and d.chance(0.3)
    return d.operand(shape, None if is_free else dtype, broadcasts)


def _part_of(d, whole, shape):
    sizes, items, left = d.shape(whole), [], list(shape)
    for dim, size in enumerate(sizes):
        if left and left[0] == size:
            items.append(":")
        elif left and len(set(left[0])) == 1 and left[0][0] <= min(size):
            start = d.random.randint(0, min(size) - left[0][0])
            items.append(f"{start}:{start + left[0][0]}")
        elif min(size) and len(left) < len(sizes) - dim:
            items.append(str(d.random.randrange(min(size))))
            continue
        else:
            return None
        left.pop(0)
    return d.move(f"{whole}[{', '.join(items)}]") if items and not left else None


def _write(d, x, call, grade=Grade.BITS, needs="True"):
    """`call` is a method, such as "add_(v1)". Eager's answer is open if what it reads overlaps `x`."""
    for operand in dict.fromkeys(names_in(call)):
        if not d.eager.holds(f"are_apart({x}, {operand})"):
            call = re.sub(rf"\b{operand}\b", d.move(f"{operand}.clone()"), call)
    apart = [f"are_apart({x}, {operand})" for operand in names_in(call)]
    if not call.startswith("copy_") and d.chance(0.12):
        d.define(f"{x}.{call.replace('_(', '(', 1)}", grade, needs)
    else:
        d.write(x, f"{x}.{call}", grade, " and ".join([f"has_distinct_places({x})", *apart, needs]))


def assign(d, x):
    _write(d, x, f"copy_({_content(d, x, d.shape(x), broadcasts=True, converts=True)})")


def update(d, x):
    other = d.scalar(x) if d.chance(0.3) else _content(d, x, d.shape(x), broadcasts=True, converts=True)
    _write(d, x, f"{d.one_of('add_', 'add_', 'sub_', 'mul_')}({other})")


def modify(d, x):
    _write(d, x, d.one_of("neg_()", "relu_()", "clamp_(-1, 2)", "logical_not_()", "tril_()"))


def fill(d, x):
    """This is defined even if `x` overlaps itself."""
    d.write(x, x + d.one_of(".zero_()", f".fill_({d.scalar(x)})"))


def masked(d, x):
    _write(d, x, f"masked_fill_({mask_for(d, x)}, {d.scalar(x)})")


def out(d, x):
    first = d.operand(d.shape(x), d.eager[x].dtype, broadcasts=False)
    second = _content(d, x, d.shape(x), broadcasts=True)
    needs = f"has_distinct_places({x}) and are_apart({x}, {first}) and are_apart({x}, {second})"
    d.write(x, f"torch.add({first}, {second}, out={x})", needs=needs)


def _accumulates(x, index, content):
    return {"grade": Grade.VALUE, "needs": f"accumulates_exactly({index}.numel(), {x}, {content})"}


def index_put(d, x):
    shape, accumulates = d.shape(x), d.chance(0.4)
    dim = d.dim(x)
    count, items = few(d, shape[dim]), ["None"] * dim
    index = d.indices([count], shape[dim], distinct=not accumulates, wraps=True)
    items.append(index)
    if dim + 1 < len(shape) and d.chance(0.3):
        items.append(d.indices([count], shape[dim + 1], wraps=True))
    content = _content(d, x, [*shape[:dim], count, *shape[len(items) :]], broadcasts=True)
    if dim == 0:
        options = _accumulates(x, index, content) if accumulates else {}
        _write(d, x, f"index_put_([{', '.join(items)}], {content}, {accumulates})", **options)
    elif not accumulates:
        needs = f"has_distinct_places({x}) and are_apart({x}, {content})"
        place = ", ".join(items).replace("None", ":")
        d.write(x, f"{x}[{place}] {d.one_of('=', '=', '+=')} {content}", needs=needs)


def along(d, x):
    dim, shape = d.dim(x), d.shape(x)
    name = d.one_of("index_copy_", "index_copy_", "index_add_", "index_fill_")
    size, shape[dim] = shape[dim], few(d, shape[dim])
    index = d.indices([shape[dim]], size, distinct=name == "index_copy_")
    content = d.scalar(x) if name == "index_fill_" else _content(d, x, shape)
    options = _accumulates(x, index, content) if name == "index_add_" else {}
    _write(d, x, f"{name}({dim}, {index}, {content})", **options)


def scatter(d, x):
    dim, shape = d.dim(x), d.shape(x)
    form = d.one_of("tensor", "tensor", "scalar", "add", "amax")
    sizes = [few(d, size) if i == dim or d.chance(0.3) else size for i, size in enumerate(shape)]
    index = d.indices([*sizes[:dim], *sizes[dim + 1 :], sizes[dim]], shape[dim], distinct=form == "tensor")
    moved = f"{index}.movedim(-1, {dim})" if dim < len(shape) - 1 else index
    content = d.scalar(x) if form == "scalar" else _content(d, x, sizes)
    if form == "add":
        needs = f"accumulates_exactly({index}.size(-1), {x}, {content})"
        _write(d, x, f"scatter_add_({dim}, {moved}, {content})", Grade.VALUE, needs)
    elif form == "amax":
        _write(d, x, f"scatter_reduce_({dim}, {moved}, {content}, 'amax')", Grade.VALUE)
    else:
        _write(d, x, f"scatter_({dim}, {moved}, {content})")


WRITES = {assign: 5, update: 4, modify: 1, fill: 1.5, masked: 1, out: 0.7, index_put: 4, along: 3, scatter: 3}
