"""AOTAutograd's partitioner, which splits a joint graph, and the marks on nodes that steer it."""

from typing import Any
from unittest import mock

import torch
from torch._functorch import config, partitioners
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

_choose_saved_values = partitioners.choose_saved_values_set


def split(
    joint: GraphModule, inputs: Any, *, merges_equal_calls: bool, **options: Any
) -> tuple[GraphModule, GraphModule]:
    """Return the forward and the backward graph, with as few bytes between them as it can."""
    with (
        config.patch(cse=config.cse and merges_equal_calls),
        mock.patch.object(partitioners, "choose_saved_values_set", _with_what_must_be_saved),
    ):
        return partitioners.min_cut_rematerialization_partition(joint, inputs, **options)


def _with_what_must_be_saved(graph: Graph, roles: Any, memory_budget: float = 1) -> list[Node]:
    """With a budget of 0, the partitioner saves only the inputs."""
    saved = _choose_saved_values(graph, roles, memory_budget)
    return saved + [
        node
        for node in (graph.nodes if memory_budget == 0 else ())
        if node not in saved
        and node not in roles.required_bw_nodes
        and node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE
        and isinstance(node.meta.get("val"), torch.Tensor | torch.SymInt)
    ]


def incoming_gradients(joint: Graph) -> list[Node]:
    return [node for node in joint.find_nodes(op="placeholder") if str(node.target).startswith("tangents")]


def is_backward(node: Node) -> bool:
    """What a custom autograd function's backward pass calls has no tag at all."""
    return node.meta.get("partitioner_tag") not in ("is_forward", "must_be_in_forward")


def keep_in_backward(node: Node) -> None:
    node.meta["partitioner_tag"] = "must_be_in_backward"


def keep_in_forward(node: Node) -> None:
    node.meta["partitioner_tag"] = "must_be_in_forward"


def must_recompute(node: Node) -> bool:
    """As inside a checkpoint."""
    return partitioners.must_recompute(node)


def has_policy(node: Node) -> bool:
    """Tell whether it has been decided to save the node's value, or to compute it again."""
    return "recompute" in node.meta


def save(node: Node) -> None:
    node.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def prefer_to_recompute(node: Node) -> None:
    node.meta.setdefault("recompute", CheckpointPolicy.PREFER_RECOMPUTE)
