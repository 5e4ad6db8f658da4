"""Describes the graph as the model had it, so that reports can speak of its operators (docs/dialect.md)."""

import json
import operator
import os
import re
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from aten_aot import _notation, _signature
from aten_aot._importer.meta import leaves
from aten_aot._importer.program import Program
from aten_aot._torch import schemas
from aten_aot._torch.numbers import hint_of
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.sources import is_graph_code

_FRAME = re.compile(r'File "(.*)", line (\d+), in .*\n?(.*)')
_CONVERSIONS = ("to", "type_as", "contiguous")
_DROPOUTS = ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")
# The importer traces eager's definition of these, so the work of their bodies has their own location.
_TRACED_WHOLE = ("associative_scan", "flex_attention")
_TORCH_FOLDER = os.path.dirname(torch.__file__) + "/"
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")


def short_path(file: str) -> str:
    """Name no folder of the machine: a file of an installed package from the package on, any other alone."""
    file = file.replace("\\", "/")  # the program may have been saved on Windows
    if file.startswith(_TORCH_FOLDER):
        return "torch/" + file.removeprefix(_TORCH_FOLDER)
    installed = _INSTALLED.fullmatch(file)
    return installed[1] if installed else file.rpartition("/")[2]


def source_of(node: Node) -> tuple[str, int, str]:
    """Return the short path, line and text of the innermost frame, preferring one outside PyTorch."""
    frames = [
        (short_path(file), int(line), text)
        for file, line, text in _FRAME.findall(node.meta.get("stack_trace") or "")
        if not is_graph_code(file)
    ]
    frames = [frame for frame in frames if not frame[0].startswith("torch/")] or frames
    return frames[-1] if frames else ("", 0, "")


def node_ids(entry_point: str, module: GraphModule) -> dict[Node, str]:
    """Name each node, those of bodies too, as no other entry point does: "add_3", "decode.submod_1.mul"."""
    start = [] if entry_point == "main" else [entry_point]
    return {
        node: ".".join(filter(None, [*start, path, node.name]))
        for path, body in module.named_modules()
        if isinstance(body, GraphModule)
        for node in body.graph.nodes
    }


def describe_graph(program: Program, ids: dict[Node, str]) -> str:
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
    graph = {"inputs": inputs, "nodes": list(describer.nodes.values()), "outputs": outputs}
    return json.dumps(graph, separators=(",", ":"))


def _example_sizes(example: Any) -> list[int] | None:
    if not isinstance(example, torch.Tensor) or example.is_nested:
        return None
    sizes = [*map(hint_of, example.shape)]
    return None if None in sizes else list(map(int, sizes))


class _Describer:
    def __init__(self, ids: dict[Node, str]) -> None:
        self.nodes: dict[Node, dict[str, Any]] = {}
        # The inputs and operators that each value comes from. A weight has none.
        self.sources: dict[Node, list[str]] = {}
        self._ids = ids
        self._owners: dict[Node, Node] = {}  # of the storage that a value shares
        self._writers: dict[Node, Node] = {}  # by owner, the last call that wrote in place
        self._seen_writers: dict[Node, Node | None] = {}  # the same, when a value was made

    def add_graph(self, module: GraphModule, caller: tuple[str, int]) -> list[list[str]]:
        """Return the sources of each result. Export forgets the lines in a body, which get their caller's."""
        for node in module.graph.nodes:
            if node.op == "call_function" and node not in self.sources:
                self._add(module, node, caller)
        results = list(leaves(module.graph.output_node().args[0]))
        returned = [self._owner_of(result) for result in results if isinstance(result, Node)]
        written = [owner for owner in self._writers if owner.op in ("placeholder", "get_attr")]
        for owner in returned + written:
            self.nodes.get(self._writers.get(owner, owner), {})["escapes"] = True
        return [self._sources_of([result]) for result in results]

    def _owner_of(self, value: Node) -> Node:
        return self._owners.get(value, value)

    def _share(self, value: Node, base: Node) -> None:
        self._owners[value] = self._owner_of(base)
        self._seen_writers[value] = self._writers.get(self._owners[value])

    def _sources_of(self, values: list[Any]) -> list[str]:
        found = []
        for value in (value for value in values if isinstance(value, Node)):
            writer = self._writers.get(self._owner_of(value))
            is_stale = writer is not None and writer is not self._seen_writers.get(value)
            found += [self._ids[writer]] if writer and is_stale else self.sources.get(value, [])
        return list(dict.fromkeys(found))

    def _add(self, module: GraphModule, node: Node, caller: tuple[str, int]) -> None:
        target, sources = node.target, self._sources_of(node.all_input_nodes)
        if not isinstance(target, OpOverload | HigherOrderOperator):
            self.sources[node] = sources if target is operator.getitem else []
            if target is operator.getitem:
                self._share(node, node.all_input_nodes[0])
            return
        file, line, _ = source_of(node)
        file, line = (file, line) if file else caller
        if isinstance(target, HigherOrderOperator) and target.name() not in _TRACED_WHOLE:
            choice = self._sources_of([node.args[0]]) if target.name() in ("cond", "switch") else []
            sources = choice + (self._add_bodies(module, node, (file, line)) or sources)
        args, kwargs = map_arg((node.args, node.kwargs), lambda each: each.meta.get("val"))
        described = {
            "id": self._ids[node],
            "operator": name_of(node),
            "arguments": _notation.spell_call(args, kwargs),
            "results": ", ".join(map(_notation.spell, leaves(node.meta.get("val")))),
            "file": file,
            "line": line,
            "sources": sources,
            "is_view": isinstance(target, OpOverload) and _is_view(target, node),
        }
        if stack := node.meta.get("nn_module_stack"):
            described["module"] = str(next(reversed(stack.values()))[0])
        if weights := [each.name for each in node.all_input_nodes if not self.sources.get(each)]:
            described["weights"] = weights
        if isinstance(target, OpOverload):
            self._follow_storage(target, node, described)
        self.nodes[node] = described
        self.sources[node] = [self._ids[node]]

    def _follow_storage(self, op: OpOverload, node: Node, described: dict[str, Any]) -> None:
        if _is_identity(op, node):
            described["is_identity"] = True
        if described["is_view"] or "is_identity" in described:
            self._share(node, node.all_input_nodes[0])
            return
        arguments = schemas.bind(op, node.args, node.kwargs)
        for parameter in schemas.parameters(op):
            if parameter.alias_info and parameter.alias_info.is_write:
                for written in leaves(arguments.get(parameter.name)):
                    if isinstance(written, Node):
                        self._writers[self._owner_of(written)] = node
                        self._share(node, written)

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
                    self._share(parameter, operand)
                sources += [source for result in self.add_graph(body, caller) for source in result]
        return list(dict.fromkeys(sources))


def _is_view(op: OpOverload, node: Node) -> bool:
    """The schema of a conversion only says that it may return its input."""
    if schemas.base_name(op) in _CONVERSIONS:
        return _is_identity(op, node)
    is_hidden = op is torch.ops.aten._unsafe_view.default or torch.Tag.inplace_view in op.tags
    return is_hidden or schemas.viewed_argument(schemas.with_declared_aliasing(op)) is not None


def _is_identity(op: OpOverload, node: Node) -> bool:
    if op.namespace != "aten" or not node.all_input_nodes:
        return False
    name, arguments = schemas.base_name(op), schemas.bind(op, node.args, node.kwargs)
    if name in _CONVERSIONS:
        given, result = (_notation.spell(each.meta.get("val")) for each in (node.all_input_nodes[0], node))
        return given == result and not arguments.get("copy")
    return name.rstrip("_") in _DROPOUTS and (not arguments["train"] or arguments["p"] == 0)


def name_of(node: Node) -> str:
    """The operator that a node calls. A wrapper for effects or writes stands for the one that it wraps."""
    if not isinstance(node.target, HigherOrderOperator):
        return str(node.target)
    name = node.target.name()
    wraps = name == "with_effects" or name.startswith("auto_functionalized")
    wrapped = [each for each in node.args if wraps and isinstance(each, OpOverload)]
    return str(wrapped[0]) if wrapped else f"higher_order.{name}"
