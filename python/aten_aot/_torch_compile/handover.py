"""What AOTAutograd passes through a graph, although an artifact has no use for it.

These are the tokens that order effects, and inputs that are only handed on: a jagged tensor's ragged size,
a DTensor's mesh, or a weight that is saved for the backward pass. The artifact sees None in their place.
"""

import operator
from typing import Any

import torch
from torch.fx import GraphModule

from aten_aot._torch.shapes import is_nested_int

_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool, int, float)


class Handover:
    def __init__(self, module: GraphModule) -> None:
        """Take them out of the graph."""
        _describe_tokens_as_none(module)
        output = module.graph.output_node()
        inputs = {node: index for index, node in enumerate(module.graph.find_nodes(op="placeholder"))}
        results: Any = output.args[0]
        self._returned = [(place, inputs[node]) for place, node in enumerate(results) if node in inputs]
        output.args = (tuple(None if node in inputs else node for node in results),)
        self._hidden = []
        for node, index in inputs.items():
            example = node.meta.get("val")
            if not node.users and (
                is_nested_int(example) or not isinstance(example, (torch.Tensor, *_NUMBERS))
            ):
                node.meta["val"] = None
                self._hidden.append(index)

    def call(self, run: Any, inputs: list[Any]) -> list[Any]:
        """`run` is a native model's, and empties `inputs`."""
        returned = [(place, inputs[index]) for place, index in self._returned]
        for index in self._hidden:
            inputs[index] = None
        results: list[Any] = run(None, inputs, True)
        for place, value in returned:
            results[place] = value
        return results


def _describe_tokens_as_none(module: GraphModule) -> None:
    """AOTAutograd traces them as tensors, but passes None."""
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.with_effects):
        passed_on = [user for user in node.users if user.target is operator.getitem and user.args[1] == 0]
        for token in (node.all_input_nodes[0], *passed_on):
            token.meta["val"] = None
