"""Writes a tensor: back through the inverse of each view, to a new value of its storage."""

import dataclasses
import functools
import operator
from typing import Any

import torch

from aten_aot._errors import CompileError
from aten_aot._importer import windows
from aten_aot._importer.meta import (
    Meta,
    densified,
    dim_order,
    is_dense,
    map_leaves,
    may_overlap,
    scalar_of,
    simplest,
)
from aten_aot._importer.reader import Reader, replay
from aten_aot._importer.storage import Storage, Tensor, ViewCall, fresh, metas, tensors
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten

WINDOW_COPIES = (aten.as_strided_copy.default, aten.as_strided_scatter.default)
# For a position that depends on data, where PyTorch cannot trace the inverse.
_INVERSES = {
    aten.select.int: aten.select_scatter.default,
    aten.slice.Tensor: aten.slice_scatter.default,
    aten.as_strided.default: aten.as_strided_scatter.default,
}


def write(reader: Reader, target: Tensor, content: Tensor) -> None:
    """Give `target`, and all that shares its memory, the content of a tensor of its shape and dtype."""
    target = reader.current(target)
    if target.storage.unwritable:
        raise CompileError(f"a tensor cannot be written, because {target.storage.unwritable}")
    if not _has_no_inverse(reader, target) and _write_by_inverses(reader, target, content):
        return
    is_marked = target.meta.is_conj or target.meta.is_neg
    if is_marked or not _write_by_inverses(reader, *_as_window(reader, target, content)):
        raise CompileError("a write through this kind of view is not supported")


def _write_by_inverses(reader: Reader, target: Tensor, content: Tensor) -> bool:
    """Return False, with nothing written, if a view on the way has no inverse."""
    while True:
        value, meta = reader.read(content), densified(target.meta, reader.hints)
        if dim_order(content.meta, reader.hints) != dim_order(meta, reader.hints):
            value = reader.builder.with_layout(value, meta)
        if target.view is None:
            break
        if (content := _invert(reader, target.view, target.index, fresh(meta, value))) is None:
            return False
        target = target.view.source
    target.storage.value = value
    target.storage.version += 1
    return True


def _invert(reader: Reader, view: ViewCall, index: int, content: Tensor) -> Any:
    """Return the new content of the view's source, after a write to its result `index`, or None."""
    dense = map_leaves(reader.as_dense_value, view.arguments)
    if (trace := reader.tracer.invert(view.op, metas(dense), index, content.meta)) is not None:
        return replay(trace, [*tensors(dense), content], functools.partial(_step_of_inverse, reader))
    op, arguments = view.op, {"self": view.source, "src": content} | view.arguments
    if op is aten.unbind.int:  # PyTorch's inverse would fix dynamic sizes
        op, arguments = aten.select.int, arguments | {"dim": arguments.get("dim", 0), "index": index}
    if op not in _INVERSES:
        return None
    return reader.compute(_INVERSES[op], arguments, densified(view.source.meta, reader.hints))


def _step_of_inverse(reader: Reader, op: OpOverload, arguments: Arguments, results: Any) -> Any:
    if op in WINDOW_COPIES:
        return copy_window(reader, op, arguments, results)
    return reader.apply(op, arguments, results)


def _has_no_inverse(reader: Reader, target: Tensor) -> bool:
    """Tell whether a write cannot go back view by view, but can go straight to the memory.

    A view that shows an element twice would write its stale copy too. PyTorch
    has no inverse for a custom view, or for most uses of unfold.
    """
    hints, found, tensor = reader.hints, False, target
    while (view := tensor.view) is not None:
        if tensor.meta.is_conj or tensor.meta.is_neg:
            return False
        is_unknown = view.op is aten.unfold.default or view.op.namespace not in ("aten", "prims")
        found |= is_unknown or may_overlap(tensor.meta, hints)
        tensor = view.source
    return found or (not tensor.meta.opaque and may_overlap(tensor.meta, hints))


def _through_copy(reader: Reader, target: Tensor, content: Tensor) -> Tensor:
    """Return the new content of a root with gaps or overlaps, from a copy of all the memory that it spans."""
    root = target.storage.root
    span = simplest(1 + sum(map(operator.mul, root.meta.sizes, root.meta.strides)))
    run = dataclasses.replace(root.meta, sizes=(span,), strides=(1,))
    memory = reader.apply(aten.zeros.default, {"size": [scalar_of(span)]}, run).storage
    write(reader, reader.window(memory, root.meta), root)
    write(reader, reader.window(memory, target.meta), content)
    whole = {"self": reader.window(memory, root.meta)}
    return reader.apply(aten.clone.default, whole, densified(root.meta, reader.hints))


def _without(meta: Meta, dim: int) -> Meta:
    sizes, strides = ((*v[:dim], *v[dim + 1 :]) for v in (meta.sizes, meta.strides))
    return dataclasses.replace(meta, sizes=sizes, strides=strides)


def _as_window(reader: Reader, target: Tensor, content: Tensor) -> tuple[Tensor, Tensor]:
    """Return a window on the same memory as `target`, without its broadcasts, and what to write there."""
    if not is_dense(target.storage.meta, reader.hints):
        return target.storage.root, _through_copy(reader, target, content)
    meta = target.meta
    for dim in reversed(range(len(meta.sizes))):
        if meta.strides[dim] == 0 and meta.sizes[dim] != 0:
            meta, row = _without(meta, dim), _without(content.meta, dim)
            content = reader.view(aten.select.int, {"self": content, "dim": dim, "index": 0}, row)
    return reader.window(target.storage, meta), content


def copy_window(reader: Reader, op: OpOverload, arguments: Arguments, result: Meta) -> Any:
    """Run as_strided_copy, or as_strided_scatter, which writes to a window on a copy of the storage."""
    tensor, source = reader.current(arguments["self"]), arguments.get("src")
    storage, offset = tensor.storage, arguments.get("storage_offset")
    is_flat = tensor.view is None and tensor.meta.strides == (1,) and offset in (None, tensor.meta.offset)
    if source is not None and is_flat and not storage.is_input:
        # At run time the value may begin anywhere in its storage, so no offset would be right.
        return reader.compute(op, arguments | {"storage_offset": None}, result)
    shape = {name: value for name, value in arguments.items() if name != "src"}
    trace = reader.tracer.expand(aten.as_strided.default, metas(shape), ())
    if trace is not None and windows.contains(storage.meta, meta := trace.results.meta, reader.hints):
        if source is None:
            return reader.apply(aten.clone.default, {"self": reader.window(storage, meta)}, result)
        if result == tensor.meta and (source.meta.sizes, source.meta.dtype) == (meta.sizes, meta.dtype):
            copy = Storage(storage.meta, storage.value)
            write(reader, reader.window(copy, meta), source)
            return copy.root if tensor.view is None else reader.window(copy, result)
    # With an offset, the compiler leaves the call to eager.
    offset = scalar_of(tensor.meta.offset) if offset is None else offset
    return reader.compute(op, arguments | {"storage_offset": offset}, result)
