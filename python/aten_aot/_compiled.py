"""A loaded artifact, called as the original model was."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import torch

from aten_aot import _extra_state
from aten_aot._inspect.report.result import Report, read_report
from aten_aot._scratch import Scratch
from aten_aot._signature import Signature
from aten_aot._state_dicts import UnmatchedNames, plain_tensors

if TYPE_CHECKING:
    from aten_aot._inspect.profile.result import Profile
    from aten_aot._native import Model


class EntryPoint:
    """All that a call needs, worked out once."""

    __slots__ = ("flat_count", "nest_results", "optional", "signature")

    def __init__(self, model: "Model", name: str | None) -> None:
        inputs, text = model.inputs(name), model.python_signature(name)
        result_count = len(model.outputs(name))
        if text:
            self.signature = Signature.from_json(text)
        else:
            self.signature = Signature.flat([input["name"] for input in inputs], result_count)
        counts = len(self.signature.input_paths()), len(self.signature.result_paths())
        if counts != (len(inputs), result_count):
            raise RuntimeError("the model's Python signature does not match its inputs and results")
        self.optional = {input["name"] for input in inputs if input["kind"] == "constant"}
        self.flat_count = self.signature.flat_positional_count
        self.nest_results = self.signature.result_builder()


class CompiledModel:
    """What `aten_aot.compile` and `aten_aot.load` return."""

    def __init__(self, model: "Model", phases: Mapping[str, float] | None = None) -> None:
        self._model = model
        self._phases = phases  # of the compile, which the artifact does not hold
        self._run = model.run
        self._entry_points: dict[str | None, EntryPoint] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the only entry point, or the one named "main"."""
        # This repeats `run`, because one more Python call is a fair share of a small model's time.
        entry = self._entry_points.get(None) or self._prepare(None)
        if kwargs or len(args) != entry.flat_count:
            return entry.nest_results(self._run(None, entry.signature.flatten(args, kwargs, entry.optional)))
        return entry.nest_results(self._run(None, args))

    def run(self, entry_point: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run the entry point of this name."""
        entry = self._entry_points.get(entry_point) or self._prepare(entry_point)
        if kwargs or len(args) != entry.flat_count:
            args = tuple(entry.signature.flatten(args, kwargs, entry.optional))
        return entry.nest_results(self._run(entry_point, args))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the artifact, with all that a state dict of this instance would hold now.

        Other state, such as a cache that is not persistent, is written as it was compiled.
        """
        self._model.save(path, self._new_attachment())

    def report(self, entry_point: str | None = None) -> Report:
        """Tell what the compiler made of an entry point, or of all."""
        return read_report(self._model, entry_point, self._phases)

    def profile(self, /, *args: Any, **kwargs: Any) -> "Profile":
        """Measure calls with these arguments. They leave the state and the arguments as they are."""
        return self._profile(None, args, kwargs)

    def profile_entry(self, entry_point: str, /, *args: Any, **kwargs: Any) -> "Profile":
        """Profile the entry point of this name."""
        return self._profile(entry_point, args, kwargs)

    def new_instance(self) -> Self:
        """Return a model with the same weights, and a fresh state of its own."""
        return type(self)(self._model.new_instance(), self._phases)

    def state(self) -> dict[str, torch.Tensor]:
        """Return a copy of each buffer that the model writes."""
        return self._model.state()

    def load_state(self, state: Mapping[str, torch.Tensor]) -> None:
        """Restore what `state` returned."""
        if not isinstance(state, Mapping):
            raise TypeError(f"the state must be a dict of tensors, but is a {type(state).__name__}")
        self._model.load_state(state)

    def reset_state(self) -> None:
        """Restore the initial state: the compiled one, or what `load_weights` has put in its place."""
        self._model.reset_state()

    def load_weights(
        self, weights: Mapping[str, Any] | str | os.PathLike[str], *, prefix: str = "", strict: bool = True
    ) -> UnmatchedNames:
        """Copy a state dict, a safetensors file or a .json index of shards, and switch all instances to it.

        A running call ends on the weights that it began with, and a set that does not fit is refused whole.
        A dtype is converted if that loses nothing.
        `prefix` is what the model's names have before the set's, or else the set's before the model's. With
        `strict=False`, missing and unknown names are returned rather than refused.
        """
        if not isinstance(weights, Mapping | str | os.PathLike):
            kind = type(weights).__name__
            raise TypeError(f"the weights must be a state dict or a path, but are a {kind}")
        if not isinstance(prefix, str):
            raise TypeError(f"the prefix must be a string, but is {prefix!r}")
        if isinstance(weights, Mapping) and _extra_state.names_in(weights):
            entries = (
                self._entry_points.get(name) or self._prepare(name) for name in self._model.entry_points
            )
            compiled = {
                name: digest for each in entries for name, digest in each.signature.extra_state.items()
            }
            weights = _extra_state.checked(weights, compiled, prefix)
        source = plain_tensors(weights) if isinstance(weights, Mapping) else weights
        return UnmatchedNames(*self._model.load_weights(source, prefix, bool(strict)))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy has its own weights, its own state, and the same initial state."""
        model = self._model
        with Scratch() as scratch:
            model.new_instance().save(path := scratch.new_file(), self._new_attachment())
            artifact = path.read_bytes()
        return {
            "artifact": artifact,
            "options": model.load_options,
            "initial": model.unsaved_initial_state(),
            "current": {name: x.cpu() for name, x in model.state().items()} if model.is_prepared else None,
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        from aten_aot._native import Model

        with Scratch() as scratch:
            (path := scratch.new_file()).write_bytes(pickled["artifact"])
            device, simulate, cuda_graphs = pickled["options"]
            model = Model.load(path, device, simulate, cuda_graphs, defer=True)
        if pickled["initial"]:
            model.load_weights(pickled["initial"], "", strict=False)
        if pickled["current"] is not None:
            model.load_state(pickled["current"])
        type(self).__init__(self, model)

    def __repr__(self) -> str:
        names = ", ".join(self._model.entry_points)
        return f"<aten_aot.{type(self).__name__} for {self._model.target}: {names}>"

    def _new_attachment(self) -> bytes | None:
        """None keeps the artifact's own."""
        return None

    def _profile(self, name: str | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Profile":
        from aten_aot._inspect.profile.measure import profile

        entry = self._entry_points.get(name) or self._prepare(name)
        return profile(self._model, name, entry.signature.flatten(args, kwargs, entry.optional))

    def _prepare(self, name: str | None) -> EntryPoint:
        entry = self._entry_points[name] = EntryPoint(self._model, name)
        return entry
