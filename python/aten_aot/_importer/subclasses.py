"""Rewrites a graph whose weights are tensor subclasses, such as torchao's, into one on their inner tensors.

Only the calls that take such a weight are traced again. They become what the subclass does for them.
"""

import dataclasses
import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, TensorArgument
from torch.fx import Graph, GraphModule, Node

from aten_aot._errors import CompileError
from aten_aot._importer.meta import describe, leaves, map_leaves
from aten_aot._state_dicts import inner_tensors, is_wrapper, plain_tensors
from aten_aot._torch import modes, operators
from aten_aot._torch.fakes import is_fake, mode_of
from aten_aot._torch.operators import HigherOrderOperator

_ARITHMETIC = {"Add": operator.add, "Mul": operator.mul, "FloorDiv": operator.floordiv}


def are_hidden(program: ExportedProgram) -> bool:
    """Tell whether the graph takes a subclass for a plain tensor, as it does after `torch.export.load`."""
    weights = {**program.constants, **program.state_dict}
    inputs = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return any(
        is_wrapper(weights.get(str(spec.target))) and not is_wrapper(node.meta.get("val"))
        for node, spec in inputs
    )


def unwrap(
    module: GraphModule, specs: Sequence[InputSpec], weights: Mapping[str, Any]
) -> tuple[GraphModule, list[InputSpec], dict[str, Any]]:
    """The inner tensors get the names that `plain_tensors` gives those of a state dict."""
    placeholders = module.graph.find_nodes(op="placeholder")
    given = [
        node for node, spec in zip(placeholders, specs, strict=True) if spec.kind == InputKind.USER_INPUT
    ]
    rewritten = _Rewriter(module).run(kept=given)
    names = (node.name for node in rewritten.graph.find_nodes(op="placeholder"))
    plain = []
    for spec in specs:
        weight = weights.get(str(spec.target))
        if spec.kind == InputKind.USER_INPUT or not is_wrapper(weight):
            plain.append(spec)
            next(names)
            continue
        for target in plain_tensors({str(spec.target): weight}):
            plain.append(dataclasses.replace(spec, arg=TensorArgument(next(names)), target=target))
    return rewritten, plain, plain_tensors(weights)


class _Rewriter(modes.DispatchMode):
    """Copies a graph. While it is in force, it adds a node for each call on plain tensors."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__()
        self._module, self._graph = module, Graph()
        self._attributes: dict[str, Any] = {}
        # For each old node, a new one or a subclass of fake tensors.
        self._values: dict[Node, Any] = {}
        self._nodes: dict[int, Node] = {}  # by the identity of a fake tensor, which its node keeps alive
        self._sizes: dict[sympy.Expr, tuple[Node, int | None]] = {}
        self._origin: Node

    def run(self, kept: Sequence[Node] = ()) -> GraphModule:
        for node in self._module.graph.nodes:
            self._origin = node
            if node.op == "placeholder" and is_wrapper(node.meta.get("val")) and node not in kept:
                self._values[node] = node.meta["val"]
                for number, inner in enumerate(inner_tensors(node.meta["val"])):
                    self._describe(self._graph.placeholder(f"{node.name}_{number}"), inner)
            elif all(isinstance(self._values[each], Node) for each in node.all_input_nodes):
                self._values[node] = self._copy(node)
            else:
                self._values[node] = self._expand(node)
        return GraphModule(self._attributes, self._graph)

    def _copy(self, node: Node) -> Node:
        if node.op == "get_attr":
            found = operator.attrgetter(str(node.target))(self._module)
            is_body = isinstance(found, GraphModule)
            self._attributes[str(node.target)] = _Rewriter(found).run() if is_body else found
        copy = self._graph.node_copy(node, self._values.__getitem__)
        return self._describe(copy, node.meta["val"]) if "val" in node.meta else copy

    def _describe(self, node: Node, example: Any) -> Node:
        node.meta = {**self._origin.meta, "val": example}
        node.meta.pop("tensor_meta", None)
        if isinstance(example, torch.SymInt):
            self._sizes.setdefault(describe(example).expr, (node, None))
        if isinstance(example, torch.Tensor):
            self._nodes[id(example)] = node
            for dim, size in enumerate(() if example.is_nested else example.shape):
                if isinstance(size, torch.SymInt):
                    self._sizes.setdefault(describe(size).expr, (node, dim))
        return node

    def _expand(self, node: Node) -> Any:
        results = leaves(node.meta.get("val"))
        if isinstance(node.target, HigherOrderOperator) and not any(map(is_wrapper, results)):
            # Its bodies take the inner tensors too.
            call = self._graph.call_function(
                node.target, self._flatten(node.args), self._flatten(node.kwargs)
            )
            return self._describe(call, node.meta.get("val"))
        if node.op == "output" or isinstance(node.target, HigherOrderOperator):
            raise CompileError(
                "a result of the model, or of a body in it, is a tensor subclass. Return a plain tensor"
            )

        args, kwargs = map_leaves(self._example, [node.args, node.kwargs])
        if str(node.target) == "export.access_subclass_inner_tensor.default":
            return self._settle(getattr(*args))
        fakes = (inner for leaf in leaves([args, kwargs]) for inner in inner_tensors(leaf))
        mode = mode_of(next(filter(is_fake, fakes)))
        with torch.no_grad(), modes.below_autograd(), mode, self:
            result = self._call(node.target, args, kwargs)
        return self._settle(result)

    def _call(self, op: Any, args: Any, kwargs: Any) -> Any:
        try:
            return op(*args, **kwargs)
        except NotImplementedError:
            # Eager takes a composite apart before a subclass sees it.
            if not isinstance(op, operators.OpOverload) or not operators.is_composite(op):
                raise
            return op.decompose(*args, **kwargs)

    def _settle(self, result: Any) -> Any:
        """Keep a subclass, or several results, as they are."""
        return self._argument(result) if isinstance(result, torch.Tensor | torch.SymInt) else result

    def _example(self, leaf: Any) -> Any:
        value = self._values[leaf] if isinstance(leaf, Node) else leaf
        if not isinstance(value, Node):
            return value
        if isinstance(value.meta["val"], torch.Tensor):
            self._nodes[id(value.meta["val"])] = value  # a write in place gives the same example again
        return value.meta["val"]

    def _flatten(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._flatten(item) for key, item in value.items()}
        if not isinstance(value, list | tuple):
            return self._values[value] if isinstance(value, Node) else value
        items = [part for item in value for part in inner_tensors(self._flatten(item))]
        flat = [self._nodes[id(item)] if isinstance(item, torch.Tensor) else item for item in items]
        return flat if isinstance(value, list) else tuple(flat)

    def _argument(self, leaf: Any) -> Any:
        if isinstance(leaf, torch.SymInt):
            return self._size(describe(leaf).expr) if hasattr(describe(leaf), "expr") else int(leaf)
        if not isinstance(leaf, torch.Tensor) or is_wrapper(leaf):
            return leaf
        if id(leaf) not in self._nodes and not is_fake(leaf):
            name = f"subclass_constant_{len(self._attributes)}"
            self._attributes[name] = leaf
            self._describe(self._graph.create_node("get_attr", name), leaf)
        return self._nodes[id(leaf)]

    def _size(self, expr: sympy.Expr) -> Node | int:
        if expr.is_Integer:
            return int(expr)
        if expr in self._sizes:
            node, dim = self._sizes[expr]
            if dim is None:
                return node
            size = self._graph.call_function(torch.ops.aten.sym_size.int, (node, dim))
            return self._describe(size, node.meta["val"].shape[dim])
        if type(expr).__name__ not in _ARITHMETIC:
            raise CompileError(f"a tensor subclass computes the size {expr}. Make that size static")
        function = _ARITHMETIC[type(expr).__name__]

        def apply(*operands: Node | int) -> Node:
            examples = (each.meta["val"] if isinstance(each, Node) else each for each in operands)
            return self._describe(self._graph.call_function(function, operands), function(*examples))

        return functools.reduce(apply, map(self._size, expr.args))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(map(is_wrapper, leaves([args, kwargs]))):
            return NotImplemented
        result = op(*args, **kwargs)
        if op.namespace == "prim" or isinstance(result, int | torch.SymInt | torch.SymBool):
            return result
        operands, options = map_leaves(self._argument, [args, kwargs])
        node = self._describe(self._graph.call_function(op, tuple(operands), options), result)
        for number, item in enumerate(result if isinstance(result, list | tuple) else ()):
            self._describe(self._graph.call_function(operator.getitem, (node, number)), item)
        return result
