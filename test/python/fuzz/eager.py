"""Runs a program in eager, line by line, and refuses a line whose answer PyTorch leaves open."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor

from .prelude import assigned, cond, dense, while_loop
from .program import Grade, Kind, names_in

GLOBALS = {"torch": torch, "F": F} | {f.__name__: f for f in (assigned, cond, dense, while_loop)}


class Unsuitable(Exception):
    """Eager raises, or a correct compiler could give another answer."""


def storage_of(tensor):
    return tensor.untyped_storage()._cdata


def _grain(tensor):
    """A power of two of which each element is a multiple."""
    wide = tensor.double()
    return next((2.0**-bits for bits in range(12) if not (wide * 2**bits).frac().any()), 0)


def _largest(tensor):
    return tensor.double().abs().max().item() if tensor.numel() else 0


def sums_exactly(count, first, second=None):
    """Whether no sum of `count` elements, or of their products, rounds. Then its order does not matter."""
    if not first.is_floating_point():
        return True
    factors = [first] if second is None else [first, second]
    steps = count * torch.finfo(first.dtype).eps / 2
    for factor in factors:
        if not (grain := _grain(factor)):
            return False
        steps *= _largest(factor) / grain
    return steps <= 1


def accumulates_exactly(count, target, terms):
    return sums_exactly(count + 1, torch.cat([target.flatten(), terms.flatten()]))


def within(tensor, low, high):
    return bool(((tensor.double() >= low) & (tensor.double() <= high)).all())


def _places(tensor):
    room = tensor.untyped_storage().nbytes() // tensor.itemsize
    return torch.arange(room).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).flatten()


def has_distinct_places(tensor):
    return tensor.is_contiguous() or _places(tensor).unique().numel() == tensor.numel()


def are_apart(first, second):
    return storage_of(first) != storage_of(second) or not torch.isin(_places(first), _places(second)).any()


CONDITIONS = {
    f.__name__: f for f in (sums_exactly, accumulates_exactly, within, has_distinct_places, are_apart)
}
MAX_ELEMENTS = 100_000


class Eager:
    """All calls of a program, run side by side."""

    def __init__(self, call_count, setting, sources=(), lines=()):
        self._setting = setting
        self.scopes = [GLOBALS | CONDITIONS for _ in range(call_count)]
        self._grades = {}  # by storage in the first call
        self._roots = {}  # for each name, the first one with the same storage
        for source in sources:
            self.add(source)
        for line in lines:
            self.run(line)

    @classmethod
    def of(cls, program):
        return cls(program.call_count, program.setting, program.sources, program.lines)

    def __getitem__(self, name):
        return self.scopes[0][name]

    def root(self, name):
        return self._roots[name]

    def grade(self, name):
        return self._grades.get(self._roots[name], Grade.BITS)

    def holds(self, condition):
        return all(eval(condition, scope) for scope in self.scopes)

    def add(self, source):
        self._roots[source.name] = source.name
        for call, scope in enumerate(self.scopes):
            try:
                scope[source.name] = source.make(call)
            except RuntimeError as error:
                raise Unsuitable(source) from error

    def run(self, line):
        """A write that is refused may have happened in part."""
        operands = names_in(line.code)
        grade = max(map(self.grade, operands), default=Grade.BITS)
        if grade == Grade.CLOSE and not line.is_smooth:
            raise Unsuitable(line)
        name, roots = line.defines or line.writes, set()
        for scope in self.scopes:
            try:
                if not eval(line.needs, scope):
                    raise Unsuitable(line)
                with self._setting.in_force(), warnings.catch_warnings(action="ignore"):
                    exec(str(line), scope)
            except (RuntimeError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
                raise Unsuitable(line) from error
            if not _is_tame(scope[name]):
                raise Unsuitable(line)
            shared = (self._roots[o] for o in operands if storage_of(scope[o]) == storage_of(scope[name]))
            roots.add(next(shared, name))
        # With a size of 0 or 1, a reshape may be a view where export saw a copy. Only a module tells.
        if self._setting.kind == Kind.EDGES:
            roots = roots - {name} or roots
        if len(roots) > 1:
            raise Unsuitable(line)
        self._roots[name] = roots.pop()
        if self[name].is_floating_point():
            self._grades[self._roots[name]] = max(grade, line.grade, self.grade(name))


def _is_tame(value):
    if not isinstance(value, Tensor) or value.numel() > MAX_ELEMENTS or value.dim() > 5:
        return False
    return not value.is_floating_point() or bool(value.isfinite().all())
