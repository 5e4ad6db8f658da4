"""Runs a compiled call and eager on the same made-up values."""

import contextlib
import re
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from aten_aot import _native
from aten_aot._importer.meta import leaves
from aten_aot._inspect.accuracy import Difference, compare
from aten_aot._inspect.copies import duplicate, is_plain, widen
from aten_aot._inspect.document import first_line
from aten_aot._inspect.replay import values
from aten_aot._inspect.replay.alone import FakeCall
from aten_aot._inspect.replay.calls import map_values
from aten_aot._torch import schemas

_UNINITIALISED = re.compile(r"aten::(new_)?empty(_\w+)?|aten::resize(_as)?_?")
_SECONDS_OF_TIMING = 0.04
_MOST_ROUNDS = 200

# What a call leaves behind, by name: its results, and its tensors afterwards.
Effects = dict[str, Any]


class Trial:
    def __init__(self, call: FakeCall, model: _native.Model, device: str) -> None:
        self._call, self._model, self._device = call, model, device
        self.eager_refusal = ""  # set where a run in f64 stands in for eager's
        torch.manual_seed(0)
        self._arguments = map_values(self._moved, values.make_up(call.op, call.args, call.kwargs))

    def run_eager(self) -> Effects:
        try:
            return self._eager_effects(duplicate(self._arguments))
        except RuntimeError as error:
            # A trace from a GPU mixes dtypes in ways that the CPU's kernels refuse.
            floats = {tensor.dtype for tensor in self._call.inputs if tensor.is_floating_point()}
            if len(floats) < 2 or not (wide := self._run_wide()):
                raise
            self.eager_refusal = first_line(error)
        examples = _effects(dict(enumerate(leaves(self._call.results))), list(self._call.inputs))
        return {
            name: wide[name].to(example.dtype)
            for name, example in examples.items()
            if isinstance(example, Tensor) and wide.get(name) is not None
        }

    def run_compiled(self) -> Effects:
        inputs = _tensors(duplicate(self._arguments))
        self._model.prepare()
        torch.manual_seed(1)
        results = self._model.run(None, inputs)
        numbers = [n for n, example in enumerate(leaves(self._call.results)) if example is not None]
        return _effects(dict(zip(numbers, results, strict=True)), inputs)

    def judge(self, ours: Effects, eager: Effects) -> tuple[str, str, float | None]:
        """Return the accuracy, what is wrong, and the greatest absolute difference."""
        # Where an output mask asks for no gradient, either side may have one all the same.
        names = [name for name in ours if eager.get(name) is not None]
        if torch.Tag.inplace_view in self._call.op.tags:  # an artifact never reshapes its caller's tensor
            names = [name for name in names if name.startswith("result")]
        for name in names:
            if name.startswith("result") and _layout(ours[name]) != _layout(eager[name]):
                return "mismatch", f"{name} is {_layout(ours[name])} instead of {_layout(eager[name])}", None
        if _UNINITIALISED.fullmatch(schemas.schema_of(self._call.op).name):
            return "exact", "its values are uninitialised, so only its layout is compared", None
        found = {name: _compare(ours[name], eager[name]) for name in names}
        if faults := [name for name in names if found[name].verdict == "fault"]:
            wide = self._run_wide()
            found |= {name: compare(ours[name], eager[name], wide.get(name)) for name in faults}
        greatest = max((each.absolute for each in found.values()), default=0.0)
        for name, each in found.items():
            if each.verdict == "fault":
                return (
                    "mismatch",
                    f"{name}, {each.mismatched} of {each.count} elements: {each.reason}",
                    greatest,
                )
        return (
            "exact" if all(each.verdict == "exact" for each in found.values()) else "rounding",
            "",
            greatest,
        )

    def time(self) -> tuple[float, float]:
        """Return the median seconds of the compiled call and of eager, which take turns and are warm."""
        op = self._call.op
        runs: list[Callable[[Any, Any, list[Tensor]], Any]] = [
            lambda args, kwargs, inputs: self._model.run(None, inputs),
            lambda args, kwargs, inputs: op(*args, **kwargs),
        ]
        samples: list[list[float]] = [[], []]
        end = time.perf_counter() + _SECONDS_OF_TIMING
        while not samples[0] or (time.perf_counter() < end and len(samples[0]) < _MOST_ROUNDS):
            for run, times in zip(runs, samples, strict=True):
                # Repeated writes would drift to values that are invalid, or slow.
                given = duplicate(self._arguments) if schemas.declares_writes(op) else self._arguments
                args, kwargs, inputs = given[0], given[1], _tensors(given)
                start = self._now()
                run(args, kwargs, inputs)
                times.append(self._now() - start)
        return statistics.median(samples[0]), statistics.median(samples[1])

    def _now(self) -> float:
        if self._device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    def _moved(self, value: Any) -> Any:
        if not isinstance(value, Tensor) or self._device == "cpu":
            return value
        return values.storage_of(value).to(self._device).as_strided(value.shape, value.stride())

    def _eager_effects(self, arguments: Any) -> Effects:
        torch.manual_seed(1)
        results = self._call.op(*arguments[0], **arguments[1])
        return _effects(dict(enumerate(leaves(results))), _tensors(arguments))

    def _run_wide(self) -> Effects:
        """A random operator would draw other numbers, and some have no kernel for f64."""
        is_dropout_optional = schemas.takes(self._call.op, "dropout_p")
        if torch.Tag.nondeterministic_seeded not in self._call.op.tags or is_dropout_optional:
            with contextlib.suppress(RuntimeError, TypeError):
                return self._eager_effects(widen(self._arguments))
        return {}


def _tensors(arguments: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(arguments) if isinstance(leaf, Tensor)]


def _effects(results: dict[int, Any], inputs: list[Tensor]) -> Effects:
    """Every input counts: batch norm writes its statistics, although its schema does not say so."""
    named = {f"result {number}": result for number, result in results.items()}
    return named | {f"input {number} afterwards": tensor for number, tensor in enumerate(inputs)}


def _layout(value: Any) -> str:
    if not isinstance(value, Tensor) or not is_plain(value):
        return "no plain tensor"
    strides = [value.stride(dim) if size > 1 and value.numel() else 0 for dim, size in enumerate(value.shape)]
    return f"{value.dtype}{list(value.shape)} with strides {strides}"


def _compare(ours: Any, eager: Any) -> Difference:
    """Most inputs and many results are equal, which is quick to see."""
    plain = all(isinstance(each, Tensor) and is_plain(each) for each in (ours, eager))
    with contextlib.suppress(RuntimeError):  # not every dtype has a kernel
        if plain and ours.dtype == eager.dtype and torch.equal(ours, eager):
            return Difference("exact", eager.numel())
    return compare(ours, eager)
