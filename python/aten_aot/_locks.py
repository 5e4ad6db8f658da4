"""Tracing changes PyTorch's global state, so threads take turns at it."""

import contextlib
import threading
from collections.abc import Iterator

_tracing = threading.RLock()


@contextlib.contextmanager
def one_trace_at_a_time() -> Iterator[None]:
    """torch.compile and its back end trace under Dynamo's lock. Ours covers the import of that."""
    with _tracing:
        from aten_aot._torch import dynamo

        with dynamo.lock():
            yield
