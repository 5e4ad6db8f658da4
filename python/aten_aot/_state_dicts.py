"""Brings a state dict into the form that the runtime takes: plain tensors, under export's names."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class UnmatchedNames(NamedTuple):
    """What `load_weights` has passed over. The fields are those of `nn.Module.load_state_dict`."""

    missing_keys: list[str]
    unexpected_keys: list[str]


def is_wrapper(tensor: object) -> bool:
    """Tell whether this is a tensor subclass that is made of other tensors."""
    return hasattr(tensor, "__tensor_flatten__")


def plain_tensors(state_dict: Mapping[str, Any]) -> dict[str, Any]:
    """Take tensor subclasses apart as export does."""
    tensors = {}
    for name, value in state_dict.items():
        module, dot, attribute = str(name).rpartition(".")
        if is_wrapper(value):
            for index, inner in enumerate(inner_tensors(value)):
                tensors[f"{module}{dot}parametrizations.{attribute}.original{index}"] = inner
        else:
            tensors[name] = value
    return tensors


def inner_tensors(tensor: Any) -> Iterator[Any]:
    if not is_wrapper(tensor):
        yield tensor
        return
    for attribute in tensor.__tensor_flatten__()[0]:
        yield from inner_tensors(getattr(tensor, attribute))
