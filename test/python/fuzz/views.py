"""Steps that give a view of `x`. A reshape may have to copy."""

import math

from .draft import varies
from .eager import Unsuitable


def _divisors(number):
    return [n for n in range(1, min(number, 130) + 1) if number % n == 0] or [1]


def reshape(d, x):
    """Regroup the static dimensions of a run, or merge or split dynamic ones."""
    shape, first = d.shape(x), d.dim(x)
    last = d.random.randrange(first, len(shape))
    if any(map(varies, shape[first : last + 1])):
        merged = list(map(math.prod, zip(*shape[first : last + 1], strict=True)))
        factor = d.random.choice(_divisors(math.gcd(*merged)))
        if factor == 1 or d.chance(0.4):
            return d.move(f"{x}.flatten({first}, {last})")
        middle = d.one_of([-1, factor], [factor, -1])
    else:
        count, middle = math.prod(size[0] for size in shape[first : last + 1]), []
        for _ in range(d.one_of(0, 1, 1, 2)):
            middle.append(d.random.choice(_divisors(count)))
            count //= middle[-1]
        middle.append(count)
    sizes = [d.spell(x, dim) for dim in range(len(shape))]
    sizes[first : last + 1] = map(str, middle)
    return d.move(f"{x}.{d.one_of('reshape', 'reshape', 'view')}({', '.join(sizes)})")


def permute(d, x):
    rank = d.eager[x].dim()
    if rank < 2:
        raise Unsuitable(x)
    first, second = d.random.sample(range(rank), 2)
    order = d.random.sample(range(rank), rank)
    return d.move(x + d.one_of(f".permute({order})", f".transpose({first}, {second})"))


def _range(d, size):
    """A slice, which a dynamic size may cut short."""
    number = size[0]
    start = d.random.randint(0, min(number // 2, 3) if varies(size) else max(number - 1, 0))
    stop = d.random.randint(min(start + 1, number), number)
    starts = ["", start, start, start - number]
    stops = ["", "", -1, stop] if varies(size) else ["", stop, stop, stop - number or "", number + 2]
    return f"{d.one_of(*starts)}:{d.one_of(*stops)}{d.one_of('', '', '', '', ':2', ':3')}"


def subscript(d, x):
    items, chosen = [], d.dim(x)
    for dim, size in enumerate(d.shape(x)):
        if dim != chosen and d.chance(0.7):
            items.append(":")
        elif min(size) and d.chance(0.35):
            items.append(str(d.random.randrange(-min(size), min(size))))
        else:
            items.append(_range(d, size))
    return d.move(f"{x}[{', '.join(items)}]")


def narrow(d, x):
    """A part whose place or length is the size of another tensor."""
    dim, other = d.dim(x), d.random.choice(d.values)
    size, own = d.spell(other, d.dim(other)), d.spell(x, dim)
    bounds = d.one_of(
        f"0, {size}", f"{size}, 1", f"{own} // 2, {own} - {own} // 2", f"{size}, {own} - {size}"
    )
    return d.move(f"{x}.narrow({dim}, {bounds})")


def unsqueeze(d, x):
    ones = [dim for dim, size in enumerate(d.shape(x)) if size == d.fixed(1)]
    if ones and d.chance(0.5):
        return d.move(f"{x}.squeeze({d.random.choice(ones)})")
    return d.move(f"{x}.unsqueeze({d.random.randint(0, d.eager[x].dim())})")


def expand(d, x):
    if d.fixed(1) not in d.shape(x):
        x = unsqueeze(d, x)
    sizes = [d.one_of(2, 3, 5, 8, 17) if size == d.fixed(1) else -1 for size in d.shape(x)]
    return d.move(f"{x}.expand({sizes})")


def unfold(d, x):
    dim = d.dim(x)
    size = d.random.randint(1, max(min(*d.shape(x)[dim], 9), 1))
    return d.move(f"{x}.unfold({dim}, {size}, {d.one_of(1, 2, size, size, size + 1)})")


def diagonal(d, x):
    return d.move(f"{x}.diagonal({d.one_of(0, 0, 1, -1, 2)}, {d.dim(x)}, {d.dim(x)})")


def split(d, x):
    dim = d.dim(x)
    size = d.shape(x)[dim]
    cut = d.random.randint(0, min(size))
    forms = [f"split([{cut}, {d.spell(x, dim)} - {cut}], {dim})", f"tensor_split(2, {dim})"]
    if not varies(size):
        forms += [f"split({size[0] // 3 + 1}, {dim})", f"chunk({d.one_of(2, 3)}, {dim})"]
        forms += [f"unbind({dim})"] * (size[0] < 6)
    return d.move(f"{x}.{d.random.choice(forms)}[{d.one_of(0, 1, -1)}]")


def as_strided(d, x):
    """A window within a dense storage. What lies in the gaps of an input is not the program's."""
    root, start = d.eager.root(x), d.eager[x].storage_offset()
    room = d.eager[root].numel()
    is_dense = room * d.eager[root].itemsize == d.eager[root].untyped_storage().nbytes()
    if any(map(varies, d.shape(root) + d.shape(x))) or not is_dense or 0 in d.eager[root].stride():
        raise Unsuitable(x)
    offset = ""
    if d.chance(0.5):
        start = d.random.randrange(room // 2 + 1)
        offset = f", {start}"
    sizes, strides, left = [], [], room - 1 - start
    for _ in range(d.one_of(1, 2, 2, 3)):
        sizes.append(d.one_of(2, 3, 4, 5, 8, 17))
        most = max(left, 0) // (sizes[-1] - 1)
        strides.append(d.one_of(min(1, most), d.random.randint(0, most), d.random.randint(0, most // 2)))
        left -= strides[-1] * (sizes[-1] - 1)
    return d.move(f"{x}.as_strided({sizes}, {strides}{offset})")


VIEWS = {
    reshape: 5,
    permute: 4,
    subscript: 7,
    narrow: 1,
    unsqueeze: 1,
    expand: 1,
    unfold: 1.5,
    diagonal: 1.5,
    split: 2,
    as_strided: 1.5,
}
