"""Replays the calls of a trace or a model, each compiled alone (docs/replay.md).

trace.py, model.py   read calls (calls.py), and operators.py finds what each one names
worker.py            takes each through stages.py, in another process:
alone.py             compiles it from fake tensors
trial.py             runs it against eager on what values.py makes up, if memory.py finds room
result.py            holds and renders the outcomes
"""

import os
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch.export import ExportedProgram

from aten_aot import _arguments
from aten_aot._inspect.replay.result import Outcome, Replay, ReplayedCall

# Gets the number of calls that are done, the number of all, and the latest.
Progress = Callable[[int, int, ReplayedCall], None]

TIME_LIMIT = 600.0
_LONGEST_WAIT = 2e6  # poll() counts milliseconds in 32 bits


def replay(
    source: str | os.PathLike[str] | ExportedProgram,
    *,
    target: str = "cpu",
    compile_only: bool = False,
    simulate: bool = False,
    memory_limit: int | str | None = None,
    time_limit: float | None = TIME_LIMIT,
    progress: Progress | None = None,
) -> Replay:
    """Compile each call of an operator trace, a .pt2 file or a program alone, and run it against eager.

    A call that needs more memory than is free, or than `memory_limit` (bytes, or as in "2G"), is compiled but
    not run. A CUDA target runs in the simulator with `simulate=True`, or if there is no GPU.
    A call is stopped if its compile or one of its runs takes more than `time_limit` seconds.
    `progress(done, total, call)` is called after each call.
    """
    return replay_with_imports(source, target, compile_only, simulate, memory_limit, time_limit, progress, ())


def replay_with_imports(
    source: str | os.PathLike[str] | ExportedProgram,
    target: str,
    compile_only: bool,
    simulate: bool,
    memory_limit: int | str | None,
    time_limit: float | None,
    progress: Progress | None,
    imports: Sequence[str],
) -> Replay:
    """`imports` names the modules of custom operators, for a worker that cannot inherit them."""
    # These need the importer, which a process that only loads can do without.
    from aten_aot._inspect.replay import alone, memory, model, stages, trace, worker
    from aten_aot._pt2 import load_program

    if not isinstance(source, str | os.PathLike | ExportedProgram):
        raise TypeError(f"the source must be a path or an ExportedProgram, but is a {type(source).__name__}")
    limit = None if memory_limit is None else memory.parse_size(memory_limit)
    if time_limit is not None and not time_limit > 0:
        raise ValueError(f"the time limit must be a positive number of seconds, but is {time_limit!r}")
    seconds = None if time_limit is None or time_limit > _LONGEST_WAIT else time_limit
    mode, device = _where_to_run(target, compile_only, simulate)
    if not isinstance(source, ExportedProgram):
        path = Path(source)
        is_model = path.suffix.lower() == ".pt2" or (path.is_file() and zipfile.is_zipfile(path))
        source = load_program(path) if is_model else path
    calls = [] if isinstance(source, ExportedProgram) else trace.read_trace(Path(source))
    alone.try_target(target)
    if isinstance(source, ExportedProgram):
        calls = model.calls_of(source, target)

    outcomes: dict[tuple[str, str], Outcome] = {}
    replayed: list[ReplayedCall] = []
    with worker.Worker(calls, stages.Settings(target, mode, device, limit, seconds), imports) as process:
        for index, call in enumerate(calls):
            key = call.operator, call.arguments
            if key not in outcomes:
                outcomes[key] = process.replay(index)
            replayed.append(
                ReplayedCall(
                    **asdict(outcomes[key]),
                    operator=call.operator,
                    arguments=call.arguments,
                    count=call.count,
                    in_model=call.in_model,
                    locations=call.locations,
                )
            )
            if progress:
                progress(len(replayed), len(calls), replayed[-1])
    return Replay(target, mode, replayed)


def _where_to_run(target: str, compile_only: bool, simulate: bool) -> tuple[str, str]:
    """Return the mode, and the device of the tensors."""
    _arguments.check_target(target)
    is_cuda = target.partition(":")[0] == "cuda"
    if simulate and not is_cuda:
        raise ValueError(f"only a CUDA target can be simulated, but the target is '{target}'")
    device = "cuda" if is_cuda and not simulate and torch.cuda.device_count() else "cpu"
    if compile_only:
        return "compile-only", device
    return "simulated" if is_cuda and device == "cpu" else "run", device
