"""Tells whether two traces compute the same, whatever their nodes' names and the order of pure calls."""

import hashlib
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node

from aten_aot._importer.meta import leaves, map_leaves, meta_of
from aten_aot._signature import Signature
from aten_aot._torch import export, schemas
from aten_aot._torch.numbers import hint_of
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.tensors import generator_id

aten = torch.ops.aten

_SMALL = 4096  # the bytes up to which a constant is known by its content, and not by its address
_CHECKS = (aten._assert_scalar.default, aten._assert_tensor_metadata.default)


def _hash(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def written_by(node: Node, root: torch.nn.Module) -> list[Node]:
    """Return the operands that a call may write."""
    if isinstance(node.target, HigherOrderOperator):
        writes = any(
            written_by(each, body) for body in schemas.bodies_of(node, root) for each in body.graph.nodes
        )
        return node.all_input_nodes if writes else []
    if not isinstance(node.target, OpOverload):
        return []
    arguments = schemas.bind(node.target, node.args, node.kwargs)
    names = schemas.written_arguments(node.target, arguments)
    return [leaf for leaf in leaves([arguments[name] for name in names]) if isinstance(leaf, Node)]


def aliased_by(node: Node) -> Node | None:
    """Return the operand whose memory a call's results may share."""
    op = node.target
    if not isinstance(op, OpOverload):
        return node.all_input_nodes[0] if op is operator.getitem else None
    name = schemas.viewed_argument(op) or next(iter(schemas.returned_arguments(op)), None)
    source = schemas.bind(op, node.args, node.kwargs).get(name or "")
    return source if isinstance(source, Node) else None


def _repeats(node: Node, source: Node) -> bool:
    """Tell whether a call returns its operand, because that comes from the same conversion."""
    op = node.target
    if op is not source.target or getattr(op, "overloadpacket", None) not in (aten.to, aten.contiguous):
        return False
    assert isinstance(op, OpOverload)
    ours, theirs = (schemas.bind(op, each.args, each.kwargs) | {"self": None} for each in (node, source))
    return ours == theirs and not ours.get("copy")


def _is_effectful(node: Node, root: torch.nn.Module) -> bool:
    op = node.target
    if isinstance(op, HigherOrderOperator):
        return any(
            _is_effectful(each, body) for body in schemas.bodies_of(node, root) for each in body.graph.nodes
        )
    if not isinstance(op, OpOverload) or op in _CHECKS or op.namespace == "profiler":
        return False
    return schemas.is_effectful(op, schemas.bind(op, node.args, node.kwargs))


def _constant(value: Any) -> Any:
    if isinstance(value, GraphModule):
        placeholders = value.graph.find_nodes(op="placeholder")
        body = Digest(value, {node: str(index) for index, node in enumerate(placeholders)})
        body.add(value.graph.nodes)
        return body.summary(value.graph.output_node().args[0])
    if isinstance(value, torch.Generator):
        return "generator", generator_id(value)
    if not isinstance(value, torch.Tensor):
        return value
    if type(value) is not torch.Tensor or meta_of(value).opaque or value.is_meta:
        return "tensor", id(value)
    return meta_of(value), value.tolist() if value.nbytes <= _SMALL else value.data_ptr()


class Digest:
    """Gives each value a key that follows from how it is computed."""

    def __init__(self, root: torch.nn.Module, given: Mapping[Node, str], epoch: str = "") -> None:
        """`given` has the keys of the inputs. Draws and other effects follow from `epoch`."""
        self._root = root
        self._keys = dict(given)
        self._given = set(given)
        self._owners: dict[Node, Node] = {}
        self._targets: dict[Node, Node] = {}  # for each call that returns its operand, that tensor
        self._last_writes: dict[Node, str] = {}  # by the owner of the memory
        self._last_effect = epoch

    @property
    def written(self) -> list[Node]:
        """The inputs and constants that have been written."""
        return [node for node in self._last_writes if node in self._given or node.op == "get_attr"]

    def begin_call(self, given: Mapping[Node, str]) -> None:
        """Start another call of the model, which finds the values that the earlier one has left."""
        for node in self.written:
            del self._last_writes[node]
        self._keys |= given
        self._given |= set(given)
        self._last_effect = ""

    def key(self, value: Any) -> Any:
        if not isinstance(value, Node):
            return _constant(value)
        target, owner = self._targets.get(value, value), self._owners.get(value, value)
        return self._keys[target], self._last_writes.get(owner)

    def add(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node in self._keys or node.op == "output":
                continue
            number = node.meta.get("val")
            if node.op == "get_attr":
                self._keys[node] = _hash(_constant(operator.attrgetter(str(node.target))(self._root)))
            elif isinstance(number, torch.SymInt) and hint_of(number) is not None:
                self._keys[node] = str(number)  # export reads a size from whichever tensor had it first
            else:
                self._add_call(node)

    def summary(self, results: Any) -> Any:
        """Return all that a call gives and does."""
        writes = sorted((self._keys[node], self._last_writes[node]) for node in self.written)
        return map_leaves(self.key, results), writes, self._last_effect

    def _add_call(self, node: Node) -> None:
        key = _hash(str(node.target), map_leaves(self.key, [node.args, node.kwargs]))
        if _is_effectful(node, self._root):
            key = self._last_effect = _hash(key, self._last_effect)
        self._keys[node] = key
        if (source := aliased_by(node)) is not None:
            self._owners[node] = self._owners.get(source, source)
            if _repeats(node, source):
                self._targets[node] = self._targets.get(source, source)
        for written in written_by(node, self._root):
            if written is source and torch.Tag.inplace_view not in getattr(node.target, "tags", ()):
                self._targets[node] = self._targets.get(written, written)
            self._last_writes[self._owners.get(written, written)] = key


def of_program(program: ExportedProgram) -> Any:
    """Programs with equal digests accept the same inputs, and do the same with them."""
    signature, specs = Signature.of(program), program.graph_signature
    paths, given = iter(signature.input_paths()), {}
    for node, spec in zip(program.graph.find_nodes(op="placeholder"), specs.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT:
            given[node] = repr(next(paths))
        elif spec.kind in (InputKind.CONSTANT_TENSOR, InputKind.CUSTOM_OBJ):
            given[node] = _hash(_constant(program.constants[str(spec.target)]))
        else:
            given[node] = str(spec.target)
    digest = Digest(program.graph_module, given)
    digest.add(program.graph.nodes)
    outputs = zip(leaves(program.graph.output_node().args[0]), specs.output_specs, strict=True)
    results = [output for output, spec in outputs if spec.kind == OutputKind.USER_OUTPUT]
    named = dict(zip(signature.result_paths(), results, strict=True))
    checks = program.graph.find_nodes(op="call_function", target=aten._assert_scalar.default)
    conditions = {repr(digest.key(check.args[0])) for check in checks} | set(export.guard_code(program))
    return digest.summary(named), conditions, program.range_constraints
