"""torch.export: the private parts of a program, the trace under way, and our changes to it."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch
import torch._inductor.config
from torch import nn
from torch._dispatch.python import enable_python_dispatcher
from torch.export import ExportedProgram, ShapesCollection, _trace
from torch.export.dynamic_shapes import _IntWrapper
from torch.fx import Graph, Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot, make_fx

_ASSIGNMENT_WARNING = r"The tensor attributes? .* (was|were) assigned during export"

# Programs


def guard_code(program: ExportedProgram) -> Sequence[str]:
    """Return the conditions on the inputs, as Python source in the terms of arithmetic.py."""
    return program._guards_code


def keeping_unused_draws() -> AbstractContextManager[Any]:
    """A pass would drop a draw whose result is unused, which changes all later ones."""
    return torch._inductor.config.patch(fallback_random=True)


def dynamic_integer(example: int, dynamism: Any, shapes: ShapesCollection) -> Any:
    """Return the example for an integer argument, and add it to `shapes`, which knows it by identity."""
    shapes[wrapper := _IntWrapper(example)] = dynamism
    return wrapper


# The trace under way


def current_graph() -> tuple[Graph, nn.Module]:
    """Return the graph so far, and the module that holds its constants."""
    mode: Any = get_proxy_mode()
    return mode.tracer.graph, mode.tracer.root


def node_of(tensor: torch.Tensor) -> Node | None:
    mode = get_proxy_mode()
    slot = get_proxy_slot(tensor, mode.tracer, None) if mode else None
    return slot.proxy.node if slot else None


# How it traces


@contextlib.contextmanager
def same_kernels() -> Iterator[None]:
    """Have fake tensors run the versions of operators that export does."""
    with enable_python_dispatcher(), _trace._ignore_backend_decomps():
        yield


@contextlib.contextmanager
def ignoring_assignments() -> Iterator[None]:
    """Leave it to the caller to carry or refuse what a model assigns to its buffers and attributes."""
    watch = _trace.register_buffer_assignment_hook
    with (
        warnings.catch_warnings(),
        mock.patch.object(_trace, "register_buffer_assignment_hook", lambda *_: watch(nn.Module(), {})),
    ):
        warnings.filterwarnings("ignore", _ASSIGNMENT_WARNING)
        yield


@contextlib.contextmanager
def recording_below_autograd() -> Iterator[None]:
    """Export records calls before autograd sees them, so it has no record of what the backward pass reads.

    Recording afterwards also keeps autocast's casts, and the backward of a custom autograd.Function.
    """

    def trace(function: Callable[..., Any], **options: Any) -> Any:
        options["pre_dispatch"] = False
        return make_fx(function, **options)

    with mock.patch.object(_trace, "make_fx", trace):
        yield
