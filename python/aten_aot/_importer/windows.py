"""Operators that see memory and not elements: as_strided, resize_, set_, t_ and the like."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._ops import OpOverload
from torch.utils._sympy.functions import FloorDiv

from aten_aot._errors import CompileError
from aten_aot._importer import schemas
from aten_aot._importer.meta import Meta, Size, dim_order, estimate, extent, is_dense, scalar_of, simplest
from aten_aot._importer.schemas import Arguments
from aten_aot._importer.storage import Storage, Tensor, metas

if TYPE_CHECKING:
    from aten_aot._importer.interpreter import Interpreter

aten = torch.ops.aten


def in_units(count: Size, old: torch.dtype, new: torch.dtype) -> Size:
    if old.itemsize >= new.itemsize:
        return count * (old.itemsize // new.itemsize)
    return simplest(FloorDiv(count, new.itemsize // old.itemsize))


def _part(interpreter: "Interpreter", run: Tensor, start: Size, count: Size) -> Tensor:
    meta = dataclasses.replace(run.meta, sizes=(simplest(count),), offset=simplest(run.meta.offset + start))
    if meta == run.meta:
        return run
    ends = {"start": scalar_of(start), "end": scalar_of(start + count)}
    part: Tensor = interpreter.view(aten.slice.Tensor, {"self": run, "dim": 0, **ends}, meta)
    return part


def _flat(interpreter: "Interpreter", root: Tensor, dtype: torch.dtype) -> Tensor:
    """Return the memory of a dense tensor as one run of elements."""
    flat, meta, count = root, root.meta, math.prod(root.meta.sizes)
    if order := dim_order(meta, interpreter.tracer.hints):
        sizes, strides = (tuple(values[d] for d in order) for values in (meta.sizes, meta.strides))
        permuted = dataclasses.replace(meta, sizes=sizes, strides=strides)
        flat = interpreter.view(aten.permute.default, {"self": flat, "dims": order}, permuted)
    run = dataclasses.replace(meta, sizes=(count,), strides=(1,))
    flat = interpreter.view(aten.view.default, {"self": flat, "size": [scalar_of(count)]}, run)
    if dtype == meta.dtype:
        return flat

    count, offset = (in_units(number, meta.dtype, dtype) for number in (count, meta.offset))
    if dtype.itemsize > meta.dtype.itemsize:
        if in_units(offset, dtype, meta.dtype) != meta.offset:
            raise CompileError(f"a strided window of {dtype} is taken on a tensor that is not aligned for it")
        flat = _part(interpreter, flat, 0, in_units(count, dtype, meta.dtype))
    run = dataclasses.replace(run, dtype=dtype, sizes=(count,), offset=offset)
    flat = interpreter.view(aten.view.dtype, {"self": flat, "dtype": dtype}, run)
    return flat


def _contains(interpreter: "Interpreter", root: Meta, meta: Meta) -> bool:
    hints = interpreter.tracer.hints
    first, count = (in_units(size, root.dtype, meta.dtype) for size in (root.offset, math.prod(root.sizes)))
    room = estimate(count, hints) - extent(meta, hints)
    return is_dense(root, hints) and 0 <= estimate(meta.offset - first, hints) <= room


def window(interpreter: "Interpreter", storage: Storage, meta: Meta) -> Tensor:
    """Return any strided window on a storage.

    A value has no memory around it, so the window is taken from a flat run of the root's elements that
    starts where the window does.
    """
    while storage.moved_to is not None:
        storage = storage.moved_to
    shape = {"size": [*map(scalar_of, meta.sizes)], "stride": [*map(scalar_of, meta.strides)]}
    # Export has checked the sizes and offsets that depend on data.
    is_estimate = any(s not in interpreter.tracer.hints for s in getattr(meta.offset, "free_symbols", ()))
    if _contains(interpreter, storage.meta, meta) or (
        is_estimate and is_dense(storage.meta, interpreter.tracer.hints)
    ):
        flat = _flat(interpreter, storage.root, meta.dtype)
        start = meta.offset - flat.meta.offset
        arguments = {"self": _part(interpreter, flat, start, flat.meta.sizes[0] - start), **shape}
    elif storage.is_input and not storage.version and meta.dtype == storage.meta.dtype:
        storage.unwritable = "a strided window reaches memory that is not part of it"
        builder = interpreter.builder
        (first,) = builder.call(aten.sym_storage_offset.default, {"self": storage.value}, [0])
        start = builder.scalars.apply("add", first, builder.scalars.get(meta.offset - storage.meta.offset))
        arguments = {"self": storage.root, **shape, "storage_offset": start}
    else:
        raise CompileError("a strided window reaches memory that is not part of its tensor")
    result: Tensor = interpreter.view(aten.as_strided.default, arguments, meta)
    return result


def copy_window(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, result: Meta) -> Any:
    """Run as_strided_copy, or as_strided_scatter, which writes to a window on a copy of the storage."""
    tensor, source = interpreter.current(arguments["self"]), arguments.get("src")
    storage, offset = tensor.storage, arguments.get("storage_offset")
    is_flat = tensor.view is None and tensor.meta.strides == (1,) and offset in (None, tensor.meta.offset)
    if source is not None and is_flat and not storage.is_input:
        # At run time the value may begin anywhere in its storage, so no offset would be right.
        return interpreter.compute(op, arguments | {"storage_offset": None}, result)
    shape = {name: value for name, value in arguments.items() if name != "src"}
    trace = interpreter.tracer.expand(aten.as_strided.default, metas(shape), ())
    if trace is not None and _contains(interpreter, storage.meta, meta := trace.results.meta):
        if source is None:
            return interpreter.apply(aten.clone.default, {"self": window(interpreter, storage, meta)}, result)
        if result == tensor.meta and (source.meta.sizes, source.meta.dtype) == (meta.sizes, meta.dtype):
            copy = Storage(storage.meta, storage.value)
            interpreter.write(window(interpreter, copy, meta), source)
            return copy.root if tensor.view is None else window(interpreter, copy, result)
    # With an offset, the compiler leaves the call to eager.
    offset = scalar_of(tensor.meta.offset) if offset is None else offset
    return interpreter.compute(op, arguments | {"storage_offset": offset}, result)


def _resize(interpreter: "Interpreter", storage: Storage, result: Meta) -> Tensor:
    """A storage that grows keeps its elements, and the new ones are undefined."""
    root, hints = storage.meta, interpreter.tracer.hints
    needed = result.offset - root.offset + math.prod(result.sizes)
    if storage.moved_to is not None:
        return _resize(interpreter, storage.moved_to, result)
    if result.dtype == root.dtype and is_dense(root, hints) and estimate(needed, hints) > extent(root, hints):
        if storage.owner is not None:
            raise CompileError("the storage of an input or a buffer cannot grow. Give it its final size")
        flat = _flat(interpreter, storage.root, root.dtype)
        padding = {"self": flat, "pad": [0, scalar_of(needed - flat.meta.sizes[0])]}
        grown = dataclasses.replace(flat.meta, sizes=(simplest(needed),))
        storage.moved_to = interpreter.apply(aten.constant_pad_nd.default, padding, grown).storage
    return window(interpreter, storage, result)


def _changed(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, result: Meta) -> Tensor:
    tensor: Tensor = arguments["self"]
    changed: Tensor
    if op is aten.set_.source_Tensor:
        changed = dataclasses.replace(arguments["source"])
    elif op is aten.set_.source_Tensor_storage_offset:
        arguments["source"].storage.layout_matters = True
        changed = window(interpreter, arguments["source"].storage, result)
    elif op is aten.set_.default:
        changed = interpreter.apply(aten.zeros.default, {"size": [0]}, result)
    elif result == tensor.meta:
        changed = tensor
    elif op.overloadpacket in (aten.resize_, aten.resize_as_):
        changed = _resize(interpreter, tensor.storage, result)
    else:
        view = schemas.overload_named(op, schemas.base_name(op).removesuffix("_"))
        if view is None or not schemas.viewed_argument(view):
            raise CompileError("this change to the shape or storage of a tensor is not supported")
        changed = interpreter.apply(view, arguments, result)
    return changed


def change_metadata(interpreter: "Interpreter", op: OpOverload, arguments: Arguments, result: Meta) -> Tensor:
    """Run an operator such as t_ or resize_. Later calls name its result, and not its argument."""
    tensor: Tensor = arguments["self"]
    changed = _changed(interpreter, op, arguments, result)
    owned, _ = interpreter.changed.pop(tensor, (None, None))
    if tensor is tensor.storage.root and tensor.storage.owner is not None:
        owned = tensor.storage
    if owned is not None:
        interpreter.changed[changed] = owned, interpreter.builder.block.location
    return changed


def keep_changes(interpreter: "Interpreter", results: Sequence[Tensor]) -> None:
    """At the end of a call, deal with the inputs and buffers that it left with another shape or storage."""
    for final, (owned, location) in interpreter.changed.items():
        if final.storage is owned and final.meta == owned.meta:
            continue
        same_type = (final.meta.sizes, final.meta.dtype) == (owned.meta.sizes, owned.meta.dtype)
        if owned.is_input and final.storage is owned:
            raise CompileError(
                f"{location}: the shape of an input cannot be changed in place. Use the operator without "
                "the underscore, or apply it to x.view_as(x)"
            )
        if owned.is_input:
            raise CompileError(f"{location}: an input cannot be given other storage. Use copy_")
        if not same_type or final.storage is owned:
            raise CompileError(f"{location}: a buffer must have the same shape after a call as before it")
        if any(result.storage is owned for result in results):
            raise CompileError(f"{location}: a buffer cannot be given other storage if the old is a result")
        interpreter.write(owned.root, final)
