"""Temporary files that have no name, so that not even SIGKILL leaves a copy of the weights behind."""

import contextlib
import fcntl
import os
import tempfile
from pathlib import Path

_DESCRIPTORS = Path("/proc/self/fd")


class Scratch(contextlib.ExitStack):
    """Its files go when it closes, or with the last mapping of them."""

    def new_file(self) -> Path:
        """Return a path that opens an empty file, in this process or in a child that has its descriptor."""
        with tempfile.TemporaryFile() as file:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 3)  # a child has its own 0, 1 and 2
        self.callback(os.close, descriptor)
        return _DESCRIPTORS / str(descriptor)


def is_scratch(path: Path) -> bool:
    return path.parent == _DESCRIPTORS
