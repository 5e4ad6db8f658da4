"""Compiles one call as a model of its own, from fake tensors, so nothing is allocated."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from aten_aot import _compiler, _files, _importer, _native
from aten_aot._importer.meta import leaves
from aten_aot._inspect.document import first_line
from aten_aot._inspect.plan import Plan, read_plan
from aten_aot._inspect.replay import operators
from aten_aot._inspect.replay.calls import Call, TensorSpec, Unavailable, map_values
from aten_aot._scratch import Scratch
from aten_aot._torch import fakes, shapes
from aten_aot._torch.operators import OpOverload

_DEVICE_IN_A_STRING = re.compile(r"""torch\.device\( ?['"](\w+(?::\d+)?)['"] ?\)""")


@dataclass(frozen=True)
class FakeCall:
    op: OpOverload
    args: tuple[Any, ...]  # with a TensorSpec for each tensor
    kwargs: dict[str, Any]
    inputs: Sequence[torch.Tensor]
    results: Any


def fake(call: Call, device: str) -> FakeCall:
    """Let PyTorch check the call, and work out what it returns."""

    def plain(value: Any) -> Any:
        named = isinstance(value, str) and _DEVICE_IN_A_STRING.fullmatch(value)
        return named[1] if named else value

    def empty(value: Any) -> Any:
        return value.empty(device) if isinstance(value, TensorSpec) else value

    given = map_values(plain, (call.args, dict(call.kwargs)))
    try:
        with shapes.new_fake_mode():
            op = operators.resolve(call.operator, *map_values(empty, given))
            args, kwargs = operators.with_device(op, given[0], given[1], device)
            # The call gets tensors of its own, since it may change their sizes or strides.
            inputs = [empty(each) for each in leaves((args, kwargs)) if isinstance(each, TensorSpec)]
            results = op(*map_values(empty, args), **map_values(empty, kwargs))
    except Unavailable:
        raise
    except fakes.NEEDS_DATA:
        raise Unavailable("PyTorch cannot trace it: only a run tells what it returns") from None
    except Exception as error:
        raise Unavailable(f"PyTorch refuses it: {first_line(error)}") from None
    return FakeCall(op, args, kwargs, inputs, results)


def compile_alone(call: FakeCall, target: str, device: str, simulate: bool) -> tuple[_native.Model, Plan]:
    """The model takes the call's tensors, and returns its results as a flat list. It is not prepared yet."""
    imported = _importer.import_graph(_graph(call), _compiler.declared_operators())
    with Scratch() as scratch:
        (source, weights), artifact = _files.stage_module(imported, scratch), scratch.new_file()
        _compiler.compile_file(source, artifact, target, True, (), True, "auto", weights)
        model = _native.Model.load(artifact, None if device == "cpu" else device, simulate, defer=True)
    return model, read_plan(model)


def try_target(target: str) -> None:
    """A wrong target is one error, not a failure of each call. Forked workers inherit what this loads."""
    negation = Call("aten.neg.default", (TensorSpec((2,), torch.float32),), {})
    compile_alone(fake(negation, "cpu"), target, "cpu", simulate=False)


def _graph(call: FakeCall) -> GraphModule:
    graph, inputs = Graph(), iter(enumerate(call.inputs))

    def with_example(node: Node, example: Any) -> Node:
        node.meta["val"] = example
        return node

    def operand(value: Any) -> Any:
        if not isinstance(value, TensorSpec):
            return value
        number, example = next(inputs)
        return with_example(graph.placeholder(f"input_{number}"), example)

    def flattened(node: Node) -> list[Node | None]:
        example = node.meta["val"]
        if not isinstance(example, list | tuple):
            return [None if example is None else node]
        items = (graph.call_function(operator.getitem, (node, index)) for index in range(len(example)))
        return [leaf for item in map(with_example, items, example) for leaf in flattened(item)]

    args, kwargs = map_values(operand, (call.args, call.kwargs))
    if torch.Tag.inplace_view in call.op.tags and args:  # an artifact never reshapes its caller's tensor
        view = graph.call_function(torch.ops.aten.alias.default, args[:1])
        args = (with_example(view, args[0].meta["val"]), *args[1:])
    node = graph.call_function(call.op, args, kwargs)
    graph.output([result for result in flattened(with_example(node, call.results)) if result is not None])
    return GraphModule(torch.nn.Module(), graph)
