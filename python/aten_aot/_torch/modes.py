"""What is in force while an operator is called: modes, autograd, autocast and Python's kernels."""

import contextlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes


class DispatchMode(TorchDispatchMode):
    """Sees each operator that reaches the dispatcher, outside torch.compile."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would import all of Dynamo, which takes seconds


def without_modes() -> AbstractContextManager[Any]:
    """Tensors are real here, and no trace records them."""
    return _disable_current_modes()


@contextlib.contextmanager
def eager_kernels() -> Iterator[None]:
    with _disable_current_modes(), no_python_dispatcher():
        yield


def python_kernels() -> AbstractContextManager[Any]:
    """Run the Python versions of operators, which take symbolic sizes."""
    return enable_python_dispatcher()


def below_autograd() -> AbstractContextManager[Any]:
    """Autograd would expand composites before a mode sees them."""
    return torch._C._AutoDispatchBelowADInplaceOrView()


def without_autocast() -> AbstractContextManager[Any]:
    """For all devices."""
    return torch._C._DisableAutocast()


def is_autocast_enabled() -> bool:
    """For any device."""
    return torch._C._is_any_autocast_enabled()
