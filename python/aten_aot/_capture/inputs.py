"""Takes down what the model asks of its inputs as Python objects: their attributes, and their identity."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from aten_aot._capture import bytecode, frames
from aten_aot._torch import fakes
from aten_aot._torch.numbers import expression_of
from aten_aot._torch.trees import tree_leaves, tree_map_only


def _may_be_one(left: Tensor, right: Tensor) -> bool:
    if (left.dtype, left.device, left.dim()) != (right.dtype, right.device, right.dim()):
        return False
    sizes = zip(map(expression_of, left.shape), map(expression_of, right.shape), strict=True)
    return all(a == b or not (isinstance(a, int) and isinstance(b, int)) for a, b in sizes)


class InputUses:
    """Inputs go by their positions among the flat ones."""

    def __init__(self, comparers: bytecode.Comparers) -> None:
        self._comparers = comparers
        # Export's stand-ins have none of the examples' attributes. Each missing one has its line.
        self.attributes: dict[tuple[int, str], tuple[str, int]] = {}
        self._compared: set[int] = set()
        self._positions: dict[int, int] = {}
        self._pairs: set[tuple[int, int]] = set()

    @contextlib.contextmanager
    def watching(self, arguments: Any) -> Iterator[None]:
        given = {index: x for index, x in enumerate(tree_leaves(arguments)) if isinstance(x, Tensor)}
        self._positions = {id(x): index for index, x in given.items()}
        self._pairs = {(i, j) for i, j in itertools.combinations(given, 2) if _may_be_one(given[i], given[j])}
        with fakes.intercepted(self._hash, self._miss):
            yield

    def look(self) -> None:
        """Call this before each operator."""
        if self._pairs:
            for held in self._comparers.holding(self._positions.keys()):
                if len(held) > 1:
                    self._compared.update(self._positions[each] for each in held)

    def groups(self, refused: set[tuple[int, ...]]) -> Iterator[tuple[int, ...]]:
        """Yield the sets of inputs of which the model may ask whether they are one tensor, pairs first.

        A set that holds one of `refused`, to which the caller may add meanwhile, is left out.
        """
        groups: list[tuple[int, ...]] = sorted(p for p in self._pairs if self._compared.issuperset(p))
        while groups:
            yield from groups
            groups = [
                (*group, last)
                for group in groups
                for last in sorted(self._compared)
                if all((each, last) in self._pairs for each in group)
                and not any({*group, last}.issuperset(each) for each in refused)
            ]

    def _hash(self, tensor: Tensor) -> int:
        if id(tensor) in self._positions and frames.is_called_by_model():
            self._compared.add(self._positions[id(tensor)])
        return id(tensor)

    def _miss(self, tensor: Tensor, name: str) -> Any:
        if id(tensor) in self._positions and frames.is_called_by_model():
            self.attributes.setdefault((self._positions[id(tensor)], name), frames.current_line())
        raise AttributeError(f"'{type(tensor).__name__}' object has no attribute '{name}'")


def joined(arguments: Any, group: Sequence[int], *, as_one_object: bool) -> Any:
    """Return the arguments with views of the group's first tensor in the place of all of them."""
    flat = tree_leaves(arguments)
    views = [torch.ops.aten.alias(flat[group[0]]) for _ in group]
    chosen = {id(flat[i]): views[0] if as_one_object else view for i, view in zip(group, views, strict=True)}
    return tree_map_only(Tensor, lambda x: chosen.get(id(x), x), arguments)
