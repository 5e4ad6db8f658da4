"""What an operator's schema and tags say about a call."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch._decomp import decomposition_table
from torch._higher_order_ops.effects import _get_effect
from torch._ops import OpOverload

Arguments: TypeAlias = dict[str, Any]  # by their names in the schema, and in its order

_KNOWN_PURE = {"transformers::grouped_mm_fallback"}
# Operators from elsewhere may draw random numbers or keep state, and need not declare it.
_DECLARES_EFFECTS = {
    "aten",
    "prim",
    "prims",
    "quantized",
    "quantized_decomposed",
    "mkldnn",
    "onednn",
    "torchvision",
}
# An operator that is tagged as random draws nothing when one of these arguments is false or zero.
_RANDOM_SWITCHES = ("train", "training", "dropout", "dropout_p")


def schema_of(op: OpOverload) -> torch.FunctionSchema:
    return op._schema


def parameters(op: OpOverload) -> list[torch.Argument]:
    return op._schema.arguments


def takes(op: OpOverload, name: str) -> bool:
    return any(parameter.name == name for parameter in parameters(op))


def result_count(op: OpOverload) -> int:
    """A list is one result."""
    return len(op._schema.returns)


def declares_writes(op: OpOverload) -> bool:
    return op._schema.is_mutable


def in_order(op: OpOverload, given: Mapping[str, Any]) -> Arguments:
    """Return those of the arguments that the operator takes."""
    return {parameter.name: given[parameter.name] for parameter in parameters(op) if parameter.name in given}


def bind(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
    bound = {parameter.name: value for parameter, value in zip(parameters(op), args, strict=False)}
    return bound | {p.name: kwargs[p.name] for p in parameters(op)[len(args) :] if p.name in kwargs}


def unbind(op: OpOverload, arguments: Arguments) -> tuple[list[Any], dict[str, Any]]:
    """Return a call's arguments, positional wherever the schema allows."""
    args, kwargs = [], dict(arguments)
    for parameter in parameters(op):
        if parameter.kwarg_only or parameter.name not in kwargs:
            break
        args.append(kwargs.pop(parameter.name))
    return args, kwargs


def overload_named(op: OpOverload, name: str) -> OpOverload | None:
    """Return the overload of the ATen operator `name` that takes the same arguments as `op`."""
    packet = getattr(torch.ops.aten, name, None)
    wanted = [(parameter.name, str(parameter.type)) for parameter in parameters(op)]
    for overload in packet.overloads() if packet else ():
        candidate: OpOverload = getattr(packet, overload)
        if [(parameter.name, str(parameter.type)) for parameter in parameters(candidate)] == wanted:
            return candidate
    return None


def base_name(op: OpOverload) -> str:
    return op._schema.name.partition("::")[2]


@functools.cache
def viewed_argument(op: OpOverload) -> str | None:
    """Return the argument that the results may be views of."""
    if not any(result.alias_info and not result.alias_info.is_write for result in op._schema.returns):
        return None
    return next((parameter.name for parameter in parameters(op) if parameter.alias_info), None)


@functools.cache
def with_declared_aliasing(op: OpOverload) -> OpOverload:
    """Return split for unsafe_split, and so on: these hide from autograd that they return views."""
    name = base_name(op).lstrip("_")
    if op.namespace != "aten" or not name.startswith("unsafe_"):
        return op
    safe = overload_named(op, name.removeprefix("unsafe_"))
    return safe if safe is not None and viewed_argument(safe) else op


def returned_arguments(op: OpOverload) -> list[str | None]:
    """For each result, return the written argument that it is, if it is one."""
    written = {
        frozenset(parameter.alias_info.before_set): parameter.name
        for parameter in parameters(op)
        if parameter.alias_info and parameter.alias_info.is_write
    }
    aliases = (result.alias_info for result in op._schema.returns)
    return [written.get(frozenset(alias.before_set)) if alias else None for alias in aliases]


@functools.cache
def _declared_writes(op: OpOverload) -> tuple[str, ...]:
    """A generator counts, since a tensor that holds its state stands for it."""
    return tuple(
        p.name
        for p in parameters(op)
        if (p.alias_info and p.alias_info.is_write) or "Generator" in str(p.type)
    )


@functools.cache
def may_hide_writes(op: OpOverload) -> bool:
    return not op._schema.is_mutable and torch._C._SchemaInfo(op._schema).is_mutable()


def hidden_writes(op: OpOverload, arguments: Arguments) -> list[str]:
    """Return the running statistics that a norm updates, although its schema does not say so."""
    if not may_hide_writes(op) or not arguments.get("training", arguments.get("use_input_stats", True)):
        return []
    return [name for name in ("running_mean", "running_var") if arguments.get(name) is not None]


def written_arguments(op: OpOverload, arguments: Arguments) -> list[str]:
    declared = [name for name in _declared_writes(op) if arguments.get(name) is not None]
    return declared or hidden_writes(op, arguments)


def draws_random_numbers(op: OpOverload, arguments: Arguments) -> bool:
    # Attention's backward pass has the tag, but only repeats the forward pass's draw from its seed.
    if torch.Tag.nondeterministic_seeded not in op.tags or "philox_seed" in arguments:
        return False
    switches = (parameter for parameter in parameters(op) if parameter.name in _RANDOM_SWITCHES)
    return all(arguments.get(switch.name, switch.default_value) not in (False, 0) for switch in switches)


def node_draws(node: torch.fx.Node) -> bool:
    op = node.target
    return isinstance(op, OpOverload) and draws_random_numbers(op, bind(op, node.args, node.kwargs))


def bodies_of(node: torch.fx.Node, root: torch.nn.Module) -> list[torch.fx.GraphModule]:
    """Return the graphs that a higher-order operator is given."""
    found = (operator.attrgetter(str(n.target))(root) for n in node.all_input_nodes if n.op == "get_attr")
    return [body for body in found if isinstance(body, torch.fx.GraphModule)]


def is_effectful(op: OpOverload, arguments: Arguments) -> bool:
    """Tell whether a call matters beyond its results and the arguments that it writes."""
    return (
        draws_random_numbers(op, arguments)
        or not (op._schema.returns or op._schema.is_mutable)
        or not (op.namespace in _DECLARES_EFFECTS or op in decomposition_table or op.name() in _KNOWN_PURE)
        or _get_effect(op) is not None
    )


def reads_storage(op: OpOverload) -> bool:
    """Tell whether the results depend on where the elements of `self` lie in memory."""
    return op.namespace == "aten" and base_name(op).startswith(("as_strided", "resize"))
