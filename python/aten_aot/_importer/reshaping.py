"""Operators that change a tensor's shape or storage in place: resize_, set_, t_ and the like."""

import dataclasses
import math
from collections.abc import Sequence

import torch

from aten_aot._errors import CompileError
from aten_aot._importer import windows, writes
from aten_aot._importer.meta import Meta, estimate, extent, is_dense, scalar_of, simplest
from aten_aot._importer.reader import Reader
from aten_aot._importer.storage import Storage, Tensor
from aten_aot._torch import schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments

aten = torch.ops.aten


def _resize(reader: Reader, storage: Storage, result: Meta) -> Tensor:
    """A storage that grows keeps its elements, and the new ones are undefined."""
    root, hints = storage.meta, reader.hints
    needed = result.offset - root.offset + math.prod(result.sizes)
    if storage.moved_to is not None:
        return _resize(reader, storage.moved_to, result)
    if result.dtype == root.dtype and is_dense(root, hints) and estimate(needed, hints) > extent(root, hints):
        if storage.owner is not None:
            raise CompileError("the storage of an input or a buffer cannot grow. Give it its final size")
        flat = reader.follow(storage.root, windows.flattening(root, root.dtype, hints))
        padding = {"self": flat, "pad": [0, scalar_of(needed - flat.meta.sizes[0])]}
        grown = dataclasses.replace(flat.meta, sizes=(simplest(needed),))
        storage.moved_to = reader.apply(aten.constant_pad_nd.default, padding, grown).storage
    return reader.window(storage, result)


def _changed(reader: Reader, op: OpOverload, arguments: Arguments, result: Meta) -> Tensor:
    tensor: Tensor = arguments["self"]
    changed: Tensor
    if op is aten.set_.source_Tensor:
        changed = dataclasses.replace(arguments["source"])
    elif op is aten.set_.source_Tensor_storage_offset:
        arguments["source"].storage.layout_matters = True
        changed = reader.window(arguments["source"].storage, result)
    elif op is aten.set_.default:
        changed = reader.apply(aten.zeros.default, {"size": [0]}, result)
    elif result == tensor.meta:
        changed = tensor
    elif op.overloadpacket in (aten.resize_, aten.resize_as_):
        changed = _resize(reader, tensor.storage, result)
    else:
        view = schemas.overload_named(op, schemas.base_name(op).removesuffix("_"))
        if view is None or not schemas.viewed_argument(view):
            raise CompileError("this change to the shape or storage of a tensor is not supported")
        changed = reader.apply(view, arguments, result)
    return changed


def change_metadata(reader: Reader, op: OpOverload, arguments: Arguments, result: Meta) -> Tensor:
    """Run an operator such as t_ or resize_. Later calls name its result, and not its argument."""
    tensor: Tensor = arguments["self"]
    changed = _changed(reader, op, arguments, result)
    owned, _ = reader.changed.pop(tensor, (None, None))
    if tensor is tensor.storage.root and tensor.storage.owner is not None:
        owned = tensor.storage
    if owned is not None:
        reader.changed[changed] = owned, reader.builder.block.location
    return changed


def keep_changes(reader: Reader, results: Sequence[Tensor]) -> None:
    """At the end of a call, deal with the inputs and buffers that it left with another shape or storage."""
    for final, (owned, location) in reader.changed.items():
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
        writes.write(reader, owned.root, final)
