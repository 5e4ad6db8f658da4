"""Notices when a model seeds a generator, puts its state back or reads its seed. No trace records that."""

import contextlib
import secrets
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch

from aten_aot._capture import frames
from aten_aot._torch import modes
from aten_aot._torch.tensors import generator_id, is_opaque

READER = "initial_seed"


def find_read(run: Callable[..., Any], args: Any, kwargs: Any) -> tuple[str, int] | None:
    """Call the model, and return a line that reads a seed. This is slow, since it sees every call into C."""
    lines = []

    def watch(frame: FrameType, event: str, function: Any) -> None:
        is_read = (
            event == "c_call"
            and function.__name__ == READER
            and isinstance(function.__self__, torch.Generator)
        )
        if is_read and frames.is_model_code(frame.f_code.co_filename):
            lines.append(frames.current_line())

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        run(*args, **kwargs)
    finally:
        sys.setprofile(earlier)
    return next(iter(lines), None)


class Seeds:
    """Seeds the generators with a mark, a new one before each operator. Any other seed is then the model's.

    Fake tensors draw nothing, so this changes no result.
    """

    def __init__(self) -> None:
        on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        defaults: list[Any] = [torch.default_generator, *on_gpus]
        self._generators = {generator_id(generator): generator for generator in defaults}
        self._default_count = len(self._generators)
        self._states: dict[int, torch.Tensor] = {}
        self._mark = secrets.randbits(60)  # another thread may draw meanwhile
        self._first_mark = self._mark
        self.was_disturbed = False

    @property
    def has_others(self) -> bool:
        """Whether the model uses generators of its own, which were not watched until their first draw."""
        return len(self._generators) > self._default_count

    @contextlib.contextmanager
    def marked(self) -> Iterator[None]:
        self._states = {key: generator.get_state() for key, generator in self._generators.items()}
        self.was_disturbed = False
        self._renew()
        try:
            yield
        finally:
            for key, state in self._states.items():
                self._generators[key].set_state(state)

    def is_disturbed(self) -> bool:
        return any(generator.initial_seed() != self._mark for generator in self._generators.values())

    def is_state(self, value: Any) -> bool:
        """Tell whether it comes from a generator's get_state in this trace. A state begins with the seed."""
        if type(value) is not torch.Tensor or value.dtype != torch.uint8 or value.dim() != 1:
            return False
        with modes.without_modes():
            head = bytes(value[:8].tolist()) if value.is_cpu and not is_opaque(value) else b""
        return self._first_mark < int.from_bytes(head, sys.byteorder) <= self._mark

    def check(self, generator: Any = None) -> None:
        """Call this before each operator, with the generator that it is given."""
        self.was_disturbed |= self.is_disturbed()
        if generator is not None and generator_id(generator) not in self._generators:
            self._generators[generator_id(generator)] = generator
            with modes.without_modes():
                self._states[generator_id(generator)] = generator.get_state()
        self._renew()

    def _renew(self) -> None:
        self._mark += 1
        for generator in self._generators.values():
            generator.manual_seed(self._mark)
