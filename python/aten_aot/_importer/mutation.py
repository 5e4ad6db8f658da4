"""Calls that write their arguments, as pure calls whose results are then written."""

import dataclasses
import itertools
import sys
from typing import Any

import torch

from aten_aot._errors import CompileError
from aten_aot._importer import positions, reshaping, syntax, windows, writes
from aten_aot._importer.meta import (
    densified,
    is_dense,
    map_leaves,
    refill,
    scalar_of,
    share_memory,
)
from aten_aot._importer.reader import Apply, Reader, replay
from aten_aot._importer.storage import Storage, Tensor, flat_results, fresh, metas, tensors
from aten_aot._torch import higher_order, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten


def mutate(reader: Reader, apply: Apply, op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """`apply` runs the calls that PyTorch puts in this one's place."""
    targets = tensors([arguments[name] for name in schemas.written_arguments(op, arguments)])
    storages = [tensor.storage for tensor in tensors(arguments)]
    if op.namespace != "aten" and _needs_windows(reader, targets, tensors(arguments)):
        return _mutate_windows(reader, op, arguments, results)
    if any(storages.count(target.storage) > 1 for target in targets):
        if op.namespace != "aten":
            return _mutate_once(reader, apply, op, _without_aliases(reader, op, arguments), results)
        is_foreach = schemas.base_name(op).startswith("_foreach_")
        if is_foreach and len(targets) > 1 and not _has_tensor_of_scalars(arguments):
            for index in range(len(targets)):  # each step sees what the earlier ones wrote
                step = {name: [v[index]] if isinstance(v, list) else v for name, v in arguments.items()}
                _mutate_once(reader, apply, op, step, results)
            return results
    return _mutate_once(reader, apply, op, arguments, results)


def _needs_windows(reader: Reader, targets: list[Tensor], given: list[Tensor]) -> bool:
    """Tell whether a call writes a part of a storage, or sees one twice, and windows can describe that."""
    written = {target.storage for target in targets}
    seen = [tensor for tensor in given if tensor.storage in written]
    if len(seen) == len(written) and all(tensor.view is None for tensor in seen):
        return False
    return all(
        tensor.storage.moved_to is None
        and is_dense(tensor.storage.meta, reader.hints)
        and reader.builder.scalars.knows(tensor.meta.offset)
        and not any(
            meta.is_conj or meta.is_neg or syntax.type_of(meta) == syntax.OPAQUE
            for meta in (tensor.meta, tensor.storage.meta)
        )
        for tensor in seen
    )


def _window(reader: Reader, tensor: Tensor, base: str) -> list[Any]:
    builder, meta, root = reader.builder, tensor.meta, tensor.storage.meta
    positions.check_indices(builder, tensor)
    sizes: list[Any] = list(meta.sizes)
    if meta.dynamic_sizes or root.dynamic_sizes:  # only the lowering of a view checks that it fits
        value = reader.read(tensor)
        sizes = [builder.read_size(value, dim, size, high=sys.maxsize) for dim, size in enumerate(sizes)]
    offset = meta.offset - windows.in_units(root.offset, root.dtype, meta.dtype)
    return [base, meta.dtype, scalar_of(offset), sizes, [*map(scalar_of, meta.strides)]]


def _mutate_windows(reader: Reader, op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """The call takes each written storage whole, so the compiler can let it work there, as eager does."""
    targets = tensors([arguments[name] for name in schemas.written_arguments(op, arguments)])
    storages = dict.fromkeys(target.storage for target in targets)
    names = {storage: f"storage.{number}" for number, storage in enumerate(storages)}

    def operand(leaf: Any) -> Any:
        if isinstance(leaf, Tensor) and leaf.storage in names:
            return _window(reader, leaf, names[leaf.storage])
        return leaf

    passed = map_leaves(operand, arguments) | {name: storage.root for storage, name in names.items()}
    results, contents = _call(reader, op, passed, results, list(names.values()))
    for storage, content in zip(names, contents, strict=True):
        writes.write(reader, storage.root, content)
    return _returned(op, arguments, results)


def _call(
    reader: Reader, op: OpOverload, arguments: Arguments, results: Any, written: list[str]
) -> tuple[Any, list[Tensor]]:
    """Write the call as it is. Return its own results, and the new content of each written tensor."""
    own = flat_results(op, results)
    targets = tensors([arguments[name] for name in written])
    flat = own + [densified(target.meta, reader.hints) for target in targets]
    effectful = schemas.is_effectful(op, arguments)
    values = reader.host.call(op, reader.operands(arguments), flat, effectful=effectful, mutated=written)
    outcome = list(map(fresh, flat, values))
    return refill(results, outcome) if own else None, outcome[len(own) :]


def _returned(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """A result that the schema says is a written argument is that very tensor."""
    returned = schemas.returned_arguments(op)
    results = results if len(returned) > 1 else [results]
    results = [arguments[name] if name else result for name, result in zip(returned, results, strict=False)]
    return results if len(returned) > 1 else next(iter(results), None)


def _has_tensor_of_scalars(arguments: Arguments) -> bool:
    """Some _foreach operators take the scalar of each step from one tensor."""
    return isinstance(arguments.get("scalars"), Tensor)


def _without_aliases(reader: Reader, op: OpOverload, arguments: Arguments) -> Arguments:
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
        if is_shared and share_memory(left.meta, right.meta, reader.hints):
            raise CompileError(f"it writes '{name}', which overlaps '{other}' in memory. Pass a clone of one")
    return arguments


def _mutate_once(reader: Reader, apply: Apply, op: OpOverload, arguments: Arguments, results: Any) -> Any:
    written = [
        name for name in schemas.written_arguments(op, arguments) if not isinstance(arguments[name], str)
    ]
    targets = tensors([arguments[name] for name in written])
    trace = None
    if op.namespace == "aten" and schemas.declares_writes(op) and not schemas.is_effectful(op, arguments):
        dense = map_leaves(reader.as_dense_value, arguments)
        trace = reader.tracer.functionalize(op, metas(dense), written)
    if trace is not None:
        results, contents = replay(trace, tensors(dense), apply)
    else:
        results, contents = _call(reader, op, arguments, results, written)

    updated: dict[Any, Tensor] = {
        target: _store(reader, op, target, content)
        for target, content in zip(targets, tensors(contents), strict=True)
    }
    updated |= {name: updated[arguments[name]] for name in written if isinstance(arguments[name], Tensor)}
    now = {
        name: map_leaves(updated.get, arguments[name]) for name in schemas.written_arguments(op, arguments)
    }
    return _returned(op, arguments | now, results)


def without_clones(reader: Reader, op: OpOverload, arguments: Arguments) -> Arguments:
    """Return the arguments for PyTorch's definition of auto_functionalized, which clones what `op` writes.

    New storage with the same value is a clone too, and one that the compiler can do without.
    """
    names = higher_order.cloned_arguments(op, arguments)
    written = {name: arguments[name] for name in names}
    if not all(is_dense(tensor.meta, reader.hints) for tensor in tensors(written)):
        return arguments
    copies = {tensor: Storage(tensor.meta, reader.read(tensor)) for tensor in tensors(written)}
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
        return reader.window(wholes[leaf.storage], leaf.meta)

    others = map_leaves(moved, {name: value for name, value in arguments.items() if name not in written})
    written = map_leaves(lambda leaf: leaf and copies[leaf].root, written)
    return higher_order.without_cloning(others | written)


def _store(reader: Reader, op: OpOverload, target: Tensor, content: Tensor) -> Tensor:
    """Write `target`, and return what stands for it from now on: out= may resize it."""
    takes_out = any(parameter.is_out for parameter in schemas.parameters(op))
    if takes_out and content.meta.sizes != target.meta.sizes:
        if target.storage.owner is None and 0 in target.storage.meta.sizes:
            return content
        target.storage.layout_matters = True
        resized = dataclasses.replace(content.meta, offset=target.meta.offset)
        target = reshaping.change_metadata(reader, aten.resize_.default, {"self": target}, resized)
    writes.write(reader, target, content)
    return target
