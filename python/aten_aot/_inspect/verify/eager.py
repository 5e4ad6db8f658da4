"""Runs the exported graph in eager, a node at a time: as it is, or in f64."""

import contextlib
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from aten_aot._importer.meta import leaves, refill
from aten_aot._inspect.accuracy import compare
from aten_aot._inspect.copies import duplicate, is_plain, widen, wider
from aten_aot._inspect.verify.storage import has_elements, places_of
from aten_aot._inspect.verify.subject import Kind, Outcome, Subject, same_conditions
from aten_aot._torch import schemas
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.tensors import is_default_generator, storage_id, write_count
from aten_aot._torch.trees import tree_leaves, tree_map_only

aten = torch.ops.aten

Operands = Mapping[Node, Any]

# In f64 these would mean something else, not the same more exactly.
_TIED_TO_DTYPE = (aten.view.dtype, aten.view_copy.dtype, aten.nan_to_num, aten.nan_to_num_, aten.nextafter)
_CASTS = (aten.to, aten.type_as)


def has_changed(now: Any, before: Any) -> bool:
    if not isinstance(now, Tensor):
        return False
    before = before.to(now.device, now.dtype)
    is_same = is_plain(now) and not now.is_meta and torch.equal(now, before)
    return not is_same and compare(now, before).verdict != "exact"  # NaN is not equal to itself


def _own_generator(generator: Any) -> Any:
    return generator if is_default_generator(generator) else generator.clone_state()


class Evaluator:
    """One run, on copies of the inputs and weights. A subclass changes calls, or looks at values."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.turns: Counter[Node] = Counter()  # how often each node has finished

    def run(self) -> Outcome:
        subject, program = self.subject, self.subject.program
        with same_conditions(), contextlib.ExitStack() as stack:
            if not subject.autocast:
                stack.enter_context(torch.autocast(subject.device.type, enabled=False))
            inputs, weights = self.copy(subject.inputs), self.copy(dict(program.weights))
            for name, weight in weights.items():
                if isinstance(weight, torch.Generator):
                    weights[name] = _own_generator(weight)
            versions = {name: write_count(x) for name, x in weights.items() if has_elements(x)}
            results = dict(zip(subject.result_names, self._run_program(inputs, weights), strict=True))
            given = dict(zip(subject.input_names, inputs, strict=True))
            written: dict[tuple[Kind, str], Any] = {("input", name): x for name, x in given.items()}
            written.update({("buffer", name): weight for name, weight in weights.items()})
            written = {key: x for key, x in written.items() if has_changed(x, subject.before(*key))}
            state = {
                storage_id(weights[name])
                for name, version in versions.items()
                if ("buffer", name) in written or write_count(weights[name]) != version
            }
            outcome = Outcome(results, places_of(results, given, state))
            outcome.update(written)
            return outcome

    def copy(self, tree: Any) -> Any:
        return duplicate(tree)

    def call(self, node: Node, operands: Operands) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), operands.__getitem__)
        return node.target(*args, **kwargs)  # type: ignore[operator]

    def observe(self, node: Node, value: Any) -> None:
        """Later nodes may write to the value."""

    def _run_program(self, inputs: Sequence[Any], weights: Mapping[str, Any]) -> list[Any]:
        program, remaining = self.subject.program, iter(inputs)
        arguments = []
        for spec in program.inputs:
            if spec.kind == InputKind.TOKEN:
                arguments.append(torch.empty(0))
            else:
                is_given = spec.kind == InputKind.USER_INPUT
                arguments.append(next(remaining) if is_given else weights[str(spec.target)])
        outputs = list(zip(program.outputs, self._run_graph(program.module, arguments), strict=True))
        # A functional program returns what it writes, all computed from the old contents.
        by_name = {spec.arg.name: value for spec, value in zip(program.inputs, arguments, strict=True)}
        targets = dict.fromkeys((OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION), weights)
        targets[OutputKind.USER_INPUT_MUTATION] = by_name
        writes = [(targets[s.kind][str(s.target)], x) for s, x in outputs if s.kind in targets]
        for target, content in [(target, content.clone()) for target, content in writes]:
            target.copy_(content)
        # As in the program's own module, a result that is such a content is the tensor that takes it.
        homes = {id(content): target for target, content in writes}
        return [homes.get(id(x), x) for spec, x in outputs if spec.kind == OutputKind.USER_OUTPUT]

    def _run_graph(self, module: GraphModule, arguments: Sequence[Any]) -> Any:
        values = dict(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
        last_users = {source: node for node in module.graph.nodes for source in node.all_input_nodes}
        for node in module.graph.nodes:
            if node.op == "get_attr":
                values[node] = operator.attrgetter(str(node.target))(module)
            elif node.op == "call_function":
                values[node] = self._evaluate(
                    node, {source: values[source] for source in node.all_input_nodes}
                )
                self.observe(node, values[node])
                self.turns[node] += 1
                for source in (*node.all_input_nodes, node):
                    if last_users.get(source, node) is node:
                        del values[source]
        return map_arg(module.graph.output_node().args[0], values.__getitem__)

    def _evaluate(self, node: Node, operands: Operands) -> Any:
        """Walk into the common kinds of body, since kernels compute their nodes too."""
        if isinstance(node.target, HigherOrderOperator):
            call: list[Any] = [node.target.name(), *map_arg(node.args, operands.__getitem__)]
            match call:
                case "wrap_with_set_grad_enabled", _, body, *arguments:
                    return self._run_graph(body, arguments)
                case "wrap_with_autocast", device, dtype, enabled, _, body, *arguments:
                    with torch.autocast(device, dtype, enabled):
                        return self._run_graph(body, arguments)
                case "cond", predicate, if_true, if_false, arguments:
                    return self._run_graph(if_true if predicate else if_false, arguments)
                case "while_loop", condition, body, carried, fixed:
                    while tree_leaves(self._run_graph(condition, [*carried, *fixed]))[0]:
                        carried = self._run_graph(body, [*carried, *fixed])
                    return tuple(carried)
                case "map_impl", body, sequences, fixed if len(sequences[0]):
                    return self._scan(body, [], sequences, fixed)
                case "scan", body, carried, sequences, fixed if sequences and len(sequences[0]):
                    return self._scan(body, carried, sequences, fixed)
        return self.call(node, operands)

    def _scan(self, body: GraphModule, carried: Any, sequences: Any, fixed: Any) -> list[Any]:
        rows = []
        for items in zip(*sequences, strict=True):
            results = self._run_graph(body, [*carried, *items, *fixed])
            carried, row = results[: len(carried)], results[len(carried) :]
            rows.append(row)
        columns = zip(*rows, strict=True)
        return [*carried, *(None if column[0] is None else torch.stack(column) for column in columns)]


class WideEvaluator(Evaluator):
    """Keeps every float in f64. A call that cannot or must not have that gets the graph's own dtypes."""

    def copy(self, tree: Any) -> Any:
        return widen(tree)

    def call(self, node: Node, operands: Operands) -> Any:
        if not isinstance(node.target, OpOverload | HigherOrderOperator):
            return super().call(node, operands)
        return tree_map_only(Tensor, lambda t: t.to(wider(t.dtype)), self._call_operator(node, operands))

    def _call_operator(self, node: Node, operands: Operands) -> Any:
        op = node.target
        if not isinstance(op, OpOverload) or op.namespace != "aten":
            return self._call_narrow(node, operands)
        # One seed gives other numbers in another dtype.
        if op in _TIED_TO_DTYPE or op.overloadpacket in _TIED_TO_DTYPE or schemas.node_draws(node):
            return self._call_narrow(node, operands)
        call = map_arg((node.args, node.kwargs), operands.__getitem__)
        args, kwargs = tree_map_only(torch.dtype, wider, call)
        try:
            result = op(*args, **kwargs)
        except (RuntimeError, TypeError, ValueError):
            return self._call_narrow(node, operands)
        if op.overloadpacket in _CASTS and result is args[0]:  # the graph's cast may make a copy
            source = node.all_input_nodes[0]
            return result if source.meta["val"].dtype == node.meta["val"].dtype else result.clone()
        return result

    def _call_narrow(self, node: Node, operands: Operands) -> Any:
        originals: dict[Tensor, tuple[Tensor, int]] = {}  # of each narrow copy, with the copy's version

        def narrow(value: Any, example: Any) -> Any:
            if (
                not (isinstance(value, Tensor) and isinstance(example, Tensor))
                or value.dtype == example.dtype
            ):
                return value
            copy = value.to(example.dtype)
            originals[copy] = value, write_count(copy)
            return copy

        narrowed = dict(operands)
        for source, value in operands.items():
            if (example := source.meta.get("val")) is not None:
                narrowed[source] = refill(value, list(map(narrow, leaves(value), leaves(example))))
        result = Evaluator.call(self, node, narrowed)
        for copy, (original, version) in originals.items():
            if write_count(copy) != version:
                original.copy_(copy)
        return tree_map_only(Tensor, lambda t: originals[t][0] if t in originals else t, result)
