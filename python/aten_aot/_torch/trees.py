"""Nested arguments and results, as export takes them apart. Classes take part by registering with PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

from torch.utils import _pytree
from torch.utils._pytree import (
    TreeSpec,
    is_namedtuple_class,
    tree_any_only,
    tree_is_leaf,
    tree_leaves,
    tree_map,
    tree_map_only,
)

__all__ = [
    "TreeSpec",
    "is_namedtuple_class",
    "tree_any_only",
    "tree_is_leaf",
    "tree_leaves",
    "tree_map",
    "tree_map_only",
]


def take_apart(container: Any) -> tuple[list[Any], Any]:
    """Return the children of something that is no leaf, and what else it takes to make it again."""
    return _pytree.SUPPORTED_NODES[_pytree._get_node_type(container)].flatten_fn(container)


def constructors() -> Iterator[tuple[type, Callable[[list[Any], Any], Any]]]:
    """Yield each registered class, the newest first, with the inverse of `take_apart` for it."""
    for cls, node in reversed(_pytree.SUPPORTED_NODES.items()):
        if isinstance(cls, type):
            yield cls, node.unflatten_fn


def child_keys(spec: TreeSpec) -> Any:
    """A class's keys are only known from an instance, so make one. Or else its context may list them."""
    node = _pytree.SUPPORTED_NODES[spec.type]
    try:
        instance = node.unflatten_fn([object() for _ in range(spec.num_children)], spec.context)
        return [_key(entry) for entry, _ in node.flatten_with_keys_fn(instance)[0]]  # type: ignore[misc]
    except Exception:  # the class checks its fields, or gives them no keys
        return spec.context


def _key(entry: Any) -> Any:
    return next(getattr(entry, field) for field in ("key", "name", "idx") if hasattr(entry, field))
