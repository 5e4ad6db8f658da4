"""Takes down what the model's Python asks about sizes and layouts, of which a graph has no record.

Export takes each dynamic size for at least 2, and so answers `size > 1` without a guard. It answers
`is_contiguous()` for the example. A trace can be given other answers, to see whether they matter.
"""

import contextlib
import operator
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram

from aten_aot._capture import bytecode, frames
from aten_aot._capture.inputs import InputUses
from aten_aot._importer.meta import Meta, meta_of
from aten_aot._importer.notes import Relation
from aten_aot._importer.program import shape_env_of
from aten_aot._torch import dynamo, export, numbers, shapes
from aten_aot._torch.fakes import is_fake
from aten_aot._torch.numbers import expression_of, hint_of
from aten_aot._torch.shapes import ShapeEnv, statically_known_true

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
        self._env = shapes.environment_of(self.sides[0])
        self._asked = Relation(self.name, *map(expression_of, self.sides))
        self._outer_sizes = dynamo.outer_sizes(self._env)

    def decided(self, env: ShapeEnv | None) -> Relation | None:
        """Return what was taken for granted, unless the question was left open or export has a guard."""
        if self._env is env:
            relation, guarded = Relation(self.name, *map(expression_of, self.sides)), set()
        elif self._asked.symbols <= self._outer_sizes.keys():
            outer = {symbol: sympy.sympify(expression_of(size)) for symbol, size in self._outer_sizes.items()}
            sides = (
                side.xreplace(outer) if isinstance(side, sympy.Basic) else side for side in self._asked[1:]
            )
            relation, guarded = Relation(self.name, *sides), shapes.guards_of(self._env)
        else:
            return None
        if relation.left == relation.right or not relation.symbols:
            return None
        for each in (relation, relation.negated()):
            answer = getattr(operator, each.name)(*self.sides)
            if statically_known_true(answer) or expression_of(answer) in guarded:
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


def _is_backed(number: Any) -> bool:
    return isinstance(number, _NUMBERS) and hint_of(number) is not None


def _rounded(number: Any) -> Any:
    """sympy takes n * 0.1 * 3 for n * (0.1 * 3), and a + b - b for a. It leaves a quotient by 1.0 alone."""
    is_open = isinstance(number, torch.SymFloat) and isinstance(
        expression_of(number), sympy.Add | sympy.Mul | sympy.Pow
    )
    return number / 1.0 if is_open else number


def _inputs_behind(tensor: torch.Tensor) -> set[int] | None:
    if (node := export.node_of(tensor)) is None:
        return None if is_fake(tensor) else set()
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
        self._comparers = bytecode.Comparers()
        self.inputs = InputUses(self._comparers)
        self._opposed = opposed
        self._thread = threading.get_ident()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with (
            numbers.intercepted(("eq", "ne", "lt", "le", "gt", "ge", *_CHOICES), self._compare),
            numbers.intercepted(("add", "sub", "mul", "radd", "rsub", "rmul"), self._compute),
            dynamo.watching_methods(self._ask_dynamo),
        ):
            yield

    def decided(self, program: ExportedProgram) -> dict[Hashable, Relation]:
        env = shape_env_of(program.graph_module)
        return {key: relation for key, each in self.sizes.items() if (relation := each.decided(env))}

    def ask_layout(
        self, method: str, tensor: torch.Tensor, args: Any, kwargs: Mapping[str, Any], answer: Any
    ) -> Any:
        question = LayoutQuestion(
            method, (args, dict(kwargs)), meta_of(tensor), frames.current_line(), _inputs_behind(tensor)
        )
        self.layouts.append(question)
        return not answer if question.key in self._opposed else answer

    def ask_identity(self, tensor: torch.Tensor, memory_format: torch.memory_format) -> None:
        """`x.contiguous() is x` asks whether x is contiguous, and no other answer can be given for it."""
        if memory_format != torch.preserve_format and any(self._comparers.holding({id(tensor)})):
            self.ask_layout("identity is_contiguous", tensor, (), {"memory_format": memory_format}, None)

    def _compare(self, name: str, original: Callable[..., Any], *operands: Any) -> Any:
        answer = original(*operands)
        if not frames.is_called_by_model() or threading.get_ident() != self._thread:
            return answer
        left, right = (*operands, 0)[:2]
        if not (_is_backed(left) and _is_backed(right)):
            return answer
        key, is_choice = (name, expression_of(left), expression_of(right)), name in _CHOICES
        if key not in self.sizes:
            comparison = "ge" if is_choice else name
            self.sizes[key] = SizeQuestion(comparison, (left, right), frames.current_line(), is_choice)
        return not answer if key in self._opposed else answer

    def _compute(self, name: str, original: Callable[..., Any], *operands: Any) -> Any:
        if threading.get_ident() == self._thread and frames.is_called_by_model(or_any_graph=True):
            return original(*map(_rounded, operands))
        return original(*operands)

    def _ask_dynamo(self, method: str, tensor: torch.Tensor) -> None:
        if method == "contiguous" and any(map(bytecode.compares_identities, dynamo.current_code())):
            method = "is_contiguous"
        if method in LAYOUT_METHODS and threading.get_ident() == self._thread:
            line = frames.current_line()
            self.layouts.append(LayoutQuestion(f"dynamo {method}", ((), {}), meta_of(tensor), line, None))
