"""Runs an artifact on the subject's inputs, from a fresh load each time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

from aten_aot import _artifact, _native
from aten_aot._inspect.copies import duplicate
from aten_aot._inspect.plan import Step, read_plan
from aten_aot._inspect.verify.eager import has_changed
from aten_aot._inspect.verify.storage import has_elements, places_of
from aten_aot._inspect.verify.subject import Outcome, Subject, same_conditions
from aten_aot._torch.tensors import storage_id
from aten_aot._torch.trees import tree_map_only


@dataclass(frozen=True, eq=False)
class Launch:
    """One run of a step, be it a kernel or an eager call."""

    step: Step
    at_load: bool
    turn: int  # how often the step has run before, in a loop


Watcher: TypeAlias = Callable[[Launch, Sequence[tuple[int, int]], Sequence[Tensor | None]], None]


def _bytes(tensor: Tensor) -> Tensor:
    dense = tensor.resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def _storages_of_state(model: _native.Model, state: Mapping[str, Tensor], results: Sequence[Any]) -> set[int]:
    """A model only hands out copies of its state. But a result that shares its storage changes with it."""
    if not state:
        return set()
    before = {result: _bytes(result) for result in results if has_elements(result)}
    model.load_state({name: (_bytes(x) ^ 1).view(x.dtype).view(x.shape) for name, x in state.items()})
    storages = {storage_id(result) for result, old in before.items() if not torch.equal(_bytes(result), old)}
    model.load_state(state)
    return storages


class Artifact:
    def __init__(self, path: Path, subject: Subject) -> None:
        self.path = path
        self.model = _native.Model.load(path, defer=True)
        self._variant = None
        has_inputs = len(subject.inputs) == len(self.model.inputs(subject.entry))
        if has_inputs and self.model.variants(subject.entry):
            self._variant = self.model.function_for(subject.entry, subject.inputs)
        self.is_simulated = self.model.device_type == "cuda" and not torch.cuda.is_available()
        self.device = torch.device("cpu" if self.is_simulated else self.model.device_type)
        if self.device.type == subject.device.type:
            self.device = subject.device
        if self.model.device_type == "cuda":
            self.model = self._load()
        self.plan = read_plan(self.model, subject.entry, self._variant)
        self._subject = subject
        for what, given, wanted in (
            ("inputs", self.model.inputs(subject.entry), subject.input_names),
            ("results", self.model.outputs(subject.entry), subject.result_names),
        ):
            if len(given) != len(wanted):
                names = [info["name"] for info in given]
                raise ValueError(f"the artifact is of another model: its {what} are {names}, not {wanted}")

    def run(self, watcher: Watcher | None = None) -> Outcome:
        """The watcher also sees the init program."""
        subject, model = self._subject, self._load()
        with same_conditions():
            inputs = tree_map_only(Tensor, lambda tensor: tensor.to(self.device), duplicate(subject.inputs))

            def call() -> list[Any]:
                with same_conditions():
                    model.prepare()
                return model.run(subject.entry, inputs)

            results = call() if watcher is None else _native.watch_steps(call, self._adapt(model, watcher))
            named, state = dict(zip(subject.result_names, results, strict=True)), model.state()
            given = dict(zip(subject.input_names, inputs, strict=True))
            outcome = Outcome(named, places_of(named, given, _storages_of_state(model, state, results)))
            for name, info, value in zip(
                subject.input_names, model.inputs(subject.entry), inputs, strict=True
            ):
                if info["written"] or has_changed(value, subject.before("input", name)):
                    outcome["input", name] = value
            outcome.update({("buffer", name): x for name, x in self._buffers(state).items()})
            return outcome

    def _load(self) -> _native.Model:
        device = None if self.device.type == "cpu" else str(self.device)
        model = _native.Model.load(self.path, device, self.is_simulated, defer=True)
        model.choose_plan()
        return model

    def _adapt(self, model: _native.Model, watcher: Watcher) -> Callable[[int, Any, Any], None]:
        # The ids of steps hold for one load only.
        plan = read_plan(model, self._subject.entry, self._variant)
        steps = {now.id: (step, False) for now, step in zip(plan.steps, self.plan.steps, strict=True)}
        steps |= {
            now.id: (step, True) for now, step in zip(plan.load_steps, self.plan.load_steps, strict=True)
        }
        turns: Counter[int] = Counter()

        def watch(step_id: int, reads: Any, results: Any) -> None:
            if step_id in steps and steps[step_id][0].kind != "copy":
                watcher(Launch(*steps[step_id], turns[step_id]), reads, results)
                turns[step_id] += 1

        return watch

    def _buffers(self, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the state in the names and shapes of the model's buffers (docs/python.md)."""
        weights = {name: x for name, x in self._subject.program.weights.items() if isinstance(x, Tensor)}
        wholes = {}  # buffers that overlap are stored as one
        for name, value in state.items():
            first = weights.get(name, weights.get(name.partition(_artifact.NAME_JOINER)[0]))
            if first is not None and first.untyped_storage().nbytes() == value.nbytes and value.numel():
                is_permuted = (
                    name in weights and first.shape == value.shape and first.stride() != value.stride()
                )
                whole = torch.empty_like(first, device=value.device).copy_(value) if is_permuted else value
                wholes[storage_id(first)] = whole
        buffers = {}
        for name, weight in weights.items():
            stored = state.get(f"{self._subject.entry}.{name}", state.get(name))
            if stored is not None:
                is_split = weight.is_complex() and not stored.is_complex()
                buffers[name] = torch.view_as_complex(stored) if is_split else stored
            elif wholes and storage_id(weight) in wholes:
                whole = wholes[storage_id(weight)]
                if whole.dtype == weight.dtype:
                    buffers[name] = whole.as_strided(weight.shape, weight.stride(), weight.storage_offset())
        return buffers
