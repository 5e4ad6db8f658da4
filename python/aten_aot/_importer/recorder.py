"""Records the operators that a function runs on fake tensors."""

import contextlib
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import torch

from aten_aot._importer import corrections, probes
from aten_aot._importer.meta import Meta, describe, leaves, map_leaves, meta_of
from aten_aot._torch import fakes, modes, operators, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.tensors import storage_id

_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


@dataclass(frozen=True)
class Slot:
    """A tensor in a trace. The arguments come first, then each step's results."""

    index: int
    meta: Meta
    storage: int  # equal for slots that share memory


@dataclass
class Step:
    op: OpOverload
    arguments: schemas.Arguments
    results: Any


@dataclass
class Trace:
    """Straight-line code, in which a Slot stands for each tensor and a Scalar for each symbolic number."""

    arguments: list[Slot]
    steps: list[Step]
    results: Any
    writes_arguments: bool
    effectful: bool


def slots(value: Any) -> list[Slot]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Slot)]


def described(value: Any) -> Any:
    return map_leaves(lambda leaf: leaf.meta if isinstance(leaf, Slot) else leaf, value)


def _storages(value: Any) -> set[int]:
    return {slot.storage for slot in slots(value)}


class Recorder(modes.DispatchMode):
    """Expands composites, apart from the declared ones, and records all else.

    It must run below autograd, which would expand composites before they arrive. `prefer_python` chooses
    PyTorch's Python versions of them. These cope with symbolic sizes, but only the C++ ones are what eager
    runs: the Python dropout, for one, returns a copy where eager returns its argument.
    """

    def __init__(self, declared: Container[str], arguments: list[torch.Tensor], prefer_python: bool) -> None:
        super().__init__()
        self._declared = declared
        self._prefer_python = prefer_python
        self._autocast = modes.is_autocast_enabled()
        self._tensors: list[torch.Tensor] = []  # keeps the identities below from being reused
        self._slots: dict[int, Slot] = {}
        self._steps: list[Step] = []
        self._arguments: list[Slot] = map_leaves(self._define, arguments)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace == "prim":
            return op(*args, **kwargs)
        if op is torch.ops.prims.convert_element_type.default:
            with self:  # its own version writes with a primitive, which has no kernel
                return torch.ops.aten._to_copy.default(args[0], dtype=args[1])
        if (eager_form := operators.eager_form(op)) and not schemas.declares_writes(op):
            with self:
                return eager_form(*args, **kwargs)
        if op is torch.ops.aten._to_copy.default and type(args[0]) in _NUMBER_DTYPES:
            with self:  # vmap converts a Python number as the tensor that stands for it
                return op(torch.scalar_tensor(args[0], dtype=_NUMBER_DTYPES[type(args[0])]), **kwargs)
        op = schemas.with_declared_aliasing(op)
        if operators.is_composite(op) and (str(op) not in self._declared or schemas.viewed_argument(op)):
            # Autocast applies to what a composite calls.
            resume = torch.overrides.enable_reentrant_dispatch if self._autocast else contextlib.nullcontext
            with self, resume():
                return operators.composite(op, prefer_python=self._prefer_python)(*args, **kwargs)
        if schemas.may_hide_writes(op) and (python_version := operators.python_composite(op)):
            with self:
                return python_version(*args, **kwargs)  # calls a variant whose schema is true

        bound = schemas.bind(op, args, kwargs)
        arguments = map_leaves(self._use, bound)
        results = corrections.as_in_eager(op, bound, op(*args, **kwargs))
        if str(op) not in self._declared:
            results = probes.as_in_eager(op, bound, results)
        asks_metadata = op.namespace == "aten" and isinstance(results, int | torch.SymInt | torch.SymBool)
        if not asks_metadata:
            self._steps.append(Step(op, arguments, map_leaves(self._define, results)))
        return results

    def _define(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return describe(value)
        slot = Slot(len(self._tensors), meta_of(value), storage_id(value))
        self._tensors.append(value)
        self._slots[id(value)] = slot
        return slot

    def _use(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return describe(value)
        if id(value) not in self._slots:
            # C++ and torch.tensor make such constants without the dispatcher.
            real = fakes.known_content(value)
            if real is None or real.dim() > 0:
                raise NotImplementedError("the trace holds a constant tensor")
            with modes.without_modes():
                arguments = {"s": real.item(), "dtype": real.dtype, "device": real.device}
            self._steps.append(Step(torch.ops.aten.scalar_tensor.default, arguments, self._define(value)))
        return self._slots[id(value)]

    def finish(self, results: Any) -> Trace:
        """Return the steps that the results, the arguments or an effect depend on."""
        results = map_leaves(self._use, results)
        given = _storages(self._arguments)
        trace = Trace(self._arguments, [], results, writes_arguments=False, effectful=False)
        needed, visible = set(slots(results)), given | _storages(results)
        for step in reversed(self._steps):
            names = schemas.written_arguments(step.op, step.arguments)
            written = _storages([step.arguments[name] for name in names])
            effectful = schemas.is_effectful(step.op, step.arguments)
            if effectful or written & visible or needed.intersection(slots(step.results)):
                trace.steps.append(step)
                trace.effectful |= effectful
                trace.writes_arguments |= bool(written & given)
                needed.update(slots(step.arguments))
                visible |= _storages(step.arguments)
        trace.steps.reverse()
        return trace
