"""The C++ runtime. Import torch first: it loads the libraries that this module needs.

A wrong input raises TypeError (its kind, dtype or count) or ValueError (its rank, size, device, strides or
value), an index out of range raises IndexError, a file that cannot be read or written raises OSError, and
all else raises RuntimeError.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import torch

__version__: str

class ValueInfo(TypedDict):
    name: str
    kind: Literal["tensor", "int", "float", "bool", "constant", "other"]
    dtype: torch.dtype | None
    extents: list[tuple[int, int]] | None  # the least and greatest size of each dimension
    constant: Any  # the baked-in value, if the kind is "constant"
    written: bool
    required: bool  # a call may not leave it out, although it was baked in

class FunctionInfo(TypedDict):
    steps: list[dict[str, Any]]  # the fields of _inspect.plan.Step
    arena_bytes: int | None

class EntryPointInfo(FunctionInfo):
    capturable: bool
    capture_obstacle: str  # why a CUDA graph cannot repeat it

class Traffic(TypedDict):
    """One launch's reads, or its writes, of one operand. Simulator.h defines each count."""

    bytes: int
    requests: int
    sectors: int
    sector_bytes_used: int
    distinct_sectors: int
    distinct_bytes: int
    accesses_by_width: dict[int, int]

class OperandCounters(TypedDict):
    size: int  # the bytes that it spans
    is_result: bool
    reads: Traffic
    writes: Traffic

class LaunchCounters(TypedDict):
    kernel: str
    schedule: str
    blocks: int
    threads: int
    shared_bytes: int
    warp_instructions: int
    shared_requests: int
    bank_conflicts: int
    operands: list[OperandCounters]

def count_launches(action: Callable[[], Any], /) -> tuple[Any, list[LaunchCounters]]:
    """Return what `action` returns, and the launches that this thread simulated meanwhile."""

def time_steps(action: Callable[[], Any], /) -> tuple[Any, list[tuple[int, int, int, int, int]]]:
    """Return what `action` returns, and the steps that this thread ran meanwhile.

    Each is its id, its start and its duration in nanoseconds of the monotonic clock, its floating-point
    operations and the bytes that it moved. The last two are 0 for anything but a launch.
    """

def time_ranges(action: Callable[[], Any], /) -> list[tuple[int, list[float]]]:
    """Run `action` with its CPU kernels on this thread alone.

    For each launch that would have had several threads, return their number and the seconds of each range.
    """

def watch_steps(
    action: Callable[[], Any],
    watcher: Callable[[int, list[tuple[int, int]], list[torch.Tensor | None]], None],
    /,
) -> Any:
    """Return what `action` returns. After each step of this thread, call `watcher`.

    It gets the step's id, the address and bytes of each buffer that a launch read, and the step's results.
    Later steps may overwrite those. One is None if it is no tensor, is unused, or stays inside a chain.
    """

class Model:
    """A loaded artifact and one copy of its state. An `entry` of None is the only entry point, or "main"."""

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        device: str | None = None,
        simulate: bool = False,
        cuda_graphs: bool = False,
        defer: bool = False,
    ) -> Model:
        """Open and check an artifact, whose file may change or go afterwards.

        `prepare` follows at once, unless `defer` is set. For a CUDA artifact with neither `device` nor
        `simulate` it waits for the first use, so that a machine without a GPU can describe and save one.
        """

    def choose_plan(self) -> None:
        """Let the GPU choose the plan that is described, as `prepare` does, but run nothing."""

    def prepare(self) -> None:
        """Load the code, resolve the operators and run the init program, unless that has been done."""

    @property
    def attachment(self) -> bytes:
        """What `from_pretrained` has put in the artifact. Any other has none."""

    @property
    def is_prepared(self) -> bool: ...
    @property
    def load_options(self) -> tuple[str | None, bool, bool]:
        """The `device`, `simulate` and `cuda_graphs` that it was loaded with."""

    def device(self) -> str:
        """Prepare, and return where tensors must be: "cpu" for a CUDA artifact that is simulated."""

    @property
    def target(self) -> str: ...
    @property
    def architectures(self) -> list[str]:
        """The GPUs of the plan that runs, oldest first. Until a GPU has chosen, that is the best plan."""

    @property
    def device_type(self) -> Literal["cpu", "cuda"]: ...
    @property
    def compiler_version(self) -> str: ...
    @property
    def entry_points(self) -> list[str]: ...
    def inputs(self, entry: str | None = None) -> list[ValueInfo]: ...
    def outputs(self, entry: str | None = None) -> list[ValueInfo]: ...
    def python_signature(self, entry: str | None = None) -> str:
        """Return what the front end stored, or "" for a module that was typed by hand."""

    def entry_point_name(self, entry: str | None = None) -> str: ...
    def variants(self, entry: str | None = None) -> list[str]:
        """Name the functions that run in an entry point's place for some sizes, in the order of trial."""

    def function_for(self, entry: str | None, inputs: Sequence[Any]) -> str:
        """Name what `run` would run: the entry point or one of its variants."""

    def graph(self, entry: str | None = None) -> str:
        """Return the JSON that describes the graph that was compiled. This and `describe` take variants."""

    def describe(self, entry: str | None, shapes: Mapping[str, Sequence[int]]) -> EntryPointInfo:
        """List the steps of a call whose inputs have these sizes, without running them."""

    def describe_init(self) -> FunctionInfo: ...
    @property
    def phases(self) -> list[tuple[str, float]]:
        """The seconds of the compile, which only an artifact of version 1 may hold."""

    @property
    def force_fallback(self) -> list[str]:
        """What it was compiled with, without the names of operators that the model lacks."""

    @property
    def remarks(self) -> list[tuple[str, str, list[str]]]:
        """Each fast path that the compiler declined, with a reason and the nodes that it holds for."""

    @property
    def slots(self) -> list[tuple[str, str, int]]:
        """The kind, the dtype and the bytes of each tensor that the model keeps."""

    def run(self, entry: str | None, inputs: Sequence[Any], consumes: bool = False) -> list[Any]:
        """Call an entry point with one value for each of `inputs(entry)`, without the GIL.

        `...` stands for an input that is left out, as a baked-in one may be unless it is required. With
        `consumes`, the list of inputs is emptied, and each is let go after its last use.
        """

    def save(self, path: str | os.PathLike[str], attachment: bytes | None = None) -> None:
        """Write the artifact, with what a state dict would hold now. A failure leaves an earlier file."""

    def new_instance(self) -> Model:
        """Share the weights and code, and start from the initial state."""

    def state(self) -> dict[str, torch.Tensor]:
        """Return a copy of each buffer that the model writes."""

    def unsaved_initial_state(self) -> dict[str, torch.Tensor]:
        """Return the initial state that `load_weights` has set and that `save` leaves out."""

    def load_state(self, state: Mapping[str, torch.Tensor]) -> None: ...
    def reset_state(self) -> None: ...
    def load_weights(
        self, source: dict[str, torch.Tensor] | str | os.PathLike[str], prefix: str, strict: bool
    ) -> tuple[list[str], list[str]]:
        """Swap the weights of all instances. Return the missing and the unknown names."""
