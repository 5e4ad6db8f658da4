"""Traces two calls in a row, to learn whether the Python state that the first has changed matters.

The second must compute the same, from nothing that the first has left, and change nothing further. So a cache
that is filled once passes, as does an attribute that is only written. A counter does not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.fx import Node

from aten_aot._capture import caches
from aten_aot._capture.digest import Digest
from aten_aot._capture.snapshot import Path, Snapshot, tensors_in
from aten_aot._torch import export, tensors
from aten_aot._torch.numbers import Symbolic, hint_of
from aten_aot._torch.trees import tree_leaves, tree_map_only


@dataclass
class _Call:
    """One call of the model in a trace, with a node in place of each tensor that has one."""

    inputs: dict[Node, str]
    nodes: list[Node]
    results: list[Any]
    state: dict[Path, Any]

    def digest(self, digest: Digest) -> tuple[Any, dict[Path, Any]]:
        digest.add(self.nodes)
        return digest.summary(self.results), {path: digest.key(value) for path, value in self.state.items()}


def _traced(value: Any) -> Any:
    if isinstance(value, Symbolic):
        return str(value) if hint_of(value) is not None else "a number from data"
    return (export.node_of(value) or value) if isinstance(value, Tensor) else value


class TwoCalls:
    def __init__(self, model: nn.Module, changes: Sequence[Path], resize: Callable[[Any], Any]) -> None:
        """Between the calls, `resize` replaces each of the changed values that depends on a dynamic size."""
        self._model, self._changes, self._resize = model, changes, resize
        self._calls: list[_Call] = []
        self._longer: dict[Node, Node] = {}
        self.resized: dict[Path, Any] = {}

    def trace(self, run: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self._graph, self._root = export.current_graph()
        first = self._call(run, (args, kwargs))
        self._replace_sizes(Snapshot(self._model, first))
        self._call(run, (args, kwargs), tensors_in(first))

    def carried_state(self) -> Path | None:
        """Return what makes the second call differ from the first, or () if that is no Python state."""
        likeliest = next(iter(self._changes), ())
        if len(self._calls) < 2:  # the second call has failed
            return likeliest
        first, second = self._calls
        weights = {node: node.name for node in first.nodes if node.op == "placeholder"}
        alone = caches.TableDigest(self._root, weights | first.inputs, longer={})
        outcome, state = first.digest(alone)
        stale = (*first.inputs, *alone.written, *caches.tied_to_sizes(first.nodes))
        earlier = weights | {node: f"earlier {node.name}" for node in stale}
        repeated = caches.TableDigest(self._root, earlier, "earlier", longer=self._longer)
        repeated.add(first.nodes)
        repeated.begin_call(weights | second.inputs)
        later_outcome, later_state = second.digest(repeated)
        untouched = state | {path: repeated.key(value) for path, value in self.resized.items()}
        unsettled = [
            path
            for path in state | later_state
            if later_state.get(path) not in (state.get(path), untouched.get(path))
        ]
        return next(iter(unsettled), None if outcome == later_outcome else likeliest)

    def _call(self, run: Callable[..., Any], arguments: Any, earlier: Sequence[Tensor] = ()) -> Any:
        """Return the copy of the arguments that the model was given."""
        given = tree_map_only(Tensor, Tensor.clone, arguments)
        for old, new in zip(earlier, tensors_in(given), strict=False):  # a caller may pass a tensor again
            tensors.copy_attributes(old, new)
        inputs = {_traced(tensor): f"input {index}" for index, tensor in enumerate(tensors_in(given))}
        results = tree_leaves(run(*given[0], **given[1]))
        after = Snapshot(self._model, given)
        state = {path: _traced(value) for path, value in after.values.items() if not after.is_log(path)}
        self._calls.append(_Call(inputs, [*self._graph.nodes], [*map(_traced, results)], state))
        return given

    def _replace_sizes(self, state: Snapshot) -> None:
        sized = [path for path in self._changes if caches.depends_on_sizes(state.values.get(path))]
        for path in sized:
            state.replace(path, new := self._resize(old := state.values[path]))
            self.resized[path] = _traced(new) if isinstance(new, Tensor | Symbolic) else repr(new)
            if isinstance(old, Tensor) and self._resize is caches.as_after_larger:
                self._longer[_traced(new)] = _traced(old)
