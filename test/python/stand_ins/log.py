"""What the stand-ins were asked to do."""

import contextlib
import ctypes
from collections import Counter

import torch

_take = ctypes.CDLL(None).standInsTakeLog
_take.restype = ctypes.c_char_p


class Log(Counter):
    """Counts the events: kernel, foreign_kernel, upload, download, copy, fill, wait, dependency,
    capture and graph.
    """

    streams: set[int]


@contextlib.contextmanager
def watching():
    log = Log()
    _take()
    yield log
    events = [line.split() for line in _take().decode().splitlines()]
    log.update(kind for kind, _ in events)
    log.streams = {int(stream) for _, stream in events}


@contextlib.contextmanager
def only_queuing(*, writes_back=False):
    """The block must launch our kernels, keep to the current stream, and neither copy nor synchronise.

    With `writes_back`, it may copy within the device, as it does to update state.
    """
    with watching() as log:
        yield log
    assert log["kernel"] > 0
    assert log.keys() <= {"kernel", "foreign_kernel", "fill", *["copy"] * writes_back}, dict(log)
    assert log.streams == {torch.cuda.current_stream().cuda_stream}
