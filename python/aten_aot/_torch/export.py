"""torch.export: the private parts of a program, the trace under way, and our changes to it."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any
from unittest import mock

import torch
import torch._inductor.config
from torch import nn
from torch._dispatch.python import enable_python_dispatcher
from torch.export import ExportedProgram, ShapesCollection, _trace
from torch.export.dynamic_shapes import _IntWrapper
from torch.fx import Graph, GraphModule, Interpreter, Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot, make_fx

_ASSIGNMENT_WARNING = r"The tensor attributes? .* (was|were) assigned during export"

# It is given a function that calls the model, and the arguments.
Caller = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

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


# The call of the model


def intercepted(model: nn.Module, keywords: Sequence[str], caller: Caller) -> AbstractContextManager[None]:
    """Hand export's call of the model, hooks included, to `caller`. `keywords` are those of the example."""
    if isinstance(model, GraphModule):
        return _intercepted_graph(model, keywords, caller)
    return _intercepted_module(model, caller)


class _ModelInterpreter(Interpreter):
    """Runs a GraphModule that is the model. Unlike its forward method, this keeps each node's source line."""


def interprets_model(frame: FrameType) -> bool:
    return isinstance(frame.f_locals.get("self"), _ModelInterpreter)


@contextlib.contextmanager
def _intercepted_graph(model: GraphModule, keywords: Sequence[str], caller: Caller) -> Iterator[None]:
    """Export never calls a GraphModule. It interprets the graph, without hooks or the keywords' names."""
    original, signature = Interpreter.run, inspect.signature(model.forward)

    def forward(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return _ModelInterpreter(model).run(*bound.args, *bound.kwargs.values())

    def run(interpreter: Interpreter, *args: Any, **options: Any) -> Any:
        if interpreter.module is not model:
            return original(interpreter, *args, **options)
        patches.close()
        count = len(args) - len(keywords)
        with mock.patch.object(model, "forward", forward):
            return caller(model._call_impl, args[:count], dict(zip(keywords, args[count:], strict=True)))

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(Interpreter, "run", run))
        yield


@contextlib.contextmanager
def _intercepted_module(model: nn.Module, caller: Caller) -> Iterator[None]:
    """Only the first call, since a model may call itself again."""
    cls, original = type(model), type(model).__call__

    def on_instance(*args: Any, **kwargs: Any) -> Any:
        patches.close()
        return caller(model._call_impl, args, kwargs)

    def on_class(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if vars(module) is not vars(model):
            return original(module, *args, **kwargs)
        patches.close()
        return caller(module, args, kwargs)

    with contextlib.ExitStack() as patches:
        if original is nn.Module.__call__:  # which export replaces
            patches.enter_context(mock.patch.object(model, "_call_impl", on_instance))
        else:
            patches.enter_context(mock.patch.object(cls, "__call__", on_class))
        yield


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
