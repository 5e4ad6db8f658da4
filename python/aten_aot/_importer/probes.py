"""Asks eager what a call returns, where no declared op has checked what fake tensors say.

PyTorch's meta functions and decompositions may give another rank, shape or dtype than its kernels do. So the
kernel runs once, on zeros. Sizes that are large or dynamic get small stand-ins, and are mapped back.
"""

import contextlib
import dataclasses
import math
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.meta import (
    Meta,
    Scalar,
    Size,
    dense_strides,
    describe,
    dim_order,
    extent,
    leaves,
    map_leaves,
    meta_of,
    sample,
)
from aten_aot._torch import modes, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments
from aten_aot._torch.trees import tree_map

# With no more elements in any operand or result, a call costs about as much as its trace.
_MOST_ELEMENTS = 1 << 16
# Sizes up to this one may mean something to an operator, as the 2 of a sampling grid does.
_LARGEST_KEPT_SIZE = 4


def _can_run(op: OpOverload, arguments: Arguments, results: Any) -> bool:
    """Tell whether the call leaves no trace, is on the CPU, and is safe with zeros for its indices."""
    if op.namespace != "aten" or schemas.viewed_argument(op) or schemas.reads_storage(op):
        return False
    if schemas.written_arguments(op, arguments):
        return False
    if schemas.is_effectful(op, arguments) and not schemas.takes(op, "generator"):
        return False
    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, Tensor)]
    returned = [leaf for leaf in leaves(results) if leaf is not None]
    if not given or not all(isinstance(leaf, Tensor) for leaf in returned):
        return False
    if not all(t.is_cpu and t.layout == torch.strided and not t.is_nested for t in given + returned):
        return False
    # Pivots count from 1, and a private operator trusts its caller's integers.
    takes_integers = any(not (t.is_floating_point() or t.is_complex()) for t in given)
    is_unchecked = schemas.base_name(op).startswith("_") or any("pivots" in name for name in arguments)
    return not (takes_integers and is_unchecked)


def _checks_sizes(op: OpOverload) -> bool:
    name = schemas.base_name(op)
    return not name.startswith("_") and "backward" not in name


def _is_small(described: Any) -> bool:
    """It holds no symbol, and no large tensor."""
    for leaf in leaves(described):
        if isinstance(leaf, Scalar):
            return False
        if isinstance(leaf, Meta) and (
            not all(isinstance(number, int) for number in (*leaf.sizes, *leaf.strides))
            or max(math.prod(leaf.sizes), extent(leaf, {})) > _MOST_ELEMENTS
        ):
            return False
    return True


def _stand_ins(described: Arguments) -> dict[Size, int]:
    """Sizes that are equal stay so, those that differ too, and static ones keep their order."""
    sizes = dict.fromkeys(size for leaf in leaves(described) if isinstance(leaf, Meta) for size in leaf.sizes)
    large = sorted(size for size in sizes if isinstance(size, int) and size > _LARGEST_KEPT_SIZE)
    dynamic = [size for size in sizes if not isinstance(size, int)]
    return {size: number for number, size in enumerate(large + dynamic, _LARGEST_KEPT_SIZE + 1)}


def _shrink(leaf: Any, stand_ins: dict[Size, int]) -> Any:
    if isinstance(leaf, Meta):
        sizes = tuple(stand_ins.get(size, size) for size in leaf.sizes)
        return dataclasses.replace(leaf, sizes=sizes, strides=dense_strides(sizes, []))
    if isinstance(leaf, Scalar):
        return stand_ins.get(leaf.expr, leaf)
    return stand_ins.get(leaf, leaf) if type(leaf) is int else leaf


def _at_start(leaf: Any) -> Any:
    """An offset may be large, or dynamic."""
    return dataclasses.replace(leaf, offset=0) if isinstance(leaf, Meta) else leaf


def _run(op: OpOverload, described: Arguments) -> Any:
    """Describe the results for zeros, which are fake if the mode of the trace is in force."""
    own = {"generator": torch.Generator()} if schemas.takes(op, "generator") else {}
    zeros = map_leaves(lambda leaf: sample(_at_start(leaf), {}), described)
    args, kwargs = schemas.unbind(op, zeros | own)
    return list(leaves(map_leaves(describe, op(*args, **kwargs))))


def _differs(traced: Any, eager: Any) -> bool:
    if not isinstance(traced, Meta) or not isinstance(eager, Meta) or eager.opaque:
        return False
    return (traced.sizes, traced.dtype) != (eager.sizes, eager.dtype)


def _at_own_sizes(op: OpOverload, described: Arguments, results: list[Any]) -> list[Any]:
    with modes.eager_kernels():
        answers = _run(op, described)
    corrected = []
    for result, eager in zip(results, answers, strict=True):
        traced = describe(result)
        if _differs(traced, eager) or (
            isinstance(traced, Meta)
            and isinstance(eager, Meta)
            and dim_order(traced, {}) != dim_order(eager, {})
        ):
            result = result.new_empty_strided(eager.sizes, eager.strides, dtype=eager.dtype)
        corrected.append(result)
    return corrected


def _at_small_sizes(op: OpOverload, arguments: Arguments, results: list[Any]) -> list[Any]:
    described = map_leaves(describe, arguments)
    stand_ins = _stand_ins(described)
    described = map_leaves(lambda leaf: _shrink(leaf, stand_ins), described)
    if not _is_small(described) or not _is_small(expected := _run(op, described)):
        return results
    with modes.eager_kernels():
        answers = _run(op, described)

    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, Tensor)]
    originals: dict[int, Any] = {size: size for size in range(_LARGEST_KEPT_SIZE + 1)}
    for tensor in given:
        originals |= {
            stand_ins.get(s, s): size for s, size in zip(meta_of(tensor).sizes, tensor.shape, strict=True)
        }
    corrected = []
    for result, traced, eager in zip(results, expected, answers, strict=True):
        if _differs(traced, eager) and traced.sizes == eager.sizes:
            result = torch.empty_like(result, dtype=eager.dtype)
        elif _differs(traced, eager):
            known = originals | dict(zip(traced.sizes, result.shape, strict=True)) | {0: 0, 1: 1}
            if all(size in known for size in eager.sizes):
                result = result.new_empty([known[size] for size in eager.sizes], dtype=eager.dtype)
        corrected.append(result)
    return corrected


def as_in_eager(op: OpOverload, arguments: Arguments, results: Any) -> Any:
    """Take the fake arguments and results of a call, and return results that are like eager's."""
    if not _can_run(op, arguments, results):
        return results
    flat, described = list(leaves(results)), map_leaves(describe, arguments)
    # Zeros do not suit every operator, nor do other sizes. The runtime then checks the results.
    with contextlib.suppress(Exception):
        if _is_small([described, map_leaves(describe, flat)]):
            flat = _at_own_sizes(op, described, flat)
        elif _checks_sizes(op):
            flat = _at_small_sizes(op, arguments, flat)
    remaining = iter(flat)
    return tree_map(lambda _: next(remaining), results)
