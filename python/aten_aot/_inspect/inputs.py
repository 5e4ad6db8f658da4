"""The flat inputs of an entry point, from a file or made up."""

import ast
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from aten_aot import _safetensors
from aten_aot._inspect.plan import Input, read_plan

if TYPE_CHECKING:
    from aten_aot._native import Model, ValueInfo

_Result = TypeVar("_Result")

# Export takes 0 and 1 for special cases.
_LEAST_SIZE = 2
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda base, exponent: base ** min(max(exponent, 0), 64),
}


def read_inputs(
    path: str | os.PathLike[str], model: "Model", entry: str | None, device: torch.device | str
) -> list[Any]:
    """Read each input by its name, as aten-aot-run does. A number is a tensor of one element."""
    wanted = model.inputs(entry)
    try:
        with open(path, "rb") as file:
            stored = _safetensors.parse(file.read())
    except ValueError as error:
        raise ValueError(f"cannot read {os.fspath(path)} as a safetensors file: {error}") from None
    names = [info["name"] for info in wanted]
    expected = ", ".join(map(repr, names)) or "none"
    # A misspelt name explains a missing one, so it is reported first.
    if unknown := sorted(stored.keys() - set(names)):
        raise TypeError(f"unknown input {unknown[0]!r} in {os.fspath(path)}: expected {expected}")

    def read(info: "ValueInfo") -> Any:
        tensor = stored.get(info["name"])
        if tensor is None and info["kind"] == "constant" and not info["required"]:
            return info["constant"]
        if tensor is None:
            raise TypeError(f"input {info['name']!r} is missing from {os.fspath(path)}: expected {expected}")
        is_plain = info["kind"] not in ("tensor", "other")
        return _plain_value(tensor, info["constant"]) if is_plain else tensor.to(device, copy=True)

    return list(map(read, wanted))


def _plain_value(tensor: torch.Tensor, baked: Any) -> Any:
    """Return what a tensor stands for, or the tensor itself for the runtime to refuse."""
    if isinstance(baked, str) and tensor.dtype == torch.uint8:
        return bytes(tensor.flatten().tolist()).decode(errors="replace")
    if tensor.numel() != 1:
        return tensor if tensor.numel() else None
    # No float32 is 0.1, so the nearest one stands for it.
    if isinstance(baked, float) and tensor.dtype == torch.float32 and tensor == baked:
        return baked
    return tensor.item()


def made_up_inputs(
    model: "Model", entry: str | None, device: torch.device | str, integers: tuple[int, int] = (0, 1)
) -> list[Any]:
    """Return the same values each time, with the example's sizes and strides where those are recorded.

    Floats are normal. Integers lie in the closed range `integers`, which by default suits indices and masks.
    """
    wanted = model.inputs(entry)
    recorded = {each.name: each for each in read_plan(model, entry).inputs}
    sizes = _Sizes(wanted, recorded)
    generator = torch.Generator().manual_seed(0)

    def make(info: "ValueInfo") -> Any:
        record = recorded.get(info["name"])
        if info["kind"] == "tensor":
            shape, strides = sizes.layout(info, record)
            span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
            data = _values(span if all(shape) else 0, info["dtype"], integers, generator)
            return data.to(device).as_strided(shape, strides).detach()
        if info["kind"] == "int":
            return sizes.number(record)
        if info["kind"] == "other" and (record is None or record.type != "None"):
            raise ValueError(f"cannot make up the input {info['name']!r}, which is no plain tensor or number")
        return {"float": 1.0, "bool": True, "constant": info["constant"]}.get(info["kind"])

    return list(map(make, wanted))


def try_made_up(
    model: "Model", entry: str | None, device: torch.device | str, use: Callable[[list[Any]], _Result]
) -> _Result:
    """Give `use` made-up inputs until it takes some: a table may have one row, and a divisor is never 0."""
    dtypes = [info["dtype"] for info in model.inputs(entry) if info["dtype"] not in (None, torch.bool)]
    has_integers = any(dtype and not (dtype.is_floating_point or dtype.is_complex) for dtype in dtypes)
    errors = []
    for integers in [(0, 1), (0, 0), (1, 1)][: 3 if has_integers else 1]:
        values = made_up_inputs(model, entry, device, integers)
        try:
            return use(values)
        except (IndexError, RuntimeError, ValueError) as error:
            errors.append(error)
    raise ValueError(f"the model fails on made-up inputs, so name some with --inputs: {errors[0]}")


def _values(count: int, dtype: Any, integers: tuple[int, int], generator: torch.Generator) -> torch.Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        drawn = torch.complex64 if dtype.is_complex else torch.float32
        return torch.randn(count, dtype=drawn, generator=generator, device="cpu").to(dtype)
    low, high = (0, 1) if dtype == torch.bool else integers
    return torch.randint(low, high + 1, (count,), generator=generator, device="cpu").to(dtype)


def _parse(record: Input | None) -> ast.expr | None:
    """A recorded type is in trace notation, with symbols: `T([s0, 2*s0], f32, stride=(1, s0))`."""
    try:
        return ast.parse(record.type, mode="eval").body if record else None
    except (SyntaxError, ValueError):  # as with the "?" of a module that was typed by hand
        return None


def _recorded_layout(record: Input | None) -> tuple[Sequence[ast.expr], Sequence[ast.expr]]:
    match _parse(record):
        case ast.Call(args=[ast.List(sizes), *_], keywords=[ast.keyword("stride", ast.Tuple(strides))]):
            return sizes, strides
        case ast.Call(args=[ast.List(sizes), *_]):
            return sizes, ()
    return (), ()


class _Sizes:
    """Sizes with no example are all equal as far as their ranges allow, since a model may need them to be."""

    def __init__(self, wanted: Sequence["ValueInfo"], recorded: Mapping[str, Input]) -> None:
        ranges = [extent for info in wanted for extent in info["extents"] or ()]
        self._common = max([_LEAST_SIZE, *(low for low, high in ranges if low != high)])
        self._symbols: dict[str, int] = {}
        for info in wanted:
            record = recorded.get(info["name"])
            for written, size in zip(_recorded_layout(record)[0], self._guess(info, record), strict=False):
                if isinstance(written, ast.Name):
                    self._symbols.setdefault(written.id, size)

    def layout(self, info: "ValueInfo", record: Input | None) -> tuple[list[int], Sequence[int]]:
        shape = self._guess(info, record)
        sizes, written_strides = ([*map(self._evaluate, part)] for part in _recorded_layout(record))
        if record and record.example is None and len(sizes) == len(shape):
            shape = [guess if size is None else size for size, guess in zip(sizes, shape, strict=True)]
        strides = [stride for stride in written_strides if stride is not None]
        # A stride may be a symbol of its own, whose value says nothing of the sizes.
        names = {node.id for part in _recorded_layout(record)[1] for node in _names_in(part)}
        if len(strides) == len(shape) and names <= self._symbols.keys():
            return shape, strides
        return shape, torch.empty(shape, device="meta").stride()

    def number(self, record: Input | None) -> int:
        value = self._evaluate(_parse(record))
        return self._common if value is None else value

    def _guess(self, info: "ValueInfo", record: Input | None) -> list[int]:
        if record and record.example is not None:
            return list(record.example)
        return [min(max(self._common, low), high) for low, high in info["extents"] or ()]

    def _evaluate(self, node: ast.expr | None) -> int | None:
        match node:
            case ast.Constant(int(value)):
                return value
            case ast.Name(name):
                return self._symbols.get(name, self._common)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                a, b = self._evaluate(left), self._evaluate(right)
                if a is not None and b is not None and (b or not isinstance(op, ast.FloorDiv | ast.Mod)):
                    return _OPERATORS[type(op)](a, b)
        return None


def _names_in(expression: ast.expr) -> list[ast.Name]:
    return [node for node in ast.walk(expression) if isinstance(node, ast.Name)]
