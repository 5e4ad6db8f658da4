"""A program is straight-line Python over tensors named v0, v1, ..., with the data of a few calls."""

import contextlib
import enum
import math
import re
from dataclasses import dataclass, field, replace

import torch


class Grade(enum.IntEnum):
    """How closely a correct compiler must match eager."""

    BITS = 0
    VALUE = 1  # but for the sign of a zero, which depends on the order of a sum or a maximum
    CLOSE = 2  # to a few units in the last place


class Kind(enum.StrEnum):
    STATIC = enum.auto()
    DYNAMIC = enum.auto()  # exported with dynamic sizes, and called with those that export admits
    EDGES = enum.auto()  # compiled as a module, and called with sizes of 0 and 1
    CONTROL = enum.auto()  # has a branch or a loop with tensor literals
    DEFAULTS = enum.auto()  # depends on the default dtype
    TRAINING = enum.auto()  # goes through torch.compile, forward and backward


@contextlib.contextmanager
def default_dtype(dtype):
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


@dataclass(frozen=True)
class Setting:
    """Only programs with the same setting share a module."""

    kind: Kind = Kind.STATIC
    dtype: torch.dtype = torch.float32  # the default in eager, and while the program is compiled
    call_dtype: torch.dtype = torch.float32  # the default while the compiled model runs
    autocast: torch.dtype | None = None

    @contextlib.contextmanager
    def in_force(self):
        with default_dtype(self.dtype), torch.autocast("cpu", self.autocast, self.autocast is not None):
            yield

    def __str__(self):
        return f"Setting(Kind.{self.kind.name}, {self.dtype}, {self.call_dtype}, {self.autocast})"


def noise(seed, shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def sample(seed, shape, dtype, order=None, gaps=0, repeated=None, below=None, distinct=False, wraps=False):
    """A tensor of small integers or halves, whose sums are exact in any order.

    order: its dimensions in memory, outermost first.
    gaps: unused elements before it, and after each of its rows.
    repeated: a dimension with a stride of 0.
    below: makes indices into a dimension of this size, which may be `distinct`, or negative if it `wraps`.
    """
    generator = torch.Generator().manual_seed(seed)
    strides, room = [0] * len(shape), 1
    for dim in reversed(order or range(len(shape))):
        if dim != repeated:
            strides[dim] = room
            room = room * max(shape[dim], 1) + gaps
    if below is not None:
        return _indices(generator, shape, below, distinct, wraps).to(dtype)
    low, high = {torch.bool: (0, 2), torch.uint8: (0, 12)}.get(dtype, (-6, 7))
    memory = torch.randint(low, high, (room + gaps,), generator=generator).to(dtype)
    memory = memory / 2 if dtype.is_floating_point else memory
    # Unlike a view, this does not make export replay it with symbolic sizes, which is slow.
    return torch.empty(0, dtype=dtype).set_(memory.untyped_storage(), gaps, shape, strides)


def _indices(generator, shape, below, distinct, wraps):
    if not math.prod(shape):
        return torch.zeros(shape, dtype=torch.int64)
    if distinct:  # along the last dimension
        order = torch.rand(*shape[:-1], below, generator=generator, dtype=torch.float32).argsort(-1)
        indices = order.narrow(-1, 0, shape[-1]).clone(memory_format=torch.contiguous_format)
    else:
        indices = torch.randint(below, shape, generator=generator)
    return indices - below * torch.randint(2, shape, generator=generator) if wraps else indices


def names_in(code):
    return re.findall(r"\bv\d+\b", code)


@dataclass(frozen=True)
class Source:
    """An input or a buffer."""

    name: str
    calls: tuple[str, ...]  # the expression that makes it, for each call
    dynamic: tuple[int, ...] = ()
    is_buffer: bool = False

    def make(self, call):
        return eval(self.calls[call], {"torch": torch, "sample": sample, "noise": noise})


@dataclass(frozen=True)
class Line:
    code: str
    defines: str | None = None
    writes: str | None = None
    grade: Grade = Grade.BITS
    # A condition from eager.py, without which eager's answer is only one of several right ones.
    needs: str = "True"
    # It keeps a small relative error small, so its operands need not be exact.
    is_smooth: bool = False

    def __str__(self):
        return f"{self.defines} = {self.code}" if self.defines else self.code


@dataclass(frozen=True)
class Program:
    seed: int
    sources: tuple[Source, ...]
    lines: tuple[Line, ...]
    results: tuple[str, ...]
    call_count: int  # the first call is export's example
    setting: Setting = field(default_factory=Setting)

    @property
    def name(self):
        return f"program_{self.seed}"

    def function(self):
        header = f"def {self.name}({', '.join(source.name for source in self.sources)}):"
        return "\n    ".join([header, *map(str, self.lines), f"return [{', '.join(self.results)}]"])

    def pruned(self):
        """Without what nothing uses, and without what uses something that is gone."""
        known, lines = {source.name for source in self.sources}, []
        for line in self.lines:
            if known.issuperset(names_in(line.code)):
                known.add(line.defines)
                lines.append(line)
        results = tuple(name for name in self.results if name in known)
        used, kept = set(results), []
        for line in reversed(lines):
            if line.writes or line.defines in used:
                used.update(names_in(line.code))
                kept.insert(0, line)
        sources = tuple(source for source in self.sources if source.name in used)
        return replace(self, sources=sources, lines=tuple(kept), results=results)
