"""What an artifact is held against: eager's run, the same in f64, and runs that break near ties otherwise."""

import contextlib
import math
import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from aten_aot._importer.meta import leaves
from aten_aot._inspect.accuracy import Difference, compare
from aten_aot._inspect.copies import is_plain
from aten_aot._inspect.document import first_line
from aten_aot._inspect.verify.eager import Evaluator, Operands, WideEvaluator
from aten_aot._inspect.verify.result import Comparison
from aten_aot._inspect.verify.store import Store
from aten_aot._inspect.verify.subject import Outcome, Subject
from aten_aot._torch.operators import OpOverload

# Besides these, any operator that makes integers or bools of floats is discontinuous.
_DISCONTINUOUS = re.compile(
    r"(floor|ceil|round|trunc|fix|frac|sign|sgn|copysign|heaviside|remainder|fmod|floor_divide|threshold"
    r"|hardshrink|histc|histogram|atan2|angle|fake_quantize_per_\w+_affine)_?"
)
_NUDGES = 8  # in pairs, of opposite signs
_SEVERITY = ("exact", "rounding", "fault")


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and value.element_size() > 1


def _is_discontinuous(node: Node) -> bool:
    if not isinstance(node.target, OpOverload):
        return False
    if not any(_is_float(source.meta.get("val")) for source in node.all_input_nodes):
        return False
    if _DISCONTINUOUS.fullmatch(node.target.overloadpacket.__name__) or node.kwargs.get("rounding_mode"):
        return True
    results = (leaf for leaf in leaves(node.meta.get("val")) if isinstance(leaf, Tensor))
    return any(not (result.is_floating_point() or result.is_complex()) for result in results)


def _tensors(value: Any) -> Iterator[tuple[int, Tensor]]:
    return ((i, leaf) for i, leaf in enumerate(leaves(value)) if isinstance(leaf, Tensor) and is_plain(leaf))


def _have_same_elements(got: Tensor, eager: Tensor, wide: Tensor | None) -> bool:
    ordered = (tensor if tensor is None else tensor.flatten().sort().values for tensor in (got, eager, wide))
    return compare(*ordered).verdict != "fault"


class _Recorder(Evaluator):
    """Stores the values of the nodes in `kept`, and the float operands of the discontinuous `jumps`."""

    label = "eager"

    def __init__(
        self, subject: Subject, store: Store, kept: Collection[Node], jumps: Collection[Node]
    ) -> None:
        super().__init__(subject)
        self.store, self.kept, self.jumps = store, kept, jumps

    def call(self, node: Node, operands: Operands) -> Any:
        if node in self.jumps:
            for source, value in operands.items():
                if _is_float(value) and is_plain(value):
                    self.store.put((self.label, node, self.turns[node], source), value)
        return super().call(node, operands)

    def observe(self, node: Node, value: Any) -> None:
        if node in self.kept:
            for index, tensor in _tensors(value):
                self.store.put((self.label, node, self.turns[node], index), tensor)


class _WideRecorder(_Recorder, WideEvaluator):
    label = "wide"


class _Nudger(Evaluator):
    """Moves the operands of each discontinuous call by a few times their measured rounding error.

    What then changes depends on a near tie. An operand that was never rounded stays as it is.
    """

    def __init__(self, recorded: _Recorder, number: int) -> None:
        super().__init__(recorded.subject)
        self.has_nudged = False
        self._recorded, self._store = recorded, recorded.store
        self._generator, self._sign = torch.Generator().manual_seed(number // 2), (-1) ** number

    def call(self, node: Node, operands: Operands) -> Any:
        if node in self._recorded.jumps:
            operands = {source: self._nudge(node, source, value) for source, value in operands.items()}
        return super().call(node, operands)

    def observe(self, node: Node, value: Any) -> None:
        if node in self._recorded.kept:
            for index, tensor in _tensors(value):
                place = node, self.turns[node], index
                self.add_slack(place, tensor, self._store.get(("eager", *place)))

    def add_slack(self, place: tuple[Hashable, ...], value: Any, eager: Any) -> None:
        both = (value, eager)
        if not all(isinstance(t, Tensor) and is_plain(t) for t in both) or value.shape != eager.shape:
            return
        dtype = torch.complex128 if value.is_complex() else torch.float64
        moved = (value.to("cpu", dtype) - eager.to("cpu", dtype)).abs().nan_to_num(0, math.inf)
        if moved.any():
            earlier = self._store.get(("slack", *place))
            self._store.put(("slack", *place), moved if earlier is None else moved.maximum(earlier))

    def _nudge(self, node: Node, source: Node, value: Any) -> Any:
        eager, wide = (self._store.get((run, node, self.turns[node], source)) for run in ("eager", "wide"))
        if eager is None or wide is None or not eager.shape == wide.shape == value.shape:
            return value
        error = (eager - wide).abs().nan_to_num(0, 0)
        if not error.any():
            return value
        self.has_nudged = True
        signs = torch.randint(2, error.shape, generator=self._generator) * 2 - 1
        sizes = 1 + torch.rand(error.shape, generator=self._generator)
        typical = error[error > 0].median()
        nudge = (self._sign * signs * sizes * (error + 8 * typical) * (error > 0)).to(value)
        is_in_place = str(node.target).split(".")[1].endswith("_") and source is node.args[0]
        return value.add_(nudge) if is_in_place else value + nudge


class Reference:
    def __init__(self, subject: Subject, kept: Collection[str] = (), with_ties: bool = False) -> None:
        """`kept` are the ids of the nodes whose values will be asked for."""
        self._subject, self._store = subject, Store(subject.scratch)
        self._nodes = {name: node for node, name in subject.ids.items() if name in kept}
        jumps = set(filter(_is_discontinuous, subject.ids))
        self.may_have_ties = bool(jumps)
        recording = subject, self._store, set(self._nodes.values()), jumps if with_ties else ()
        self._recorded = _Recorder(*recording)
        try:
            self.eager = self._recorded.run()
        except Exception as error:
            raise RuntimeError(f"the model fails in eager on these inputs: {error}") from error
        self.wide_failure = ""
        try:
            self._wide = _WideRecorder(*recording).run()
        except Exception as error:  # such as an assertion that only holds with the model's own rounding
            self._wide, self.wide_failure = Outcome({}, {}), first_line(error)
        if with_ties and jumps:
            self._break_ties()

    def _break_ties(self) -> None:
        for number in range(_NUDGES):
            nudger = _Nudger(self._recorded, number)
            with contextlib.suppress(Exception):  # the model may not take another size that depends on data
                for key, value in nudger.run().items():
                    nudger.add_slack(key, value, self.eager.get(key))
            if not nudger.has_nudged:
                return

    def judge(self, got: Outcome) -> list[Comparison]:
        """What only one side wrote is held against what it was before."""
        comparisons = []
        for key in {**got, **self.eager}:
            ours, eager = (
                side[key] if key in side else self._subject.before(*key) for side in (got, self.eager)
            )
            difference = compare(ours, eager, self._wide.get(key), self._store.get(("slack", *key)))
            comparisons.append(Comparison(*key, difference))
        return comparisons

    def is_right(self, got: Outcome) -> bool:
        return all(each.difference.verdict != "fault" for each in self.judge(got))

    def turns_of(self, name: str) -> int:
        return self._recorded.turns[self._nodes[name]] if name in self._nodes else 0

    def judge_node(self, name: str, turn: int, got: Tensor) -> Difference | None:
        """Hold a tensor against the node's likeliest result. Return None if it can be none of them."""
        found = []
        for eager, wide, slack in self._candidates(name, turn, got):
            if eager.dtype == got.dtype:
                difference = compare(got.reshape(eager.shape), eager, wide, slack)
                # In another shape the elements may be in another order, so only agreement tells.
                if difference.verdict != "fault" or got.squeeze().shape == eager.squeeze().shape:
                    found.append(difference)
        return min(found, key=lambda each: (_SEVERITY.index(each.verdict), each.absolute), default=None)

    def judge_copy(self, names: Sequence[str], turn: int, got: Tensor) -> tuple[str, Difference] | None:
        """Return the node that this is likeliest a copy of, maybe widened. None if only the order differs."""
        found = []
        for name in names:
            for eager, wide, slack in self._candidates(name, turn, got):
                if _is_float(eager) and _is_float(got):
                    narrow = got.reshape(eager.shape).to(eager.dtype)
                    difference = compare(narrow, eager, wide, slack)
                    if difference.verdict != "fault":
                        return name, difference
                    found.append((name, difference, _have_same_elements(narrow, eager, wide)))
        return found[0][:2] if found and not any(is_reordered for *_, is_reordered in found) else None

    def _candidates(self, name: str, turn: int, got: Tensor) -> Iterator[tuple[Tensor, Any, Any]]:
        """Yield the node's results with as many elements: eager's, the wide one and the slack."""
        if name not in self._nodes or not is_plain(got):
            return
        node = self._nodes[name]
        for index, _ in enumerate(leaves(node.meta.get("val"))):
            eager, wide, slack = (
                self._store.get((run, node, turn, index)) for run in ("eager", "wide", "slack")
            )
            if eager is not None and eager.numel() == got.numel():
                yield eager, wide, slack
