"""AOTAutograd orders effects, such as linalg.inv's check, by tokens. It traces tensors, but passes None."""

import operator

import torch
from torch.fx import GraphModule


def describe_as_none(module: GraphModule) -> None:
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.with_effects):
        passed_on = [user for user in node.users if user.target is operator.getitem and user.args[1] == 0]
        for token in (node.all_input_nodes[0], *passed_on):
            token.meta["val"] = None
