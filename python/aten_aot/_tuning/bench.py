"""Compiles one model with any schedules, and races the results."""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from aten_aot import _compiler, _files, _native
from aten_aot._api import Exported
from aten_aot._compiled import EntryPoint
from aten_aot._inspect.accuracy import compare
from aten_aot._inspect.plan import read_plan
from aten_aot._inspect.profile.measure import Caller
from aten_aot._inspect.report.data import work_of
from aten_aot._scratch import Scratch
from aten_aot._torch.trees import tree_map

Choices = Mapping[str, str]  # schedules, by the digests of their kernels

_LEAST_ROUNDS = 3


class Build(NamedTuple):
    caller: Caller
    kernels: Mapping[int, str]  # the name behind each step
    titles: Mapping[str, str]  # what each kernel computes


class Times(NamedTuple):
    """Medians, in seconds."""

    call: float
    kernels: Mapping[str, float]  # of all their launches, by name


class Bench:
    def __init__(self, exported: Exported, example: tuple[Any, Any], scratch: Scratch) -> None:
        self.target = exported.target
        self._example = example
        self._source, self._weights = _files.stage_module(exported.module, scratch)
        self._schedules = scratch.new_file()
        self._expected: Sequence[Any] | None = None

    def list_kernels(self, choices: Choices) -> list[_compiler.ScheduledKernel]:
        self._write(choices)
        return _compiler.list_neighbours(self._source, self.target, self._schedules)

    def build(self, choices: Choices) -> Build:
        """Raise if its results are not those of the first build."""
        self._write(choices)
        with Scratch() as scratch:
            files = {"weights": self._weights, "schedules": self._schedules}
            path = scratch.new_file()
            _compiler.compile_file(self._source, path, self.target, True, (), True, "auto", **files)
            model = _native.Model.load(path)
        device = model.device()
        args, kwargs = tree_map(lambda x: x.to(device) if torch.is_tensor(x) else x, self._example)
        entry = EntryPoint(model, None)
        inputs = entry.signature.flatten(args, kwargs, entry.optional)
        caller = Caller(model, None, inputs)
        outcome = caller.outcome()
        if self._expected is None:
            self._expected = outcome
        if any(compare(*pair).verdict == "fault" for pair in zip(outcome, self._expected, strict=True)):
            raise RuntimeError("its results differ from those of the default schedules")
        plan = read_plan(model, None, model.function_for(None, inputs))
        steps = [step for step in plan.steps if step.kind == "kernel"]
        titles = {
            step.name: ", ".join(dict.fromkeys(node.operator for node in work_of(plan, step)))
            for step in steps
        }
        return Build(caller, {step.id: step.name for step in steps}, titles)

    def race(self, builds: Sequence[Build], seconds: float) -> list[Times]:
        """They take turns, so that a change in the machine's speed reaches all alike."""
        samples: list[list[Times]] = [[] for _ in builds]
        end = time.monotonic() + seconds
        while len(samples[0]) < _LEAST_ROUNDS or time.monotonic() < end:
            for build, own in zip(builds, samples, strict=True):
                build.caller.call(watched=False)  # the other has pushed its weights out of the caches
                # Watching waits for a GPU after each step, and keeps kernels from running in turns.
                whole = build.caller.call(watched=False)
                timing = build.caller.call(watched=True)
                kernels: dict[str, float] = defaultdict(float)
                for step, duration in timing.by_step().items():
                    if step in build.kernels:
                        kernels[build.kernels[step]] += duration / 1e9
                own.append(Times(whole.duration / 1e9, kernels))
        return list(map(_median, samples))

    def _write(self, choices: Choices) -> None:
        entries = [{"kernel": digest, "schedule": schedule} for digest, schedule in choices.items()]
        self._schedules.write_text(json.dumps({"schedules": entries}))


def _median(samples: Sequence[Times]) -> Times:
    kernels = {name: statistics.median(each.kernels[name] for each in samples) for name in samples[0].kernels}
    return Times(statistics.median(each.call for each in samples), kernels)
