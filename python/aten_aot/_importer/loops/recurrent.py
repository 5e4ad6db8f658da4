"""Recurrent layers: for each layer and direction, one product for all inputs, and then a loop over time."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F

from aten_aot._errors import CompileError
from aten_aot._importer import control_flow
from aten_aot._importer.formulas.common import aten, widened
from aten_aot._importer.interpreter import Interpreter
from aten_aot._importer.meta import dense_like, estimate
from aten_aot._importer.storage import Tensor, metas, tensors

# Takes the gates' shares of the input and of the hidden state, and the states. Returns the next states.
Cell: TypeAlias = Callable[..., list[torch.Tensor]]


# Below so many multiply-adds a step, oneDNN's LSTM saves more on launches than it spends on its start,
# once a sequence is long.
_SMALL_STEP, _LONG_SEQUENCE = 32_768, 128


def _lstm(x: torch.Tensor, h: torch.Tensor, hidden: torch.Tensor, cell: torch.Tensor) -> list[torch.Tensor]:
    input, forget, candidate, output = (x + h).chunk(4, 1)
    cell = forget.sigmoid() * cell + input.sigmoid() * candidate.tanh()
    return [output.sigmoid() * cell.tanh(), cell]


def _gru(x: torch.Tensor, h: torch.Tensor, hidden: torch.Tensor) -> list[torch.Tensor]:
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = x.chunk(3, 1), h.chunk(3, 1)
    new = (x_new + h_new * (x_reset + h_reset).sigmoid()).tanh()
    return [(hidden - new) * (x_update + h_update).sigmoid() + new]


def _plain(activation: Callable[[torch.Tensor], torch.Tensor]) -> Cell:
    return lambda x, h, hidden: [activation(x + h)]


def _first_states(states: list[torch.Tensor], row: int) -> list[torch.Tensor]:
    """An LSTM's cell is a long sum, so it is carried in f32."""
    hidden, *others = (state[row] for state in states)
    return [hidden, *map(widened, others)]


def _step(
    cell: Cell, states: list[torch.Tensor], gates: torch.Tensor, linear: list[Any], projection: Any
) -> list[torch.Tensor]:
    hidden, *others = cell(widened(gates), widened(F.linear(states[0], *linear)), *map(widened, states))
    hidden = hidden.to(gates.dtype)
    return [hidden if projection is None else F.linear(hidden, projection), *others]


def _last_states(rows: list[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    return torch.stack(rows).to(dtype)


class _Writer:
    """Writes the operators on whole sequences untraced, since a trace might add a guard on their length."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._compute = interpreter.reader.compute

    def inline(self, function: Callable[..., Any], *args: Any) -> Any:
        trace = self._interpreter.tracer.inline(function, metas(args), {}, may_guard=False)
        if trace is None:
            raise CompileError("a recurrent layer cannot be traced for all sizes")
        return self._interpreter.replay(trace, tensors(args))

    def swap_batch_and_time(self, sequence: Tensor) -> Any:
        meta = sequence.meta
        sizes, strides = ((each[1], each[0], each[2]) for each in (meta.sizes, meta.strides))
        swapped = dataclasses.replace(meta, sizes=sizes, strides=strides)
        return self._interpreter.reader.view(
            aten.transpose.int, {"self": sequence, "dim0": 0, "dim1": 1}, swapped
        )

    def reverse(self, sequence: Tensor) -> Any:
        return self._compute(
            aten.flip.default, {"self": sequence, "dims": [0]}, dense_like(sequence.meta, sequence.meta.sizes)
        )

    def linear(self, sequence: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
        result = dense_like(sequence.meta, (*sequence.meta.sizes[:2], weight.meta.sizes[0]))
        return self._compute(aten.linear.default, {"input": sequence, "weight": weight, "bias": bias}, result)

    def join(self, forward: Tensor, backward: Tensor) -> Any:
        length, batch, width = forward.meta.sizes
        result = dense_like(forward.meta, (length, batch, 2 * width))
        return self._compute(aten.cat.default, {"tensors": [forward, backward], "dim": 2}, result)

    def scan(
        self, cell: Cell, gates: Tensor, first: list[Tensor], linear: list[Tensor], extra: list[Tensor]
    ) -> list[Tensor]:
        """Return the last states, and then the hidden state of each time. `extra` may hold a projection."""

        def step(interpreter: Interpreter, arguments: list[Any]) -> Sequence[Any]:
            states, (row, *weights) = arguments[: len(first)], arguments[len(first) :]
            projection = weights.pop() if extra else None
            stepped = _Writer(interpreter).inline(_step, cell, states, row, weights, projection)
            if any(new.meta.sizes != old.meta.sizes for new, old in zip(stepped, states, strict=True)):
                raise CompileError("the states of a recurrent layer do not fit its input")
            return [*stepped, stepped[0]]

        outputs = dense_like(first[0].meta, (gates.meta.sizes[0], *first[0].meta.sizes))
        return control_flow.scan(
            self._interpreter, step, first, [gates], linear + extra, [*metas(first), outputs]
        )


def _layers(
    cell: Cell,
    interpreter: Interpreter,
    /,
    input: Tensor,
    hx: Tensor | list[Tensor],
    params: list[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    """A call that drops anything out has an effect, and does not come here."""
    writer, states, directions = _Writer(interpreter), tensors(hx), 1 + bidirectional
    if any(state.meta.sizes[0] != num_layers * directions for state in states):
        raise CompileError("the states of a recurrent layer do not fit its layers")
    if any(each.meta.dtype != input.meta.dtype for each in (*states, *params)):
        raise CompileError("a recurrent layer has several dtypes")
    sequence = writer.swap_batch_and_time(input) if batch_first else input
    length, batch, _ = (estimate(size, interpreter.tracer.hints) for size in sequence.meta.sizes)
    is_small = (
        batch * math.prod(estimate(size, interpreter.tracer.hints) for size in params[1].meta.sizes)
        < _SMALL_STEP
    )
    if cell is _lstm and input.meta.dtype == torch.float32 and is_small and length > _LONG_SEQUENCE:
        raise CompileError("eager's kernel is faster")
    scalars = interpreter.builder.scalars
    has_steps = scalars.compare("gt", scalars.get(sequence.meta.sizes[0]), scalars.constant(0))
    scalars.check(has_steps, "a recurrent layer needs a sequence that is longer than 0")

    count, paired = len(params) // (num_layers * directions), 4 if has_biases else 2
    finals = []
    for row in range(0, num_layers * directions, directions):
        outputs = []
        for backward in range(directions):
            # The weights for the input and for the hidden state, their biases, and a projection.
            own = params[(row + backward) * count :][:count]
            gates = writer.linear(writer.reverse(sequence) if backward else sequence, *own[0:paired:2])
            first = writer.inline(_first_states, states, row + backward)
            *last, output = writer.scan(cell, gates, first, own[1:paired:2], own[paired:])
            finals.append(last)
            outputs.append(writer.reverse(output) if backward else output)
        sequence = writer.join(*outputs) if bidirectional else outputs[0]
    stacked = [writer.inline(_last_states, rows, input.meta.dtype) for rows in zip(*finals, strict=True)]
    return [writer.swap_batch_and_time(sequence) if batch_first else sequence, *stacked]


_CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": _plain(torch.tanh),
    "rnn_relu": _plain(torch.relu),
}

DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    f"aten.{name}.input": functools.partial(_layers, cell) for name, cell in _CELLS.items()
}
