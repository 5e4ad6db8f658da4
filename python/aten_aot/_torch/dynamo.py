"""Dynamo, which traces for torch.compile, for strict exports, and the bodies of branches and loops."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import CodeType
from typing import Any
from unittest import mock

import torch
from torch._dynamo import convert_frame, symbolic_convert
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import TensorProperty, TensorPropertySource
from torch._dynamo.variables import TensorVariable, builtin
from torch._guards import TracingContext, tracing
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import _disable_current_modes

SIDE_EFFECTS_WARNING = "found certain side effects"  # which a strict export drops


def lock() -> AbstractContextManager[Any]:
    """torch.compile and its back end trace under it."""
    return convert_frame.compile_lock


@contextlib.contextmanager
def suspended() -> Iterator[None]:
    """Make room for other fake tensors. Dynamo already holds its lock, except for a late backward graph."""
    with lock(), tracing(None), _disable_current_modes():
        yield


def with_true_builtins() -> AbstractContextManager[Any]:
    """Export replaces these builtins, after which Dynamo takes a body's max for a min."""
    return mock.patch.multiple(builtin, create=True, max=max, min=min)


# What it is interpreting


def current_lines() -> list[tuple[str, int]]:
    """Return the innermost first, or nothing outside Dynamo."""
    return [(frame.filename, frame.lineno or 0) for frame in reversed(TracingContext.extract_stack())]


def current_code() -> Iterator[CodeType]:
    """Yield the code of each function, the innermost first."""
    translator: Any = symbolic_convert.InstructionTranslator.current_tx().output.current_tx
    while translator is not None:
        yield translator.f_code
        translator = getattr(translator, "parent", None)


def outer_sizes(env: ShapeEnv) -> dict[Any, Any]:
    """For the body of a branch Dynamo makes symbols of its own. Return the size that each was made for."""
    translator = getattr(symbolic_convert.tls, "current_tx", None)
    if translator is None:
        return {}
    scopes = {"L": translator.output.local_scope, "G": translator.output.global_scope}
    sizes = {}
    for symbol, (source, *_) in env.var_to_sources.items():
        with contextlib.suppress(Exception):  # it is no part of the function's arguments
            sizes[symbol] = eval(source.name, dict(scopes))
    return sizes


def watching_methods(watch: Callable[[str, torch.Tensor], None]) -> AbstractContextManager[Any]:
    """Dynamo answers a tensor's methods from its own records. Show `watch` each name, and the fake tensor."""
    original = TensorVariable.call_method

    def call_method(variable: Any, translator: Any, name: str, args: Any, kwargs: Any) -> Any:
        if (example := example_of(variable.as_proxy().node)) is not None:
            watch(name, example)
        return original(variable, translator, name, args, kwargs)

    return mock.patch.object(TensorVariable, "call_method", call_method)


# Its graphs


def example_of(node: Node) -> Any:
    return node.meta.get("example_value")


def is_python_number(placeholder: Node) -> bool:
    """Dynamo passes a float as a tensor."""
    return getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False)


def guard_storage_offset(placeholder: Node) -> bool:
    """Have Dynamo compile again if an input has another offset. Return False if it cannot."""
    if (source := getattr(placeholder, "_dynamo_source", None)) is None:
        return False
    offset = TensorPropertySource(source, TensorProperty.STORAGE_OFFSET)
    install_guard(offset.make_guard(GuardBuilder.EQUALS_MATCH))
    return True
