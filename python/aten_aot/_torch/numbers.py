"""Symbolic numbers. Nothing here adds a guard, and each function takes plain numbers too."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import torch

Symbolic = torch.SymInt | torch.SymFloat | torch.SymBool


def expression_of(number: Any) -> Any:
    """Return it in sympy's terms, with all that the trace has learnt of its symbols so far."""
    return number.node.expr if isinstance(number, Symbolic) else number


def hint_of(number: Any) -> Any:
    """Return its value in the example, or None if it depends on data."""
    return number.node.hint if isinstance(number, Symbolic) else number


def kind_of(number: Any) -> Any:
    """Return int, float or bool."""
    return number.node.pytype if isinstance(number, Symbolic) else type(number)


@contextlib.contextmanager
def intercepted(names: Iterable[str], handler: Callable[..., Any]) -> Iterator[None]:
    """Send these special methods of symbolic ints and floats, such as "eq", to `handler`.

    It is given the name, PyTorch's method and the operands. No Python frame lies between it and the caller.
    """
    with contextlib.ExitStack() as stack:
        for name in names:
            for cls in (torch.SymInt, torch.SymFloat):
                method = Method(handler, name, getattr(cls, f"__{name}__"))
                stack.enter_context(mock.patch.object(cls, f"__{name}__", method))
        yield


class Method(functools.partial[Any]):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else functools.partial(self, instance)
