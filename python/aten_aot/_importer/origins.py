"""Describes the graph as the model had it, so that reports can speak of its operators (docs/dialect.md)."""

import json
import operator
import re
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from aten_aot import _notation, _signature
from aten_aot._importer import schemas
from aten_aot._importer.meta import leaves

if TYPE_CHECKING:
    from aten_aot._importer.program import Program

_FRAME = re.compile(r'File "(.*)", line (\d+), in .*\n?(.*)')
_TORCH_FOLDER = torch.__path__[0] + "/"


def source_of(node: Node) -> tuple[str, int, str]:
    """Return the file, line and text of the innermost frame, preferring one outside PyTorch."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [frame for frame in frames if not frame[0].startswith("<eval_with_key>")]
    frames = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)] or frames
    return (frames[-1][0], int(frames[-1][1]), frames[-1][2]) if frames else ("", 0, "")


def node_ids(entry_point: str, module: GraphModule) -> dict[Node, str]:
    """Name each node, those of bodies too, as no other entry point does: "add_3", "decode.submod_1.mul"."""
    start = [] if entry_point == "main" else [entry_point]
    return {
        node: ".".join(filter(None, [*start, path, node.name]))
        for path, body in module.named_modules()
        if isinstance(body, GraphModule)
        for node in body.graph.nodes
    }


def describe_graph(program: "Program", ids: dict[Node, str]) -> str:
    describer = _Describer(ids)
    placeholders = program.module.graph.find_nodes(op="placeholder")
    given = [n for n, s in zip(placeholders, program.inputs, strict=True) if s.kind == InputKind.USER_INPUT]
    inputs = []
    for node, name in zip(given, _signature.names(program.signature.input_paths()), strict=True):
        example = node.meta.get("val")
        inputs.append({"id": ids[node], "name": name, "type": _notation.spell(example)})
        if program.records_examples and (sizes := _example_sizes(example)) is not None:
            inputs[-1]["example"] = sizes  # type: ignore[assignment]
        describer.sources[node] = [ids[node]]
    returned = zip(describer.add_graph(program.module, ("", 0)), program.outputs, strict=True)
    results = [sources for sources, spec in returned if spec.kind == OutputKind.USER_OUTPUT]
    names = _signature.names(program.signature.result_paths())
    outputs = [{"name": name, "sources": sources} for name, sources in zip(names, results, strict=True)]
    return json.dumps({"inputs": inputs, "nodes": describer.nodes, "outputs": outputs}, separators=(",", ":"))


def _example_sizes(example: Any) -> list[int] | None:
    if not isinstance(example, torch.Tensor) or example.is_nested:
        return None
    sizes = [size.node.hint if isinstance(size, torch.SymInt) else size for size in example.shape]
    return None if None in sizes else list(map(int, sizes))


class _Describer:
    def __init__(self, ids: dict[Node, str]) -> None:
        self.nodes: list[dict[str, Any]] = []
        # The inputs and operators that each value comes from. A weight has none.
        self.sources: dict[Node, list[str]] = {}
        self._ids = ids

    def add_graph(self, module: GraphModule, caller: tuple[str, int]) -> list[list[str]]:
        """Return the sources of each result. Export forgets the lines in a body, which get their caller's."""
        for node in module.graph.nodes:
            if node.op == "call_function" and node not in self.sources:
                self._add(module, node, caller)
        return [self._sources_of([leaf]) for leaf in leaves(module.graph.output_node().args[0])]

    def _sources_of(self, values: list[Any]) -> list[str]:
        nodes = (value for value in values if isinstance(value, Node))
        return list(dict.fromkeys(source for node in nodes for source in self.sources.get(node, [])))

    def _add(self, module: GraphModule, node: Node, caller: tuple[str, int]) -> None:
        target, sources = node.target, self._sources_of(node.all_input_nodes)
        if not isinstance(target, OpOverload | HigherOrderOperator):
            self.sources[node] = sources if target is operator.getitem else []
            return
        file, line, _ = source_of(node)
        file, line = (file, line) if file else caller
        if isinstance(target, HigherOrderOperator):
            sources = self._add_bodies(module, node, (file, line)) or sources
        args, kwargs = map_arg((node.args, node.kwargs), lambda each: each.meta.get("val"))  # type: ignore[misc]
        described = {
            "id": self._ids[node],
            "operator": name_of(node),
            "arguments": _notation.spell_call(args, kwargs),
            "results": ", ".join(map(_notation.spell, leaves(node.meta.get("val")))),
            "file": file,
            "line": line,
            "sources": sources,
        }
        if stack := node.meta.get("nn_module_stack"):
            described["module"] = str(next(reversed(stack.values()))[0])
        if isinstance(target, OpOverload) and schemas.viewed_argument(target):
            described["is_view"] = True
        self.nodes.append(described)
        self.sources[node] = [self._ids[node]]

    def _add_bodies(self, module: GraphModule, node: Node, caller: tuple[str, int]) -> list[str]:
        """A body's parameters are the last of its operator's operands."""
        operands = [leaf for leaf in leaves(node.args) if isinstance(leaf, Node) and leaf.op != "get_attr"]
        sources = []
        for attribute in (each for each in node.all_input_nodes if each.op == "get_attr"):
            body = operator.attrgetter(str(attribute.target))(module)
            if isinstance(body, GraphModule):
                parameters = body.graph.find_nodes(op="placeholder")
                for parameter, operand in zip(reversed(parameters), reversed(operands), strict=False):
                    self.sources[parameter] = self._sources_of([operand])
                sources += [source for result in self.add_graph(body, caller) for source in result]
        return list(dict.fromkeys(sources))


def name_of(node: Node) -> str:
    """The operator that a node calls. A wrapper for effects or writes stands for the one that it wraps."""
    if not isinstance(node.target, HigherOrderOperator):
        return str(node.target)
    name = node.target.name()
    wraps = name == "with_effects" or name.startswith("auto_functionalized")
    wrapped = [each for each in node.args if wraps and isinstance(each, OpOverload)]
    return str(wrapped[0]) if wrapped else f"higher_order.{name}"
