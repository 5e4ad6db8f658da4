"""Writes aten.if and aten.while, whose bodies are functions of their own."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import sympy
import torch

from aten_aot._errors import CompileError
from aten_aot._importer import syntax, writes
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import Meta, Scalar, dense_like, dense_strides, dim_order, is_dense, scalar_of
from aten_aot._importer.scalars import INT
from aten_aot._importer.storage import Storage, Tensor, tensors
from aten_aot._importer.syntax import Value

aten = torch.ops.aten

# Runs a body on its arguments, and returns a flat list.
Function: TypeAlias = Callable[[Interpreter, list[Any]], Sequence[Any]]


def _dense(interpreter: Interpreter, meta: Meta, like: Meta | None = None) -> Meta:
    """Describe new storage with the sizes of `meta`, in the order of `like`."""
    if meta.opaque:
        return meta
    order = dim_order(like or meta, interpreter.tracer.hints)
    return Meta(meta.dtype, meta.device, meta.sizes, dense_strides(meta.sizes, order))


def _value(interpreter: Interpreter, item: Any, like: Any = None) -> Value:
    """Return a scalar, or a tensor's content with no gaps and in the order of `like`."""
    builder, hints = interpreter.builder, interpreter.tracer.hints
    if not isinstance(item, Tensor):
        return builder.scalar(item) if isinstance(item, Scalar) else builder.scalars.constant(item)
    value, wanted = interpreter.reader.read(item), _dense(interpreter, item.meta, like)
    if is_dense(item.meta, hints) and dim_order(item.meta, hints) == dim_order(wanted, hints):
        return value
    return builder.with_layout(value, wanted)


class _Body:
    """A function that sees some of its caller's tensors, and all of its sizes."""

    def __init__(self, caller: Interpreter, operands: Sequence[Any], carried: int = 0) -> None:
        self._interpreter = caller.nested()
        self._builder = self._interpreter.builder
        self._operands = operands
        self._parameters: dict[int, Value] = {}
        self._sizes: list[Value] = []
        known_sizes = {size for tensor in tensors(operands) for size in tensor.meta.dynamic_sizes}
        for expr, value in caller.builder.scalars.roots().items():
            self._add_size(
                expr, value.type, value.type == INT and (expr.is_nonnegative or expr in known_sizes)
            )
        self.arguments = [self._add(i, operand, i < carried) for i, operand in enumerate(operands)]

    def run(self, function: Function) -> list[Any]:
        results = list(function(self._interpreter, self.arguments))
        for operand, argument in zip(tensors(self._operands), tensors(self.arguments), strict=True):
            operand.storage.layout_matters |= argument.storage.layout_matters
            operand.storage.offset_matters |= argument.storage.offset_matters
        return results

    def written(self) -> set[int]:
        return {
            i for i, item in enumerate(self.arguments) if isinstance(item, Tensor) and item.storage.version
        }

    def finish(self, role: str, order: Sequence[int], results: Sequence[Any], likes: Sequence[Any]) -> str:
        """Take the operands in this order, and return the function's symbol."""
        self._builder.block.parameters = [self._parameters[i] for i in order] + self._sizes
        values = [_value(self._interpreter, *pair) for pair in zip(results, likes, strict=True)]
        return syntax.symbol(self._interpreter.outliner.add_function(role, self._builder.block, values))

    def _add_size(self, expr: Any, type: str, is_size: bool) -> None:
        scalars = self._builder.scalars
        value = self._builder.block.add_parameter(type)
        self._sizes.append(value)
        # The compiler simplifies indices only with sizes that it knows are not negative.
        scalars.define(expr, scalars.apply("max", value, scalars.constant(0)) if is_size else value)

    def _add(self, position: int, operand: Any, is_carried: bool) -> Any:
        block, scalars = self._builder.block, self._builder.scalars
        if not isinstance(operand, Tensor):
            if not is_carried:
                return operand
            kind = operand.kind if isinstance(operand, Scalar) else type(operand)
            self._parameters[position] = block.add_parameter(syntax.type_of(operand))
            scalar = Scalar(sympy.Dummy("carried"), kind)
            scalars.define(scalar.expr, self._parameters[position])
            return scalar
        meta = _dense(self._interpreter, operand.meta)
        value = self._parameters[position] = block.add_parameter(syntax.type_of(meta))
        if value.type != syntax.OPAQUE:
            layout = f"sizes {scalars.size_list(meta.sizes)} strides {scalars.size_list(meta.strides)}"
            value = block.define(f"aten.input {value} {layout} : {value.type}", value.type, removable=False)
        # The value is dense, but it is eager's strides that decide whether reshape and the like copy.
        return Storage(meta if is_carried else operand.meta, value, owner=value).root


def _call(
    caller: Interpreter,
    start: str,
    operands: Sequence[Any],
    order: Sequence[int],
    results: Sequence[Any],
    written: Sequence[int],
) -> list[Any]:
    """Write the op. After `results` it gives the new content of each operand in `written`."""
    storages = [tensor.storage for tensor in tensors(operands)]
    if any(storages.count(operands[i].storage) > 1 for i in written):
        raise CompileError("a branch or loop writes a tensor that shares memory with another that it reads")
    sizes = list(caller.builder.scalars.roots().values())
    inputs = [_value(caller, operands[i]) for i in order] + sizes
    described = [*results, *(_dense(caller, operands[i].meta) for i in written)]
    values = caller.builder.control_flow(start, inputs, described)
    outputs = [
        Storage(d, v).root if isinstance(d, Meta) else d for d, v in zip(described, values, strict=True)
    ]
    for position, content in zip(written, outputs[len(results) :], strict=True):
        writes.write(caller.reader, operands[position], content)
    return outputs[: len(results)]


def branch(
    caller: Interpreter,
    condition: Any,
    sides: tuple[Function, Function],
    operands: Sequence[Any],
    recorded: Sequence[Any],
) -> list[Any]:
    """Run the first side if the condition holds. `recorded` describes what either may return."""
    if not isinstance(condition, Tensor | Scalar):
        return list(sides[not condition](caller, list(operands)))
    test = _value(caller, condition)
    bodies = [_Body(caller, operands) for _ in sides]
    returned = [body.run(side) for body, side in zip(bodies, sides, strict=True)]
    written = sorted(bodies[0].written() | bodies[1].written())

    # What export has found to be a constant is the same on both sides.
    varying = [i for i, item in enumerate(recorded) if isinstance(item, Meta | Scalar)]
    results = [
        _dense(caller, recorded[i], returned[0][i].meta) if isinstance(recorded[i], Meta) else recorded[i]
        for i in varying
    ]
    order = [i for i, operand in enumerate(operands) if isinstance(operand, Tensor)]
    likes = [*results, *(operands[i].meta for i in written)]
    first, second = (
        body.finish(role, order, [own[i] for i in varying] + [body.arguments[i] for i in written], likes)
        for role, body, own in zip(("then", "else"), bodies, returned, strict=True)
    )
    start = f"aten.if {test} : {test.type} then {first} else {second}"
    outputs = dict(zip(varying, _call(caller, start, operands, order, results, written), strict=True))
    return [outputs.get(i, item) for i, item in enumerate(recorded)]


def switch(
    caller: Interpreter,
    index: Any,
    sides: Sequence[Function],
    operands: Sequence[Any],
    recorded: Sequence[Any],
) -> list[Any]:
    """Run the side whose number is nearest to the index, which is found by bisection."""

    def among(low: int, high: int) -> Function:
        def run(interpreter: Interpreter, arguments: list[Any]) -> Sequence[Any]:
            if high - low == 1:
                return sides[low](interpreter, arguments[1:])
            middle, number = (low + high) // 2, arguments[0]
            if isinstance(number, Tensor):
                is_low = interpreter.call(aten.lt.Scalar, {"self": number, "other": middle})
            else:
                is_low = Scalar(number.expr < middle, bool) if isinstance(number, Scalar) else number < middle
            return branch(interpreter, is_low, (among(low, middle), among(middle, high)), arguments, recorded)

        return run

    return list(among(0, len(sides))(caller, [index, *operands]))


def loop(
    caller: Interpreter,
    test: Function,
    step: Function,
    carried: Sequence[Any],
    shared: Sequence[Any],
    recorded: Sequence[Any],
) -> list[Any]:
    """While `test` holds, replace `carried` by what `step` returns. `recorded` names its numbers."""
    operands, count = [*carried, *shared], len(carried)
    head, body = _Body(caller, operands, count), _Body(caller, operands, count)
    condition, stepped = head.run(test), body.run(step)
    written = sorted(body.written())
    if head.written():
        raise CompileError("the condition of a loop writes one of its arguments, which is not supported")
    if written and written[0] < count:
        raise CompileError("a loop writes a tensor that it carries, which is not supported. Write a clone")

    results = [
        _dense(caller, first.meta) if isinstance(first, Tensor) else number
        for first, number in zip(carried, recorded, strict=True)
    ]
    only_read = [i for i, item in enumerate(operands) if i >= count and isinstance(item, Tensor)]
    order = [*range(count), *written, *(i for i in only_read if i not in written)]
    stepped += [body.arguments[i] for i in written]
    likes = [*results, *(operands[i].meta for i in written)]
    names = head.finish("test", order, condition, [None]), body.finish("step", order, stepped, likes)
    return _call(caller, f"aten.while {names[0]} do {names[1]}", operands, order, results, written)


def scan(
    caller: Interpreter,
    step: Function,
    first: Sequence[Tensor],
    sequences: Sequence[Tensor],
    shared: Sequence[Any],
    recorded: Sequence[Any],
) -> list[Any]:
    """Call `step` on what it carries, a row of each sequence and `shared`. Stack its other results."""
    count, length = len(first), sequences[0].meta.sizes[0]
    stacked = [i for i in range(count, len(recorded)) if recorded[i] is not None]
    buffers = [zeros(caller, recorded[i]) for i in stacked]

    def has_rows(interpreter: Interpreter, arguments: list[Any]) -> Sequence[Any]:
        return [Scalar(sympy.Lt(arguments[0].expr, length, evaluate=False), bool)]

    def take_row(interpreter: Interpreter, arguments: list[Any]) -> Sequence[Any]:
        remaining = iter(arguments)
        (index,), carry, outputs, inputs = (
            [next(remaining) for _ in range(n)] for n in (1, count, len(buffers), len(sequences))
        )
        rows = [_row(interpreter, sequence, index) for sequence in inputs]
        results = step(interpreter, [*carry, *rows, *remaining])
        outputs = [
            interpreter.reader.compute(
                aten.select_scatter.default,
                {"self": output, "src": results[i], "dim": 0, "index": index},
                output.meta,
            )
            for output, i in zip(outputs, stacked, strict=True)
        ]
        return [Scalar(index.expr + 1, int), *results[:count], *outputs]

    carried = [0, *first, *buffers]
    numbers = [Scalar(sympy.Dummy("rows"), int)] * len(carried)
    _, *results = loop(caller, has_rows, take_row, carried, [*sequences, *shared], numbers)
    outputs = dict(zip([*range(count), *stacked], results, strict=True))
    return [outputs.get(i) for i in range(len(recorded))]


def zeros(interpreter: Interpreter, meta: Meta) -> Any:
    meta = dense_like(meta, meta.sizes)
    return interpreter.reader.compute(
        aten.full.default, {"size": [*map(scalar_of, meta.sizes)], "fill_value": 0}, meta
    )


def _row(interpreter: Interpreter, sequence: Tensor, index: Scalar) -> Any:
    meta = dataclasses.replace(
        sequence.meta, sizes=sequence.meta.sizes[1:], strides=sequence.meta.strides[1:]
    )
    row = interpreter.reader.compute(aten.select.int, {"self": sequence, "dim": 0, "index": index}, meta)
    row.storage.unwritable = "it is a row of a sequence that is scanned"
    return row
