"""Walks an FX graph: operators, scalar arithmetic, assertions and higher-order operators."""

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node

from aten_aot._errors import CompileError
from aten_aot._importer import control_flow, data_dependent, mutation
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import Scalar, describe, leaves, map_leaves, refill
from aten_aot._importer.notes import Assumption
from aten_aot._importer.origins import source_of
from aten_aot._importer.program import is_arithmetic
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Tensor, metas, tensors
from aten_aot._importer.syntax import Location
from aten_aot._importer.tracer import Autocast, Settings
from aten_aot._torch import higher_order, schemas
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

_DIVISIONS = (operator.floordiv, operator.mod, operator.truediv)
_RANGE_ASSERTIONS = (aten.sym_constrain_range.default, aten.sym_constrain_range_for_size.default)


def _as_scalar(leaf: Any) -> Any:
    return Scalar(sympy.sympify(leaf), type(leaf)) if isinstance(leaf, bool | int) else leaf


def _as_number(leaf: Any) -> Any:
    return leaf.kind(leaf.expr) if isinstance(leaf, Scalar) and not leaf.expr.free_symbols else leaf


class GraphWalker:
    def __init__(
        self,
        interpreter: Interpreter,
        load_literal: Callable[[Reader, torch.Tensor], Tensor],
        unchecked: Sequence[Assumption],
    ) -> None:
        """`unchecked` are the assumptions about sizes that only an operator's result will tell."""
        self._interpreter = interpreter
        self._load_literal = load_literal
        self._unchecked = unchecked
        self._builder = interpreter.builder
        self._caller = self._builder.block.location
        self._higher_order: dict[str, Callable[..., Any]] = {
            "wrap_with_set_grad_enabled": lambda node, enabled, graph, *args: self.run(graph, args),
            "wrap_with_autocast": self._autocast,
            "invoke_subgraph": lambda node, graph, name, *args: self.run(graph, args),
            "hints_wrapper": lambda node, graph, args, kwargs, hints: self.run(
                graph, [*args, *kwargs.values()]
            ),
            "strict_mode": lambda node, graph, args: self.run(graph, args),
            "cond": self._cond,
            "switch": self._switch,
            "while_loop": self._while_loop,
            "scan": self._scan,
            "map_impl": lambda node, graph, *args, **options: self._scan(node, graph, [], *args),
            "associative_scan": self._by_definition,
            "flex_attention": self._by_definition,
            "flex_attention_backward": self._by_definition,
            "out_dtype": self._by_definition,
            "print": self._print,
            "with_effects": self._with_effects,
            "auto_functionalized": self._auto_functionalized,
            "auto_functionalized_v2": self._auto_functionalized,
        }

    def run(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        values: dict[Node, Any] = {}
        remaining = iter(inputs)

        def resolve(leaf: Any) -> Any:
            return values[leaf] if isinstance(leaf, Node) else describe(leaf)

        for node in module.graph.nodes:
            if node.op == "placeholder":
                values[node] = self._argument(node, next(remaining))
            elif node.op == "get_attr":
                found = operator.attrgetter(node.target)(module)
                is_literal = isinstance(found, torch.Tensor)
                values[node] = self._load_literal(self._interpreter.reader, found) if is_literal else found
            elif node.op == "output":
                return map_leaves(resolve, node.args[0])
            else:
                values[node] = self._visit(
                    node, map_leaves(resolve, node.args), map_leaves(resolve, node.kwargs)
                )
        return None

    def _argument(self, placeholder: Node, value: Any) -> Any:
        """A body may have a symbol of its own for a number that it is given."""
        own, scalars = describe(placeholder.meta.get("val")), self._builder.scalars
        if not isinstance(own, Scalar) or scalars.knows(own.expr):
            return value
        scalars.define(own.expr, scalars.get(value.expr if isinstance(value, Scalar) else value))
        return own

    def _locate(self, name: str, node: Node) -> Location:
        """Give the next statements a location. Export forgets those in a body, so they get their caller's."""
        file, line, _ = source_of(node)
        if not file:
            file, line = self._caller.file, self._caller.line
        self._builder.block.location = Location(name, file, line, self._builder.environment.node_ids[node])
        return self._builder.block.location

    def _visit(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        target = node.target
        if target is operator.getitem:
            return args[0][args[1]]
        if isinstance(target, HigherOrderOperator):
            location = self._locate(f"higher_order.{target.name()}", node)
            if target.name() not in self._higher_order:
                raise CompileError(f"{location}: this higher-order operator is not supported")
            return self._higher_order[target.name()](node, *args, **kwargs)

        recorded = map_leaves(describe, node.meta.get("val"))
        if isinstance(target, OpOverload):
            # Export replaces a number that depends on data by the value that the model asserts for it.
            # As a Scalar it gets its check, and afterwards it is a plain number again.
            recorded = map_leaves(_as_scalar, recorded) if node.users else recorded
            results = self._operator(node, target, schemas.bind(target, args, kwargs), recorded)
            self._unchecked = self._builder.check_assumptions(self._unchecked)
            return map_leaves(_as_number, results)
        if target is higher_order.ENTER_AUTOCAST:
            return self._enter_autocast(*args[:3])
        if target is higher_order.EXIT_AUTOCAST:
            self._interpreter.autocast = args[0].autocast
            return None
        if is_arithmetic(node):
            if target in _DIVISIONS and node.users:
                self._check_divisor(node, args[1])
            return recorded  # its expression is computed where an operator needs it
        where = Location(getattr(target, "__name__", str(target)), *source_of(node)[:2])
        raise CompileError(f"{where}: the graph calls a Python function that is not an operator")

    def _operator(self, node: Node, op: OpOverload, arguments: Arguments, recorded: Any) -> Any:
        location = self._locate(str(op), node)
        if op is aten._assert_tensor_metadata.default:
            return None  # the checks of the inputs imply it
        try:
            if op is aten._assert_scalar.default:
                return self._assert(
                    arguments["self"], f"{arguments['assert_msg']} ({location.file}:{location.line})"
                )
            if op in _RANGE_ASSERTIONS:
                return self._assert_range(op, arguments)
            recorded = data_dependent.as_in_eager(op, arguments, recorded)
            return self._interpreter.call(op, arguments, recorded)
        except CompileError as error:
            raise CompileError(f"{location}: {error}") from None

    def _check_divisor(self, node: Node, divisor: Any) -> None:
        """Python raises an error where a kernel that computes the quotient would trap."""
        scalars = self._builder.scalars
        if isinstance(divisor, Scalar) and scalars.knows(divisor.expr):
            location = self._locate(node.name, node)
            is_valid = scalars.compare("ne", scalars.get(divisor.expr), scalars.constant(0))
            scalars.check(is_valid, f"division by zero ({location.file}:{location.line})")

    def _assert(self, condition: Any, message: str) -> None:
        scalars = self._builder.scalars
        if condition is not True:
            scalars.check(
                scalars.get(condition.expr if isinstance(condition, Scalar) else condition), message
            )

    def _assert_range(self, op: OpOverload, arguments: Arguments) -> None:
        if isinstance(arguments["size"], Scalar):
            low = arguments.get("min")
            if low is None and op is aten.sym_constrain_range_for_size.default:
                low = 0
            name = f"the argument of {self._builder.block.location}"
            self._builder.check_bounds(
                self._builder.scalar(arguments["size"]), name, low, arguments.get("max")
            )

    def _function(self, graph: GraphModule) -> control_flow.Function:
        return lambda interpreter, args: list(
            leaves(GraphWalker(interpreter, self._load_literal, self._unchecked).run(graph, args))
        )

    def _control_flow(self, node: Node, write: Callable[..., list[Any]], *args: Any) -> Any:
        recorded, location = map_leaves(describe, node.meta["val"]), self._builder.block.location
        try:
            return refill(recorded, write(self._interpreter, *args, list(leaves(recorded))))
        except CompileError as error:
            raise CompileError(f"{location}: {error}") from None

    def _cond(self, node: Node, condition: Any, first: GraphModule, second: GraphModule, args: Any) -> Any:
        sides = self._function(first), self._function(second)
        return self._control_flow(node, control_flow.branch, condition, sides, args)

    def _switch(self, node: Node, index: Any, graphs: Sequence[GraphModule], args: Any) -> Any:
        return self._control_flow(node, control_flow.switch, index, [*map(self._function, graphs)], args)

    def _while_loop(
        self, node: Node, test: GraphModule, step: GraphModule, *args: Any, **options: Any
    ) -> Any:
        return self._control_flow(node, control_flow.loop, self._function(test), self._function(step), *args)

    def _scan(
        self, node: Node, step: GraphModule, first: Any, sequences: Any, shared: Any, **options: Any
    ) -> Any:
        return self._control_flow(node, control_flow.scan, self._function(step), first, sequences, shared)

    def _by_definition(self, node: Node, *args: Any, **kwargs: Any) -> Any:
        """Trace what eager does for a higher-order operator that has no effects."""
        assert isinstance(node.target, HigherOrderOperator)
        definition = higher_order.definition(node.target)
        trace = self._interpreter.tracer.inline(definition, metas(args), metas(kwargs), may_guard=False)
        if trace is None:
            raise CompileError(
                f"{self._builder.block.location}: cannot be traced for all sizes. Make them static"
            )
        return self._interpreter.replay(trace, tensors([args, kwargs]))

    def _print(self, node: Node, *args: Any, **kwargs: Any) -> None:
        warnings.warn(f"{self._builder.block.location} is left out: an artifact does not print", stacklevel=2)

    def _autocast(
        self,
        node: Node,
        device_type: str,
        dtype: Any,
        enabled: bool,
        cache: Any,
        graph: GraphModule,
        *args: Any,
    ) -> Any:
        outer = self._enter_autocast(device_type, dtype, enabled)
        try:
            return self.run(graph, args)
        finally:
            self._interpreter.autocast = outer.autocast

    def _enter_autocast(self, device_type: str, dtype: Any = None, enabled: bool = True) -> Settings:
        """Return what was in force before."""
        outer = Settings(self._interpreter.autocast, self._interpreter.tracer.default_dtype)
        regions = [region for region in outer.autocast if region.device_type != device_type]
        if enabled and device_type in ("cpu", self._builder.environment.device.type):
            regions.append(Autocast(device_type, dtype))
        self._interpreter.autocast = tuple(regions)
        return outer

    def _with_effects(self, node: Node, token: Any, op: OpOverload, *args: Any, **kwargs: Any) -> Any:
        """Effectful calls keep their order anyway, so the token is dropped."""
        if op.name() == "print":
            self._print(node)
            return [token, None]
        recorded = map_leaves(describe, node.meta["val"][1:])
        several = schemas.result_count(op) > 1
        recorded = recorded if several else next(iter(recorded), None)
        results = self._operator(node, op, schemas.bind(op, args, kwargs), recorded)
        return [token, *results] if several else [token, results]

    def _auto_functionalized(self, node: Node, op: OpOverload, **kwargs: Any) -> Any:
        """Run PyTorch's own definition: copy what the operator writes, and call it on the copies."""
        location = self._locate(str(op), node)
        assert isinstance(node.target, HigherOrderOperator)
        definition = higher_order.definition(node.target)
        if isinstance(op, OpOverload):
            kwargs = mutation.without_clones(self._interpreter.reader, op, kwargs)
        trace = self._interpreter.tracer.inline(definition, [op], metas(kwargs))
        if trace is None:
            raise CompileError(f"{location}: cannot be traced. Pass the program before run_decompositions()")
        return self._interpreter.replay(trace, tensors(kwargs))
