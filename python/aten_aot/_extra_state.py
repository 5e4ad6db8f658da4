"""A module's extra state is Python's, so what the model makes of it is compiled in, and cannot be swapped.

An artifact keeps a digest of it, and a new set of weights must have the same or none. So it is with what a
tensor subclass holds besides tensors, such as its recipe of quantization.
"""

import dataclasses
import enum
import hashlib
import pickle
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from aten_aot._state_dicts import is_wrapper
from aten_aot._torch.modules import EXTRA_STATE
from aten_aot._torch.tensors import bytes_in


def _content(value: Any) -> Any:
    """A pickle also depends on which of its parts are one object, and on where a tensor lies."""
    if isinstance(value, Mapping):
        return sorted((repr(key), repr(_content(item))) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [*map(_content, value)]
    if isinstance(value, set | frozenset):
        return sorted(repr(_content(item)) for item in value)
    if isinstance(value, torch.Tensor):
        dense = value.detach().cpu().to_dense().clone(memory_format=torch.contiguous_format)
        return value.dtype, value.shape, bytes_in(dense.untyped_storage()).numpy().tobytes()
    return value if isinstance(value, int | float | str | bytes | None) else pickle.dumps(value)


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_content(value)).encode(errors="backslashreplace")).hexdigest()


def digests_of(model: nn.Module) -> dict[str, str]:
    """By the names of a state dict. What cannot be read or pickled has none, and so counts as unknown."""
    digests = {}
    for prefix, module in model.named_modules(remove_duplicate=False):
        if type(module).get_extra_state is not nn.Module.get_extra_state:
            try:
                digests[f"{prefix}.{EXTRA_STATE}".removeprefix(".")] = _digest(module.get_extra_state())
            except Exception:
                continue
    return digests


def _settings(value: Any) -> Any:
    """Other objects, such as a mesh of devices, may differ between processes and mean the same."""
    if is_wrapper(value):
        inner, context = value.__tensor_flatten__()
        return [
            type(value).__name__,
            _settings(context),
            *(_settings(getattr(value, name)) for name in inner),
        ]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _settings(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_settings, value)]
    return str(value) if isinstance(value, int | float | str | enum.Enum | torch.dtype | None) else ""


def digests_of_subclasses(weights: Mapping[str, Any]) -> dict[str, str]:
    return {name: _digest(_settings(weight)) for name, weight in weights.items() if is_wrapper(weight)}


def names_in(state_dict: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, value in state_dict.items()
        if str(name).rpartition(".")[2] == EXTRA_STATE or is_wrapper(value)
    ]


def checked(state_dict: Mapping[str, Any], compiled: Mapping[str, str], prefix: str) -> dict[str, Any]:
    """Return the set without the extra state that was compiled. The runtime will find the rest unknown."""
    names, result = names_in(state_dict), dict(state_dict)
    own = {name: name.removeprefix(prefix) for name in names if name.startswith(prefix)}
    if compiled.keys().isdisjoint(own.values()):  # the set is not from a wrapper of the model
        own = {name: prefix + name for name in names}
    for name in names:
        if is_wrapper(weight := state_dict[name]):
            if own.get(name) in compiled and _digest(_settings(weight)) != compiled[own[name]]:
                raise ValueError(
                    f"cannot load the weights: weight '{name}' is a {type(weight).__name__} of another "
                    "recipe, or with other settings than the compiled one. Compile its own model"
                )
        elif own.get(name) not in compiled:
            result[name] = torch.empty(0)
        elif _digest(result.pop(name)) != compiled[own[name]]:
            raise ValueError(
                f"cannot load the weights: '{name}' differs from the extra state that was compiled in. "
                "Compile the model again, or leave it out if the model's results do not depend on it"
            )
    return result
