"""Takes down what the model's Python asks about sizes and layouts, of which a graph has no record.

Export takes each dynamic size for at least 2, and so answers `size > 1` without a guard. It answers
`is_contiguous()` for the example. A trace can be given other answers, to see whether they matter.
"""

import contextlib
import itertools
import operator
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import mock

import sympy
import torch
from torch._dynamo import symbolic_convert
from torch._dynamo.variables import TensorVariable
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot
from torch.fx.experimental.symbolic_shapes import ShapeEnv, statically_known_true

from aten_aot._capture import frames
from aten_aot._importer.meta import Meta, describe, meta_of
from aten_aot._importer.notes import Relation
from aten_aot._importer.program import shape_env_of
from aten_aot._importer.scalars import Step

LAYOUT_METHODS = ("is_contiguous", "stride", "dim_order", "storage_offset")
_NUMBERS = (int, float, torch.SymInt, torch.SymFloat)
# These are simplified by the same knowledge as a comparison, but no other answer can be given for them.
_CHOICES = ("sym_max", "sym_min", "abs")


@dataclass
class SizeQuestion:
    name: str
    sides: tuple[Any, Any]
    line: tuple[str, int]
    is_choice: bool

    def __post_init__(self) -> None:
        self._env = self.sides[0].node.shape_env
        self._asked = Relation(self.name, *map(_expression, self.sides))
        self._outer_sizes = _sizes_outside_dynamo(self._env)

    def decided(self, env: ShapeEnv | None) -> Relation | None:
        """Return what was taken for granted, unless the question was left open or export has a guard."""
        if self._env is env:
            relation, guarded = Relation(self.name, *map(_expression, self.sides)), set()
        elif self._asked.symbols <= self._outer_sizes.keys():
            outer = {symbol: sympy.sympify(_expression(size)) for symbol, size in self._outer_sizes.items()}
            sides = (
                side.xreplace(outer) if isinstance(side, sympy.Basic) else side for side in self._asked[1:]
            )
            relation, guarded = Relation(self.name, *sides), {guard.expr for guard in self._env.guards}
        else:
            return None
        if relation.left == relation.right or not relation.symbols:
            return None
        for each in (relation, relation.negated()):
            answer = getattr(operator, each.name)(*self.sides)
            if statically_known_true(answer) or _expression(answer) in guarded:
                return each
        return None


@dataclass
class LayoutQuestion:
    method: str
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    meta: Meta
    line: tuple[str, int]
    inputs: set[int] | None  # those that the tensor is computed from, counted from the last. None for any.

    @property
    def key(self) -> Hashable:
        return self.method, self.line


def _expression(number: Any) -> Any:
    return number.node.expr if hasattr(number, "node") else number


def _sizes_outside_dynamo(env: ShapeEnv) -> dict[Any, Any]:
    """For the body of a branch Dynamo makes symbols of its own. Return the size that each was made for."""
    translator = getattr(symbolic_convert.tls, "current_tx", None)
    if translator is None:
        return {}
    scopes = {"L": translator.output.local_scope, "G": translator.output.global_scope}
    sizes = {}
    for symbol, (source, *_) in env.var_to_sources.items():
        with contextlib.suppress(Exception):  # it is no part of the function's arguments
            sizes[symbol] = eval(source.name, dict(scopes))
    return sizes


def _is_backed(number: Any) -> bool:
    return isinstance(number, _NUMBERS) and (not hasattr(number, "node") or number.node.hint is not None)


def node_of(tensor: torch.Tensor) -> Node | None:
    """Return the node that stands for a tensor in the trace that is under way."""
    mode = get_proxy_mode()
    slot = get_proxy_slot(tensor, mode.tracer, None) if mode else None
    return slot.proxy.node if slot else None


def _inputs_behind(tensor: torch.Tensor) -> set[int] | None:
    if (node := node_of(tensor)) is None:
        return None if isinstance(tensor, torch._subclasses.FakeTensor) else set()
    pending, seen = [node], {node}
    while pending:
        unseen = set(pending.pop().all_input_nodes) - seen
        seen |= unseen
        pending += unseen
    placeholders = node.graph.find_nodes(op="placeholder")
    return {index for index, each in enumerate(placeholders, -len(placeholders)) if each in seen}


class Questions:
    def __init__(self, opposed: frozenset[Hashable] = frozenset()) -> None:
        """The questions whose keys are in `opposed` get the opposite of the example's answer."""
        self.sizes: dict[Hashable, SizeQuestion] = {}
        self.layouts: list[LayoutQuestion] = []
        self._steps: list[tuple[str, tuple[Any, ...], Any]] = []
        self._opposed = opposed
        self._thread = threading.get_ident()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for cls in (torch.SymInt, torch.SymFloat):
                for name in ("eq", "ne", "lt", "le", "gt", "ge", *_CHOICES):
                    method = self._size_method(name, getattr(cls, f"__{name}__"))
                    stack.enter_context(mock.patch.object(cls, f"__{name}__", method))
            for name, prefix in itertools.product(("add", "sub", "mul"), ("", "r")):
                method = self._float_method(
                    name, bool(prefix), getattr(torch.SymFloat, f"__{prefix}{name}__")
                )
                stack.enter_context(mock.patch.object(torch.SymFloat, f"__{prefix}{name}__", method))
            stack.enter_context(mock.patch.object(TensorVariable, "call_method", self._dynamo_method()))
            yield

    def decided(self, program: ExportedProgram) -> dict[Hashable, Relation]:
        env = shape_env_of(program.graph_module)
        return {key: relation for key, each in self.sizes.items() if (relation := each.decided(env))}

    def arithmetic(self) -> list[Step]:
        return [Step(name, [*map(describe, given)], describe(result)) for name, given, result in self._steps]

    def ask_layout(
        self, method: str, tensor: torch.Tensor, args: Any, kwargs: Mapping[str, Any], answer: Any
    ) -> Any:
        question = LayoutQuestion(
            method, (args, dict(kwargs)), meta_of(tensor), frames.current_line(), _inputs_behind(tensor)
        )
        self.layouts.append(question)
        return not answer if question.key in self._opposed else answer

    def _size_method(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        def method(*operands: Any) -> Any:
            answer = original(*operands)
            if not frames.is_called_by_model() or threading.get_ident() != self._thread:
                return answer
            left, right = (*operands, 0)[:2]
            if not (_is_backed(left) and _is_backed(right)):
                return answer
            key, is_choice = (name, _expression(left), _expression(right)), name in _CHOICES
            if key not in self.sizes:
                comparison = "ge" if is_choice else name
                self.sizes[key] = SizeQuestion(comparison, (left, right), frames.current_line(), is_choice)
            return not answer if key in self._opposed else answer

        return method

    def _float_method(
        self, name: str, is_reflected: bool, original: Callable[..., Any]
    ) -> Callable[..., Any]:
        def method(*operands: Any) -> Any:
            result = original(*operands)
            if frames.is_called_by_model() and all(map(_is_backed, (*operands, result))):
                self._steps.append((name, operands[::-1] if is_reflected else operands, result))
            return result

        return method

    def _dynamo_method(self) -> Callable[..., Any]:
        """Dynamo, which traces strict exports and the bodies of branches, answers from its own records."""
        original = TensorVariable.call_method

        def call_method(variable: Any, translator: Any, name: str, args: Any, kwargs: Any) -> Any:
            example = variable.as_proxy().node.meta.get("example_value")
            if name in LAYOUT_METHODS and example is not None and threading.get_ident() == self._thread:
                question = LayoutQuestion(
                    f"dynamo {name}", ((), {}), meta_of(example), frames.current_line(), None
                )
                self.layouts.append(question)
            return original(variable, translator, name, args, kwargs)

        return call_method
