"""Tells the model's code from the machinery that traces it."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Any

from aten_aot._torch import dynamo, export, sources
from aten_aot._torch.sources import is_pytorch

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = {*sys.stdlib_module_names, "sympy", "torch"} - {"__main__"}


@functools.cache
def is_model_code(file: str) -> bool:
    return sources.acts_for_model(file) if is_pytorch(file) else not file.startswith(_OURS)


def is_called_by_model(*, or_any_graph: bool = False) -> bool:
    """Ask this in a function that stands in for one of PyTorch's. Export runs Dynamo's graphs once more."""
    frame: FrameType | None = sys._getframe(2)
    while frame and (
        frame.f_code.co_filename in sources.RELAYS or frame.f_code.co_name == "__torch_function__"
    ):
        frame = frame.f_back
    if frame and frame.f_code.co_filename == sources.INTERPRETER:
        return or_any_graph or export.interprets_model(frame)
    return frame is not None and _is_model_frame(frame)


def _is_model_frame(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file.startswith("<"):  # generated, as a dataclass's methods are, or typed at a prompt
        package = _package_of(frame)
        return package not in ("torch", "aten_aot") and not package.startswith("namedtuple_")
    return is_model_code(file)


def own_frames() -> Iterator[FrameType]:
    """Yield the running functions of the model that are not PyTorch's or Python's, the innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_filename != sources.EXPORTER:
        if _is_own(frame.f_globals.get("__name__")):
            yield frame
        frame = frame.f_back


def is_own_function(function: FunctionType) -> bool:
    return _is_own(function.__globals__.get("__name__"))


@functools.cache
def _is_own(module: str | None) -> bool:
    return str(module).partition(".")[0] not in (*_LIBRARIES, "aten_aot")


def current_line() -> tuple[str, int]:
    """Return the innermost line of the model, preferring one outside PyTorch."""
    traced = dynamo.current_lines()
    lines = list(traced)
    frame: FrameType | None = sys._getframe(1)
    while frame and not traced and frame.f_code.co_filename != sources.EXPORTER:
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    lines = [line for line in lines if is_model_code(line[0]) and not sources.is_graph_code(line[0])]
    return next((line for line in lines if not is_pytorch(line[0])), next(iter(lines), ("", 0)))


def find_line(action: Callable[[], Any], has_happened: Callable[[], bool]) -> tuple[str, int]:
    """Run the action line by line, and return the model's line after which something has happened."""
    last: tuple[str, int] = ("", 0)
    found: list[tuple[str, int]] = []

    def step(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal last
        file = frame.f_code.co_filename
        if found or not _is_model_frame(frame) or _package_of(frame) in _LIBRARIES:
            return None
        if has_happened():
            found.append(last)
        # After a return, the caller's line goes on.
        caller = frame.f_back if event == "return" else None
        is_resumed = caller is not None and caller.f_trace is step
        last = (
            (caller.f_code.co_filename, caller.f_lineno) if caller and is_resumed else (file, frame.f_lineno)
        )
        return step

    earlier = sys.gettrace()
    sys.settrace(step)
    try:
        action()
    finally:
        sys.settrace(earlier)
    return next(iter(found), ("", 0))


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
