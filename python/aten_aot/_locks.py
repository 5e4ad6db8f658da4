"""Tracing changes PyTorch's global state, so threads take turns at it."""

import contextlib
import threading
from collections.abc import Iterator

_tracing = threading.RLock()


@contextlib.contextmanager
def one_trace_at_a_time() -> Iterator[None]:
    with _tracing:
        yield
