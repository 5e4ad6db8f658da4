"""A program that is being generated, and the random choices that all steps share."""

import math

import torch

from .eager import MAX_ELEMENTS, Eager, Unsuitable
from .program import Grade, Line, Program, Source, names_in

FLOATS = [torch.float32] * 6 + [torch.bfloat16, torch.bfloat16, torch.float16, torch.float64]
INTEGERS = [torch.int64, torch.int64, torch.int32, torch.int32, torch.int16, torch.int8, torch.uint8]
DTYPES = [*FLOATS, *FLOATS, *INTEGERS, torch.bool]

# Around the widths of vectors, warps and tiles, and long enough for a reduction to be split.
SMALL = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12]
MEDIUM = [15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65]
LARGE = [100, 127, 128, 129, 255, 256, 300, 513, 1024, 1031, 4099, 8192, 20011]


def varies(size):
    """A size is a tuple, with a number for each call."""
    return len(set(size)) > 1


class Draft:
    def __init__(self, random, call_count, setting):
        self.random = random
        self.call_count = call_count
        self.setting = setting
        self.eager = Eager(call_count, setting)
        self.sources, self.lines = [], []
        self.values = []  # the names that steps pick from
        self._count = 0
        self._smallest = random.choice([(0, 1), (1,), (1, 2, 3)])  # dynamic sizes in the last call

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *options):
        return self.random.choice(options)

    # Sizes

    def fixed(self, number):
        return (number,) * self.call_count

    def size(self):
        number = self.random.choice(self.random.choices([SMALL, MEDIUM, LARGE], [12, 5, 2])[0])
        if self.call_count == 1 or number == 1 or self.chance(0.5):
            return self.fixed(number)
        other = self.random.choice([n for n in SMALL + MEDIUM + LARGE[:6] if n not in (1, number)])
        return (number, other, self.random.choice(self._smallest))

    def new_shape(self):
        while True:
            shape = [self.size() for _ in range(self.one_of(1, 2, 2, 2, 3, 3, 3, 4))]
            is_dynamic = any(map(varies, shape))
            if math.prod(map(max, shape)) <= MAX_ELEMENTS // 3 and is_dynamic == (self.call_count > 1):
                return shape

    def shape(self, name):
        return list(zip(*(scope[name].shape for scope in self.eager.scopes), strict=True))

    def spell(self, name, dim):
        size = self.shape(name)[dim]
        return f"{name}.size({dim})" if varies(size) else str(size[0])

    def dim(self, name):
        if not self.eager[name].dim():
            raise Unsuitable(name)
        return self.random.randrange(self.eager[name].dim())

    # Values

    def pick(self, suits=lambda name: True):
        """A value, more likely a recent one, so that chains form."""
        names = list(filter(suits, self.values))
        if not names:
            raise Unsuitable(suits)
        return names[-1] if self.chance(0.6) else self.random.choice(names)

    def source(self, shape, dtype=None):
        dtype = dtype or self.random.choice(DTYPES)
        is_dynamic = any(map(varies, shape))
        is_buffer = not is_dynamic and self.chance(0.3)
        options = ""
        if len(shape) > 1 and self.chance(0.1 if is_buffer else 0.3):
            options += f", order={self.random.sample(range(len(shape)), len(shape))}"
        # Export fixes such strides, so they do not go with dynamic sizes.
        if shape and not is_dynamic and not is_buffer and self.chance(0.2):
            options += self.one_of(", gaps=1", ", gaps=3", f", repeated={self.random.randrange(len(shape))}")
        name = self._add(shape, dtype, [options] * self.call_count, is_buffer)
        self.values.append(name)
        return name

    def indices(self, shape, below, *, dtype=torch.int64, distinct=False, wraps=False):
        options = ", distinct=True" * distinct + ", wraps=True" * wraps
        is_buffer = not any(map(varies, [*shape, below])) and self.chance(0.2)
        return self._add(shape, dtype, [f", below={size}{options}" for size in below], is_buffer)

    def operand(self, shape, dtype=None, broadcasts=True):
        """A value that has this shape or broadcasts to it. One that exists is preferred."""

        def fits(name):
            own = self.shape(name)
            if len(own) > len(shape) or dtype not in (None, self.eager[name].dtype):
                return False
            pairs = zip(reversed(own), reversed(shape), strict=False)
            return all(a in (b, self.fixed(1)) for a, b in pairs) if broadcasts else own == shape

        names = list(filter(fits, self.values))
        if names and self.chance(0.65):
            return self.random.choice(names)
        if broadcasts and self.chance(0.5):
            kept = shape[self.random.randint(0, len(shape)) :] if self.chance(0.5) else shape
            shape = [self.fixed(1) if self.chance(0.3) else size for size in kept]
        return self.source(shape, dtype)

    def given(self, code, is_buffer=False):
        """A source that an expression makes, and that no step picks."""
        return self._keep(Source(self._name(), (code,), (), is_buffer))

    def scalar(self, name):
        if self.eager[name].is_floating_point():
            return self.one_of(2, -1, 3, 0.5, -1.5, 0.25, 0.3)
        return self.one_of(1, 2, 3, 5)

    def _name(self):
        self._count += 1
        return f"v{self._count - 1}"

    def _add(self, shape, dtype, options, is_buffer):
        if math.prod(map(max, shape)) > MAX_ELEMENTS:
            raise Unsuitable(shape)
        seed = self.random.randrange(1000)
        calls = tuple(
            f"sample({seed + (0 if is_buffer else call)}, {[size[call] for size in shape]}, {dtype}{more})"
            for call, more in enumerate(options)
        )
        dynamic = tuple(dim for dim, size in enumerate(shape) if varies(size))
        return self._keep(Source(self._name(), calls, dynamic, is_buffer))

    def _keep(self, source):
        self.eager.add(source)
        self.sources.append(source)
        return source.name

    # Lines

    def define(self, code, grade=Grade.BITS, needs="True", is_smooth=False):
        line = Line(code, self._name(), None, grade, needs, is_smooth)
        self.eager.run(line)
        self.lines.append(line)
        self.values.append(line.defines)
        return line.defines

    def move(self, code):
        """Define a value whose elements are those of its operands."""
        return self.define(code, is_smooth=True)

    def write(self, target, code, grade=Grade.BITS, needs="True"):
        line = Line(code, None, target, grade, needs)
        try:
            self.eager.run(line)
        except Unsuitable:
            self.eager = Eager(self.call_count, self.setting, self.sources, self.lines)
            raise
        self.lines.append(line)

    def _is_permuted_state(self, name, written):
        """State is stored contiguous, so the compiler refuses a result that shares a buffer that is not."""
        root = self.eager.root(name)
        is_buffer = any(source.name == root and source.is_buffer for source in self.sources)
        return is_buffer and root in written and not self.eager[root].is_contiguous()

    def finish(self, seed):
        used = {name for line in self.lines for name in names_in(line.code)}
        defined = [line.defines for line in self.lines if line.defines]
        # A write to a temporary shows only through its storage.
        roots = {self.eager.root(line.writes) for line in self.lines if line.writes}
        results = [n for n in defined if n not in used or self.chance(0.7 if n in roots else 0.07)]
        results = [self.move(f"{n}.clone()") if self._is_permuted_state(n, roots) else n for n in results]
        parts = map(tuple, (self.sources, self.lines, results))
        return Program(seed, *parts, self.call_count, self.setting).pruned()
