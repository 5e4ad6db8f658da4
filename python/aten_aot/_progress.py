"""Shows what a long compile is doing, if standard error is a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

DELAY_SECONDS = 3.0
_TICK_SECONDS = 0.25
_bar: ContextVar[Any] = ContextVar("bar", default=None)


@contextmanager
def bar() -> Iterator[None]:
    """The line appears after a few seconds, and is erased at the end."""
    if _bar.get() is not None or sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(
        bar_format="aten-aot: {desc} [{elapsed}]", delay=DELAY_SECONDS, leave=False, miniters=0
    ) as line:

        def tick() -> None:
            while not done.wait(_TICK_SECONDS):
                line.update(0)

        clock, token = threading.Thread(target=tick, daemon=True), _bar.set(line)
        clock.start()
        try:
            yield
        finally:
            done.set()
            clock.join()
            _bar.reset(token)


def begin(phase: str) -> None:
    if (line := _bar.get()) is not None:
        line.set_description_str(phase, refresh=False)
