"""How an nn.Module keeps its tensors, and how it is called."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from torch import nn

# The attributes that hold a module's registered tensors, and all that is registered.
TENSOR_TABLES = ("_buffers", "_parameters")
TABLES = ("_modules", *TENSOR_TABLES)
# A recurrent layer lists its parameters again whenever export has replaced them.
DERIVED_ATTRIBUTES = ("_flat_weights", "_flat_weight_refs")

# It is given a function that calls the model, and the arguments.
Caller = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


def tensor_tables(module: nn.Module) -> list[dict[str, Any]]:
    """Return its own buffers and parameters. Unlike named_buffers, these list what is tied or None."""
    return [vars(module)[name] for name in TENSOR_TABLES]


@contextlib.contextmanager
def intercepted(model: nn.Module, caller: Caller) -> Iterator[None]:
    """Hand the model's next call, hooks included, to `caller`. A model may call itself again from there."""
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
