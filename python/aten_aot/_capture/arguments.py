"""What a call's arguments say besides their values: those that are left out, and the order of dicts."""

import inspect
from collections.abc import Iterator
from typing import Any

from torch import nn
from torch.export import ExportedProgram

from aten_aot._signature import Path, Signature
from aten_aot._torch.trees import tree_is_leaf


def _by_name(program: ExportedProgram, args: Any, kwargs: Any) -> dict[str, Any]:
    return dict(zip(Signature.of(program).parameters, [*args, *(kwargs or {}).values()], strict=True))


def required(model: nn.Module, program: ExportedProgram, args: Any, kwargs: Any) -> set[str]:
    """Return the arguments whose absence means something else to the model than the example's value."""
    parameters = inspect.signature(model.forward).parameters

    def is_required(name: str, value: Any) -> bool:
        if name not in parameters:  # one of *args or **kwargs, whose default is in the model's code
            return True
        default = parameters[name].default
        if default is inspect.Parameter.empty:
            return False
        return (type(default), repr(default)) != (type(value), repr(value))

    given = _by_name(program, args, kwargs).items()
    return {
        name
        for name, value in given
        if isinstance(value, int | float | str | None) and is_required(name, value)
    }


def _dicts_in(value: Any, path: Path, route: Path) -> Iterator[tuple[Path, Path, list[Any]]]:
    if isinstance(value, dict) and type(value).__module__ in ("builtins", "collections"):
        if len(value) > 1:
            yield path, route, list(value)
        for key, item in value.items():
            yield from _dicts_in(item, (*path, key), (*route, key))
    elif isinstance(value, list | tuple) and not tree_is_leaf(value):
        for index, item in enumerate(value):
            key = value._fields[index] if hasattr(value, "_fields") else index
            yield from _dicts_in(item, (*path, key), (*route, index))


def dicts(
    model: nn.Module, program: ExportedProgram, args: Any, kwargs: Any
) -> Iterator[tuple[Path, Path, list[Any]]]:
    """Yield each dict's path in the signature, the way to it from (args, kwargs), and its keys."""
    parameters = inspect.signature(model.forward).parameters
    if len(collected := [name for name in kwargs or {} if name not in parameters]) > 1:
        yield (), (1,), collected
    for index, (name, value) in enumerate(_by_name(program, args, kwargs).items()):
        yield from _dicts_in(value, (name,), (0, index) if index < len(args) else (1, name))


def other_orders(keys: list[Any]) -> list[list[Any]]:
    """Between them, these turn each pair of keys around and give each key another position."""
    return [keys[::-1], [*keys[1:], keys[0]]] if len(keys) % 2 else [keys[::-1]]


def reordered(value: Any, route: Path, keys: list[Any]) -> Any:
    """Return a copy in which the dict at the end of the route has its keys in this order."""
    if isinstance(value, list | tuple):
        items = list(value)
        items[route[0]] = reordered(items[route[0]], route[1:], keys)
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    changed = value.copy()
    if route:
        changed[route[0]] = reordered(changed[route[0]], route[1:], keys)
    else:
        for key in keys:
            changed[key] = changed.pop(key)
    return changed
