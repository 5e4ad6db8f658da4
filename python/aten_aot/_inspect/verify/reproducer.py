"""Cuts a few operators out of the graph, as a program whose example inputs are the real values."""

import operator
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Graph, GraphModule, Node

from aten_aot._importer.meta import map_leaves
from aten_aot._inspect.verify.eager import Evaluator, Operands
from aten_aot._inspect.verify.subject import Subject
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.trees import tree_map_only


def _members(subject: Subject, names: Collection[str]) -> list[Node]:
    """Return the named calls of the last one's graph, in order, and the views that join them."""
    named = [
        node for node, name in subject.ids.items() if name in names and isinstance(node.target, OpOverload)
    ]
    if not named:
        raise ValueError("the kernel's operators are not in the model's graph")
    members: dict[Node, None] = {}
    for node in named[-1].graph.nodes:
        is_view = isinstance(node.target, OpOverload) and schemas.viewed_argument(node.target)
        is_link = (is_view or node.target is operator.getitem) and node.args and node.args[0] in members
        if node in named or is_link:
            members[node] = None
    for node in reversed(list(members)):
        if (
            node not in named
            and node.target is not operator.getitem
            and not node.users.keys() & members.keys()
        ):
            del members[node]
    return list(members)


def _constants(subject: Subject) -> set[Node]:
    """Return the nodes that depend on weights alone. They must stay weights, to get the same kernels."""
    graph = subject.program.module.graph
    specs = zip(graph.find_nodes(op="placeholder"), subject.program.inputs, strict=True)
    constants = {node for node, spec in specs if spec.kind != InputKind.USER_INPUT}
    for node in graph.nodes:
        if node.op == "call_function" and constants.issuperset(node.all_input_nodes):
            constants.add(node)
    return constants


class _Capture(Evaluator):
    """Copies what enters the members, as it is when the first of them reads it."""

    def __init__(self, subject: Subject, members: Collection[Node], turn: int) -> None:
        super().__init__(subject)
        self.values: dict[Node, Any] = {}
        self._members, self._turn = members, turn
        self._turns_taken: dict[Node, int] = {}

    def call(self, node: Node, operands: Operands) -> Any:
        if node in self._members and self.turns[node] <= self._turn:
            for source, value in operands.items():
                if source not in self._members and self._turns_taken.get(source) != self.turns[node]:
                    self.values[source] = tree_map_only(Tensor, Tensor.clone, value)
                    self._turns_taken[source] = self.turns[node]
        return super().call(node, operands)


def cut_out(subject: Subject, names: Collection[str], turn: int) -> ExportedProgram:
    """`names` are ids of nodes, and `turn` counts their runs in a loop."""
    members, constants = _members(subject, names), _constants(subject)
    capture = _Capture(subject, set(members), turn)
    capture.run()
    if not capture.turns[members[0]]:
        raise ValueError("eager does not run the kernel's operators one by one")
    root, graph = torch.nn.Module(), Graph()
    inputs: list[Tensor] = []

    def enter(value: Any, source: Node) -> Any:
        if not isinstance(value, Tensor):
            return value
        if source in constants:
            name = f"{source.name}_{len([*root.named_buffers(remove_duplicate=False)])}"
            root.register_buffer(name, value)
            return graph.create_node("get_attr", name)
        inputs.append(value)
        return graph.placeholder(f"input_{len(inputs) - 1}")

    copies: dict[Node, Any] = {}
    for source in sorted(capture.values, key=constants.__contains__):
        copies[source] = map_leaves(lambda leaf, source=source: enter(leaf, source), capture.values[source])  # type: ignore[misc]
    for node in members:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta = {key: node.meta[key] for key in node.meta.keys() & {"stack_trace"}}
    leaving = (node for node in members if not node.users or node.users.keys() - set(members))
    graph.output(tuple(copies[node] for node in leaving if isinstance(node.meta.get("val"), Tensor)))
    return torch.export.export(GraphModule(root, graph), tuple(inputs))
