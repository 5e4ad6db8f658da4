"""Calls that write their arguments, as pure calls whose results are then written."""

import dataclasses
import itertools
import operator
import sys
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload

from aten_aot._errors import CompileError
from aten_aot._importer import positions, schemas, syntax, windows
from aten_aot._importer.meta import (
    densified,
    is_dense,
    map_leaves,
    may_overlap,
    refill,
    scalar_of,
    share_memory,
    simplest,
)
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Storage, Tensor, fresh, metas, tensors

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter

aten = torch.ops.aten


def mutate(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any) -> Any:
    targets = tensors([arguments[name] for name in schemas.written_arguments(op, arguments)])
    storages = [tensor.storage for tensor in tensors(arguments)]
    if op.namespace != "aten" and _needs_windows(interpreter, targets, tensors(arguments)):
        return _mutate_windows(interpreter, op, arguments, results)
    if any(storages.count(target.storage) > 1 for target in targets):
        if op.namespace != "aten":
            return _mutate_once(interpreter, op, _without_aliases(interpreter, op, arguments), results)
        if schemas.base_name(op).startswith("_foreach_") and len(targets) > 1 and _has_no_columns(arguments):
            for index in range(len(targets)):  # each step sees what the earlier ones wrote
                step = {name: [v[index]] if isinstance(v, list) else v for name, v in arguments.items()}
                _mutate_once(interpreter, op, step, results)
            return results
    return _mutate_once(interpreter, op, arguments, results)


def _needs_windows(interpreter: "Interpreter", targets: list[Tensor], given: list[Tensor]) -> bool:
    """Tell whether a call writes a part of a storage, or sees one twice, and windows can describe that."""
    written = {target.storage for target in targets}
    seen = [tensor for tensor in given if tensor.storage in written]
    if len(seen) == len(written) and all(tensor.view is None for tensor in seen):
        return False
    return all(
        tensor.storage.moved_to is None
        and is_dense(tensor.storage.meta, interpreter.tracer.hints)
        and interpreter.builder.scalars.knows(tensor.meta.offset)
        and not any(
            meta.is_conj or meta.is_neg or syntax.type_of(meta) == syntax.OPAQUE
            for meta in (tensor.meta, tensor.storage.meta)
        )
        for tensor in seen
    )


def _window(interpreter: "Interpreter", tensor: Tensor, base: str) -> list[Any]:
    builder, meta, root = interpreter.builder, tensor.meta, tensor.storage.meta
    positions.check_indices(builder, tensor)
    sizes: list[Any] = list(meta.sizes)
    if meta.dynamic_sizes or root.dynamic_sizes:  # only the lowering of a view checks that it fits
        value = interpreter.read(tensor)
        sizes = [builder.read_size(value, dim, high=sys.maxsize) for dim in range(len(sizes))]
    offset = meta.offset - windows.in_units(root.offset, root.dtype, meta.dtype)
    return [base, meta.dtype, scalar_of(offset), sizes, [*map(scalar_of, meta.strides)]]


def _mutate_windows(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """The call takes each written storage whole, so the compiler can let it work there, as eager does."""
    targets = tensors([arguments[name] for name in schemas.written_arguments(op, arguments)])
    storages = dict.fromkeys(target.storage for target in targets)
    names = {storage: f"storage.{number}" for number, storage in enumerate(storages)}

    def operand(leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and leaf.storage in names:
            return _window(interpreter, leaf, names[leaf.storage])
        return leaf

    passed = map_leaves(operand, arguments) | {name: storage.root for storage, name in names.items()}
    results, contents = _call(interpreter, op, passed, results, list(names.values()))
    for storage, content in zip(names, contents, strict=True):
        interpreter.write(storage.root, content)
    return _returned(op, arguments, results)


def _call(
    interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any, written: list[str]
) -> tuple[Any, list[Tensor]]:
    """Write the call as it is. Return its own results, and the new content of each written tensor."""
    own = schemas.flat_results(op, results)
    targets = tensors([arguments[name] for name in written])
    flat = own + [densified(target.meta, interpreter.tracer.hints) for target in targets]
    effectful = schemas.is_effectful(op, arguments)
    values = interpreter.builder.call(
        op, interpreter.operands(arguments), flat, effectful=effectful, mutated=written
    )
    outcome = list(map(fresh, flat, values))
    return refill(results, outcome) if own else None, outcome[len(own) :]


def _returned(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """A result that the schema says is a written argument is that very tensor."""
    returned = schemas.returned_arguments(op)
    results = results if len(returned) > 1 else [results]
    results = [arguments[name] if name else result for name, result in zip(returned, results, strict=False)]
    return results if len(returned) > 1 else next(iter(results), None)


def _has_no_columns(arguments: Arguments) -> bool:
    """Some _foreach operators take the scalar of each step from one tensor."""
    return not isinstance(arguments.get("scalars"), Tensor)


def _without_aliases(interpreter: "Interpreter", op: OpOverload, arguments: Arguments) -> Arguments:
    """Where windows will not do, a custom operator may write copies, but still reads its own writes.

    A tensor that is passed again is replaced by the name of its first written argument.
    """
    written = schemas.written_arguments(op, arguments)
    named: dict[Any, str] = {}
    for name in sorted(arguments, key=lambda name: name not in written):
        if isinstance(tensor := arguments[name], Tensor):
            first = named.setdefault((tensor.storage, tensor.meta), name)
            if first != name and first in written:
                arguments = arguments | {name: first}
    passed = [(name, tensor) for name, value in arguments.items() for tensor in tensors(value)]
    for (name, left), (other, right) in itertools.permutations(passed, 2):
        is_shared = name in written and left.storage is right.storage
        if is_shared and share_memory(left.meta, right.meta, interpreter.tracer.hints):
            raise CompileError(f"it writes '{name}', which overlaps '{other}' in memory. Pass a clone of one")
    return arguments


def _mutate_once(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, results: Any) -> Any:
    written = [
        name for name in schemas.written_arguments(op, arguments) if not isinstance(arguments[name], str)
    ]
    targets = tensors([arguments[name] for name in written])
    trace = None
    if op.namespace == "aten" and op._schema.is_mutable and not schemas.is_effectful(op, arguments):
        dense = map_leaves(interpreter.as_dense_value, arguments)
        trace = interpreter.tracer.functionalize(op, metas(dense), written)
    if trace is not None:
        results, contents = interpreter.replay(trace, tensors(dense))
    else:
        results, contents = _call(interpreter, op, arguments, results, written)

    updated: dict[Any, Tensor] = {
        target: _store(interpreter, op, target, content)
        for target, content in zip(targets, tensors(contents), strict=True)
    }
    updated |= {name: updated[arguments[name]] for name in written if isinstance(arguments[name], Tensor)}
    now = {
        name: map_leaves(updated.get, arguments[name]) for name in schemas.written_arguments(op, arguments)
    }
    return _returned(op, arguments | now, results)


def without_clones(interpreter: "Interpreter", op: OpOverload, arguments: Arguments) -> Arguments:
    """Return the arguments for PyTorch's definition of auto_functionalized, which clones what `op` writes.

    New storage with the same value is a clone too, and one that the compiler can do without.
    """
    names = ["_all_bases"] if "_all_bases" in arguments else schemas.written_arguments(op, arguments)
    written = {name: arguments[name] for name in names}
    if not all(is_dense(tensor.meta, interpreter.tracer.hints) for tensor in tensors(written)):
        return arguments
    copies = {tensor: Storage(tensor.meta, interpreter.read(tensor)) for tensor in tensors(written)}
    wholes = {tensor.storage: copy for tensor, copy in copies.items() if tensor.view is None}

    def moved(leaf: Any) -> Any:
        """What the operator reads of a written storage shows its writes, as in eager."""
        if (
            not isinstance(leaf, Tensor)
            or leaf.storage not in wholes
            or leaf.meta.is_conj
            or leaf.meta.is_neg
        ):
            return leaf
        return windows.window(interpreter, wholes[leaf.storage], leaf.meta)

    others = map_leaves(moved, {name: value for name, value in arguments.items() if name not in written})
    written = map_leaves(lambda leaf: leaf and copies[leaf].root, written)
    option = "_only_clone_these_bases" if "_all_bases" in arguments else "_only_clone_these_tensors"
    return others | written | {option: ()}


def _store(interpreter: "Interpreter", op: OpOverload, target: Tensor, content: Tensor) -> Tensor:
    """Write `target`, and return what stands for it from now on: out= may resize it."""
    takes_out = any(parameter.is_out for parameter in op._schema.arguments)
    if takes_out and content.meta.sizes != target.meta.sizes:
        if target.storage.owner is None and 0 in target.storage.meta.sizes:
            return content
        target.storage.layout_matters = True
        resized = dataclasses.replace(content.meta, offset=target.meta.offset)
        target = windows.change_metadata(interpreter, aten.resize_.default, {"self": target}, resized)
    interpreter.write(target, content)
    return target


def has_no_inverse(interpreter: "Interpreter", target: Tensor) -> bool:
    """Tell whether a write cannot go back view by view, but can go straight to the memory.

    A view that shows an element twice would write its stale copy too. PyTorch
    has no inverse for a custom view, or for most uses of unfold.
    """
    hints, found, tensor = interpreter.tracer.hints, False, target
    while (view := tensor.view) is not None:
        if tensor.meta.is_conj or tensor.meta.is_neg:
            return False
        is_unknown = view.op is aten.unfold.default or view.op.namespace not in ("aten", "prims")
        found |= is_unknown or may_overlap(tensor.meta, hints)
        tensor = view.source
    return found or (not tensor.meta.opaque and may_overlap(tensor.meta, hints))


def _through_copy(interpreter: "Interpreter", target: Tensor, content: Tensor) -> Tensor:
    """Return the new content of a root with gaps or overlaps, from a copy of all the memory that it spans."""
    root = target.storage.root
    span = simplest(1 + sum(map(operator.mul, root.meta.sizes, root.meta.strides)))
    run = dataclasses.replace(root.meta, sizes=(span,), strides=(1,))
    memory = interpreter.apply(aten.zeros.default, {"size": [scalar_of(span)]}, run).storage
    interpreter.write(windows.window(interpreter, memory, root.meta), root)
    interpreter.write(windows.window(interpreter, memory, target.meta), content)
    whole = {"self": windows.window(interpreter, memory, root.meta)}
    return interpreter.apply(aten.clone.default, whole, densified(root.meta, interpreter.tracer.hints))


def as_window(interpreter: "Interpreter", target: Tensor, content: Tensor) -> tuple[Tensor, Tensor]:
    """Return a window on the same memory as `target`, without its broadcasts, and what to write there."""
    if not is_dense(target.storage.meta, interpreter.tracer.hints):
        return target.storage.root, _through_copy(interpreter, target, content)
    meta = target.meta
    for dim in reversed(range(len(meta.sizes))):
        if meta.strides[dim] == 0 and meta.sizes[dim] != 0:
            sizes, strides = ((*v[:dim], *v[dim + 1 :]) for v in (meta.sizes, meta.strides))
            meta = dataclasses.replace(meta, sizes=sizes, strides=strides)
            content = interpreter.call(aten.select.int, {"self": content, "dim": dim, "index": 0})
    return windows.window(interpreter, target.storage, meta), content
