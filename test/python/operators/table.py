"""A table of cases, which becomes one compiled model."""

import inspect
import linecache
from dataclasses import dataclass

import torch
from torch.export import Dim
from torch.utils._pytree import tree_map

F32 = (torch.float32,)
FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
ALL = (*FLOATS, *INTEGERS, torch.bool)
# One of each kind, for operators that treat the others alike.
KINDS = (torch.float32, torch.bfloat16, torch.int64, torch.uint8, torch.bool)

INF, NAN = torch.inf, torch.nan


@dataclass(frozen=True)
class Case:
    label: str
    function: object
    inputs: tuple[str, ...]


def each(names, inputs):
    """A case for each of these ATen operators, called on the inputs with these names."""
    return [Case(name, getattr(torch.ops.aten, name), tuple(inputs.split())) for name in names.split()]


def copied(cases):
    """Copy each result. A view that is returned as it is would need no kernel."""

    def copying(case):
        return Case(case.label, lambda *args: tree_map(torch.clone, case.function(*args)), case.inputs)

    return [copying(_as_case(case)) for case in cases]


def random(dtype, *shape):
    """Floats are multiples of 1/8, so that short sums of them are exact in any order."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_floating_point:
        return ((torch.randn(shape) * 16).round() / 8 + 0.0).to(dtype)
    return torch.randint(-100, 100, shape).to(dtype)


class Table:
    """Runs each case in each of `dtypes` that eager accepts for it.

    inputs: takes a dtype and returns tensors by name.
    cases: lambdas, whose parameters name the inputs that they take, or what `each` returns.
    sizes: makes the model dynamic. It is exported with `inputs(dtype, sizes[0])`, and run at every size.
    options: those of `check`.
    """

    def __init__(self, name, inputs, dtypes, cases, sizes=(), **options):
        self.name, self.options = name, options
        self._inputs, self._dtypes, self._sizes = inputs, dtypes, sizes
        self._cases = [_as_case(case) for case in cases]

    def build(self):
        """Return a function, its arguments for each call, and their dynamic shapes."""
        calls = [self._make_inputs(*size) for size in [(size,) for size in self._sizes] or [()]]
        runs = []
        for case in self._cases:
            accepted = [dtype for dtype in self._dtypes if _eager_accepts(case, dtype, calls[0])]
            assert accepted, f"eager refuses every dtype for {case.label}"
            runs += [(case, dtype) for dtype in accepted]
        keys = list(dict.fromkeys((dtype, name) for case, dtype in runs for name in case.inputs))

        def function(*args):
            tensors = dict(zip(keys, args, strict=True))
            return {f"{case.label} in {dtype}": _run(case, dtype, tensors) for case, dtype in runs}

        arguments = [tuple(call[key] for key in keys) for call in calls]
        shapes = [_dynamic_dims(same) for same in zip(*arguments, strict=True)] if self._sizes else None
        return function, arguments, shapes

    def _make_inputs(self, *size):
        return {(d, name): t for d in self._dtypes for name, t in self._inputs(d, *size).items()}


def _as_case(case):
    if isinstance(case, Case):
        return case
    line = linecache.getline(case.__code__.co_filename, case.__code__.co_firstlineno)
    return Case(line.partition(":")[2].strip(" ,\n"), case, tuple(inspect.signature(case).parameters))


def _run(case, dtype, tensors):
    results = case.function(*(tensors[dtype, name] for name in case.inputs))
    return list(results) if isinstance(results, tuple) else results


def _eager_accepts(case, dtype, tensors):
    try:
        _run(case, dtype, tensors)
    except RuntimeError:
        return False
    return True


def _dynamic_dims(tensors):
    sizes_by_dim = zip(*(t.shape for t in tensors), strict=True)
    return {dim: Dim.DYNAMIC for dim, sizes in enumerate(sizes_by_dim) if len(set(sizes)) > 1}
