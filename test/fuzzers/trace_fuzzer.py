"""Reading an operator trace. The only error allowed is the reader's own, which names the file."""

import os
import sys
from pathlib import Path

import atheris
import torch  # noqa: F401 (before the block below, which would instrument it)

with atheris.instrument_imports(include=["aten_aot"]):
    from aten_aot._inspect.replay.trace import read_trace


def raised_by_reader(error):
    """The reader puts the line number before any ValueError, so this looks at where the first one arose."""
    while error.__context__ and not isinstance(error.__context__, SyntaxError | RecursionError | MemoryError):
        error = error.__context__
    place = error.__traceback__
    while place.tb_next:
        place = place.tb_next
    return type(error) is ValueError and place.tb_frame.f_globals is read_trace.__globals__


def read(path, data):
    path.write_bytes(data)
    try:
        calls = read_trace(path)
    except ValueError as error:
        if not str(error).startswith(str(path)) or not raised_by_reader(error):
            raise
        return
    for call in calls:
        call.arguments.encode()  # every report spells them


if __name__ == "__main__":
    in_memory = Path(f"/proc/self/fd/{os.memfd_create('trace')}")
    atheris.Setup(sys.argv, lambda data: read(in_memory, data))
    atheris.Fuzz()
