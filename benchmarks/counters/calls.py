"""Calls in the simulator, and the cells that judge their counters."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..case import TOLERANCES, WrongResultError, relative_error

if TYPE_CHECKING:
    from aten_aot import CompiledModel

MULTIPROCESSORS = 132  # of an H100, which a launch with fewer blocks cannot fill
VECTOR_BYTES = 16  # a thread's widest load or store


@dataclass(frozen=True)
class Cell:
    text: str
    met: bool = True


Row = dict[str, Cell]


def at_most(value: float, limit: float, form: str = "") -> Cell:
    return Cell(format(value, form), value <= limit)


def count_call(compiled: "CompiledModel", *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
    """Call a simulated model. Return its results, and the simulator's counters for each launch."""
    from aten_aot import _native

    results, launches = _native.count_launches(lambda: compiled(*args, **kwargs))
    kinds = step_kinds(compiled)
    return results, {
        "launches": launches,
        "library_calls": kinds.count("library"),
        "fallbacks": kinds.count("fallback"),
    }


def count_conflicts(counts: dict[str, Any]) -> Cell:
    return at_most(sum(launch["bank_conflicts"] for launch in counts["launches"]), 0)


def step_kinds(compiled: "CompiledModel") -> list[str]:
    return [step.kind for each in compiled.report().entry_points.values() for step in each.steps]


def simulate(*args: Any, **options: Any) -> "CompiledModel":
    """Compile a model, and load it into the simulator."""
    import aten_aot

    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch, "model.aot")
        aten_aot.compile(*args, **options).save(artifact)
        return aten_aot.load(artifact, simulate=True)


def check_result(got: Tensor, want: Tensor) -> None:
    limit = TOLERANCES[str(got.dtype).removeprefix("torch.")]
    if not (error := relative_error(got, want)) <= limit:
        raise WrongResultError(f"relative error {error:.1e}, above {limit:.1e}")


def count_checked(function: nn.Module, args: tuple[Tensor, ...], **options: Any) -> dict[str, Any]:
    """Count one call of a module without weights, whose result must be eager's in f32."""
    result, counts = count_call(simulate(function, args, **options), *args)
    with torch.no_grad():
        check_result(result, function(*(x.float() if x.is_floating_point() else x for x in args)))
    return counts
