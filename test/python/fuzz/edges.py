"""Programs that are called with dynamic sizes of 0 and 1, and steps that act otherwise at those sizes.

Their other steps make export assume nothing about sizes, so every call must be accepted.
"""

from . import steps, views, writes
from .draft import SMALL, Draft, varies
from .eager import Unsuitable

_TESTS = ["{} > 1", "{} == 1", "{} != 1", "{} >= 2", "{} < 2", "{} == 0", "{} > 0", "{}"]


class EdgeDraft(Draft):
    """All of its inputs share one or two dynamic sizes, as a batch and a length."""

    def __init__(self, random, setting):
        super().__init__(random, 4, setting)
        first, second, *others = random.sample([2, 3, 4, 5, 7, 9, 17, 33], 4)
        least = self.one_of(0, 0, 1)  # no maximum is defined at 0
        self.dynamic = [(first, 1, least, others[0])]
        if self.chance(0.35):
            self.dynamic.append((second, self.one_of(1, others[1]), others[1], self.one_of(1, least)))

    def size(self):
        return self.random.choice(self.dynamic) if self.chance(0.5) else self.fixed(self.random.choice(SMALL))

    def source(self, shape, dtype=None):
        if any(varies(size) and size not in self.dynamic for size in shape):
            raise Unsuitable(shape)
        return super().source(shape, dtype)

    def dynamic_dim(self, name):
        dims = [dim for dim, size in enumerate(self.shape(name)) if size in self.dynamic]
        if not dims:
            raise Unsuitable(name)
        return self.random.choice(dims)

    def condition(self):
        name = self.pick(lambda name: any(size in self.dynamic for size in self.shape(name)))
        if self.chance(0.15):
            return f"{name}.numel() {self.one_of('== 0', '> 0')}"
        return self.random.choice(_TESTS).format(f"{name}.size({self.dynamic_dim(name)})")


def branch(d, x):
    dim = d.dim(x)
    sides = [f"{x} * {d.scalar(x)}", f"{x}.flip({dim})", f"{x}.clone()", x, f"{x} - {x}.narrow({dim}, 0, 1)"]
    first, second = d.random.sample(sides[: 4 if varies(d.shape(x)[dim]) else 5], 2)
    return d.define(f"{first} if {d.condition()} else {second}")


def flag(d, x):
    """The answer is an argument, as attention's is_causal is."""
    return d.define(f"{x} + (2 if {d.condition()} else 5)")


def write_in_a_branch(d, x):
    call = d.one_of("neg_()", f"add_({d.scalar(x)})", "zero_()")
    d.write(x, f"{x}.{call} if {d.condition()} else None", needs=f"has_distinct_places({x})")


def squeeze(d, x):
    """The rank then differs between calls, so no later step takes the result."""
    dim = d.dynamic_dim(x)
    squeezed = x + d.one_of(f".squeeze({dim})", f".squeeze({dim})", ".squeeze()")
    d.define(squeezed + d.one_of("", " * 2", ".flip(0)", ".any(0)", ".unsqueeze(1) + 1"))
    d.values.pop()


def write_a_copy_or_not(d, x):
    """At a size of 1 the copy may be a view, so that the write reaches `x`."""
    dim = d.dynamic_dim(x)
    turned = f"{x}.transpose({dim}, {d.dim(x)})"
    y = d.move(turned + d.one_of(".contiguous()", ".contiguous()", ".reshape(-1)", ".flatten()"))
    d.one_of(writes.update, writes.modify, writes.fill)(d, y)
    d.values.append(x)


def flatten(d, x):
    first = d.dim(x)
    return d.move(f"{x}.flatten({first}, {d.random.randrange(first, d.eager[x].dim())})")


EDGES = {branch: 4, flag: 1, write_in_a_branch: 1.5, squeeze: 2, write_a_copy_or_not: 3}
FOR_ANY_SIZE = {
    **steps.ELEMENTWISE,
    **steps.REDUCTIONS,
    steps.cat: 2,
    flatten: 2,
    views.permute: 4,
    views.unsqueeze: 1,
    views.expand: 1,
    writes.update: 2,
    writes.masked: 1,
}
