"""What a call leaves behind that depends on its dynamic sizes, as the table of a rotary embedding does.

The next call may have other sizes. It may then read the start of a longer table, if each element of that is
the same at any length. Whatever else it takes from the earlier call's sizes is state.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Node

from aten_aot._capture.digest import Digest
from aten_aot._importer.meta import Meta, Scalar, describe, described_arguments, leaves
from aten_aot._torch import schemas, shapes
from aten_aot._torch.operators import OpOverload

aten = torch.ops.aten

# These take sizes in the named argument, and only make a shape of them.
_SHAPED_BY = {"arange": "end", "expand": "size", "view": "size", "reshape": "shape"} | {
    prefix + name: "size" for prefix in ("", "new_") for name in ("empty", "full", "ones", "zeros")
}
# Unless it changes a dynamic size, none of these computes an element from that size or from a later element.
_KEEP_POSITIONS = """
    alias cat clone contiguous copy detach empty_like full_like masked_fill ones_like permute polar
    repeat_interleave select slice stack t to transpose tril triu type_as unsqueeze zeros_like""".split()  # noqa: SIM905
# Nor do these, unless they sum over such a size.
_PRODUCTS = ("einsum", "matmul", "mm", "outer")


def depends_on_sizes(value: Any) -> bool:
    return isinstance(value, torch.SymFloat) or shapes.is_dynamic(value)


def as_after_larger(value: Any) -> Any:
    """Return what a call with larger sizes would have left in the value's place."""
    if not isinstance(value, Tensor):
        return value + 1
    padding = [amount for size in reversed(value.shape) for amount in (0, int(shapes.is_dynamic(size)))]
    return torch.nn.functional.pad(value, padding)


def as_after_smaller(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return 1 if isinstance(value, torch.SymInt) else 1.0
    return value.new_empty([1 if shapes.is_dynamic(size) else size for size in value.shape])


def tied_to_sizes(nodes: Iterable[Node]) -> list[Node]:
    """Return the calls whose elements may be others at other sizes, even from the same operands' elements."""
    return [node for node in nodes if isinstance(node.target, OpOverload) and _is_tied(node, node.target)]


def _is_tied(node: Node, op: OpOverload) -> bool:
    arguments, name = described_arguments(schemas.bind(op, node.args, node.kwargs)), schemas.base_name(op)
    name, result = name.removesuffix("_"), describe(node.meta.get("val"))
    numbers = {key for key, value in arguments.items() if any(isinstance(x, Scalar) for x in leaves(value))}
    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, Meta) and leaf.dynamic_sizes]
    if not (numbers or given) or isinstance(result, Scalar):
        return False
    if not isinstance(result, Meta):
        return True
    if name == "slice" and _is_prefix(node):
        return False
    if numbers - {_SHAPED_BY.get(name)}:
        return True
    if name in ("view", "reshape"):
        return [s for s in arguments["self"].sizes if s != 1] != [s for s in result.sizes if s != 1]
    if name in _SHAPED_BY:
        return False
    counts, sizes = [len(meta.dynamic_sizes) for meta in given], {s for m in given for s in m.dynamic_sizes}
    is_known = name in _PRODUCTS or name in _KEEP_POSITIONS or torch.Tag.pointwise in op.tags
    least = sum(counts) if name in _PRODUCTS else max(counts)
    return not is_known or len(result.dynamic_sizes) < least or set(result.dynamic_sizes) != sizes


def _is_prefix(node: Node) -> bool:
    if node.target is not aten.slice.Tensor:
        return node.target is aten.alias.default
    arguments = schemas.bind(aten.slice.Tensor, node.args, node.kwargs)
    return arguments.get("start") in (None, 0) and arguments.get("step", 1) == 1


def _sizes(node: Node) -> tuple[Any, ...]:
    sizes: tuple[Any, ...] = describe(node.meta["val"]).sizes
    return sizes


class TableDigest(Digest):
    """It knows the start of a table by the table and the sizes, however it was cut out."""

    def __init__(self, *args: Any, longer: Mapping[Node, Node]) -> None:
        """`longer` maps each result of `as_after_larger` to its argument."""
        super().__init__(*args)
        self._longer = longer
        self._tables: dict[Node, Node] = {}

    def _add_call(self, node: Node) -> None:
        super()._add_call(node)
        if node in self._longer:
            source = self._longer[node]
            if last_write := self._last_writes.get(self._owners.get(source, source)):
                self._last_writes[node] = last_write
        elif _is_prefix(node):
            source = node.all_input_nodes[0]
        else:
            return
        source = self._targets.get(source, source)
        table = self._tables[node] = self._tables.get(source, source)
        room = [sympy.sympify(whole - part) for whole, part in zip(_sizes(table), _sizes(node), strict=True)]
        # A size from data has another name in each call, so it must stay out of the key.
        cuts = {dim: size for dim, size in enumerate(_sizes(node)) if room[dim] != 0}
        symbols = {symbol for size in cuts.values() for symbol in sympy.sympify(size).free_symbols}
        if not cuts:
            self._keys[node] = self._keys[table]
        elif all(each.is_nonnegative for each in room) and all(map(shapes.is_size_of_input, symbols)):
            self._keys[node] = f"{self._keys[table]} up to {cuts}"
