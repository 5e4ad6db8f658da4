"""Has PyTorch turn writes into pure calls, which a dispatch mode then sees."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch


def wrap(value: Any) -> Any:
    """Return a tensor whose writes are turned into pure calls, and anything else as it is."""
    return torch._to_functional_tensor(value) if isinstance(value, torch.Tensor) else value


def unwrap(value: Any) -> Any:
    """Return what a wrapped tensor holds after the writes to it and to its views."""
    if not isinstance(value, torch.Tensor):
        return value
    torch._sync(value)
    return torch._from_functional_tensor(value)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    torch._enable_functionalization(reapply_views=True)
    try:
        yield
    finally:
        torch._disable_functionalization()


def overwrite(view: torch.Tensor, content: torch.Tensor) -> None:
    """Give a view of a wrapped tensor a new content, without a copy."""
    torch._functionalize_replace(view, content)
    torch._functionalize_commit_update(view)
