"""Checks the arguments that compile, verify, replay and the torch.compile back end have in common."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import torch
from torch.export import ExportedProgram

from aten_aot import _limits, _pt2
from aten_aot._torch.operators import OpOverloadPacket
from aten_aot._torch.trees import tree_leaves, tree_map_only

Source: TypeAlias = torch.nn.Module | ExportedProgram | Mapping[str, ExportedProgram]

LIBRARIES = ("auto", "none", "all")


def check_target(target: object) -> None:
    """Only its type. The compiler knows which targets there are."""
    if not isinstance(target, str):
        raise TypeError(f'target must be a string such as "cpu" or "cuda:sm_90", but is {target!r}')


def check_libraries(libraries: object) -> None:
    if libraries not in LIBRARIES:
        raise ValueError(f'libraries must be "auto", "none" or "all", but is {libraries!r}')


def fallback_names(force_fallback: Iterable[object]) -> tuple[str, ...]:
    """Take one name, or several names or operators."""
    names = (force_fallback,) if isinstance(force_fallback, str) else tuple(map(str, force_fallback))
    for name in names:
        if _is_misspelt(name):
            raise ValueError(f"force_fallback names {name!r}, but PyTorch has no such operator")
    return names


def _is_misspelt(name: str) -> bool:
    """Only ATen's operators are sure to be registered by now. The compiler checks the form of every name."""
    namespace, _, rest = name.partition(".")
    if namespace != "aten":
        return False
    operator, _, overload = rest.partition(".")
    packet = getattr(torch.ops.aten, operator, None)
    return not isinstance(packet, OpOverloadPacket) or overload not in ("", *packet.overloads())


def examples_for(model: torch.nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """Return the `args` and `kwargs` to export a module with."""
    if args is None and kwargs is None:
        raise TypeError("a module needs example inputs: pass them as a tuple in `args`")
    if not isinstance(args, tuple | None):
        raise TypeError(f"`args` must be a tuple of example inputs, but is a {type(args).__name__}")
    _limits.check_examples(args, kwargs)
    return _with_distinct_tensors((args or (), kwargs), [*model.parameters(), *model.buffers()])


def repeats_a_tensor(examples: Any, weights: Iterable[torch.Tensor]) -> bool:
    identities = [id(leaf) for leaf in tree_leaves(examples) if isinstance(leaf, torch.Tensor)]
    return len(set(identities) - set(map(id, weights))) < len(identities)


def _with_distinct_tensors(examples: Any, weights: list[torch.Tensor]) -> Any:
    """Given one tensor for an input and for another input or a weight, export would read one for both."""
    if not repeats_a_tensor(examples, weights):
        return examples
    seen = set(map(id, weights))

    def distinct(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) in seen:
            return tensor.detach().requires_grad_(tensor.requires_grad)
        seen.add(id(tensor))
        return tensor

    return tree_map_only(torch.Tensor, distinct, examples)


def entry_points(model: Any) -> dict[str, ExportedProgram]:
    """Take any `Source` but a module."""
    if isinstance(model, ExportedProgram):
        model = {"main": model}
    if not isinstance(model, Mapping):
        expected = "an nn.Module, an ExportedProgram or a dict of ExportedPrograms"
        raise TypeError(f"the model must be {expected}, but is a {type(model).__name__}")
    if not model:
        raise ValueError("the dict of entry points is empty")
    for name, program in model.items():
        if not isinstance(name, str) or not name:
            raise TypeError(f"the name of an entry point must be a string that is not empty, but is {name!r}")
        if not isinstance(program, ExportedProgram):
            raise TypeError(
                f"entry point '{name}' must be an ExportedProgram, but is a {type(program).__name__}"
            )
        _pt2.check_loaded_weights(program)
    return dict(model)
