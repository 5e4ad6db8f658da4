"""Lets export trace recurrent layers over sequences of any length, packed ones included.

To find the shape of a layer's results, export runs it step by step on fake tensors, which fixes the length.
The graph holds the layer as one call all the same, so a rule for its shapes is all that export needs.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch._subclasses.fake_impls import op_implementations_dict
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import LSTM, RNNBase

from aten_aot._torch import modes, operators, schemas, shapes
from aten_aot._torch.schemas import Arguments
from aten_aot._torch.trees import tree_leaves

aten = torch.ops.aten

LAYERS = {aten.lstm, aten.gru, aten.rnn_tanh, aten.rnn_relu}

# Each call of a layer lists its parameters again, which export takes for state that it will lose.
_FLAT_WEIGHTS_WARNING = r"The tensor attributes? (\S*\._flat_weights\[\d+\],? )+(was|were) assigned"


def _layer_results(arguments: Arguments) -> tuple[Tensor, ...]:
    sequence = arguments["input"] if "input" in arguments else arguments["data"]
    states = tree_leaves(arguments["hx"])
    width = states[0].size(-1) * (2 if arguments["bidirectional"] else 1)
    if arguments.get("batch_first"):  # in memory, time comes first either way
        output = sequence.new_empty(sequence.size(1), sequence.size(0), width).transpose(0, 1)
    else:
        output = sequence.new_empty(*sequence.shape[:-1], width)
    return output, *(state.new_empty(state.shape) for state in states)


def _size_from_data(tensor: Tensor) -> Any:
    """Eager refuses to pack an empty batch or an empty sequence."""
    return shapes.new_size_from_data(tensor, least=1)


def _packed_results(arguments: Arguments) -> tuple[Tensor, ...]:
    padded = arguments["input"]
    rows, steps = _size_from_data(padded), _size_from_data(padded)
    torch._check(steps <= padded.size(1 if arguments["batch_first"] else 0))
    return padded.new_empty(rows, *padded.shape[2:]), arguments["lengths"].new_empty(steps)


def _padded_results(arguments: Arguments) -> tuple[Tensor, ...]:
    data, batch_sizes = arguments["data"], arguments["batch_sizes"]
    batch = _size_from_data(data)
    padded = data.new_empty(arguments["total_length"] or batch_sizes.size(0), batch, *data.shape[1:])
    return padded.transpose(0, 1) if arguments["batch_first"] else padded, batch_sizes.new_empty(batch)


def _pad_packed(data: Tensor, batch_sizes: Tensor, batch_first: bool, value: float, length: Any) -> Any:
    """The operator takes the length as a plain number. With 0, it pads to the longest sequence."""
    padded, lengths = aten._pad_packed_sequence.default(data, batch_sizes, False, value, 0)
    missing = length - batch_sizes.size(0)
    if not statically_known_true(missing == 0):
        padded = torch.cat([padded, padded.new_full((missing, *padded.shape[1:]), value)])
    return padded.transpose(0, 1) if batch_first else padded, lengths


def _checking_at_run_time(original: Callable[..., None]) -> Callable[..., None]:
    """A layer holds its state against the size of a packed batch, which only a run can tell."""

    def check_forward_args(layer: RNNBase, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        if batch_sizes is None:
            return original(layer, input, hidden, None)
        batch = tree_leaves(hidden)[0].size(1)
        torch._check(batch_sizes[0].item() == batch)
        layer.check_input(input, batch_sizes)
        sizes = (batch, 1) if layer.batch_first else (1, batch)
        return original(layer, input[:1, None].expand(*sizes, -1), hidden, None)

    return check_forward_args


def _kernel(op: OpOverload, rule: Callable[[Arguments], Any]) -> Callable[..., Any]:
    original = operators.python_composite(op) or operators.composite(op, prefer_python=False)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        # Under autocast the dtypes depend on the steps, and the importer follows them.
        if isinstance(args[0], FakeTensor) and not modes.is_autocast_enabled():
            return rule(schemas.bind(op, args, kwargs))
        return original(*args, **kwargs)

    return kernel


def _override(stack: contextlib.ExitStack, table: dict[Any, Any], key: Any, value: Any) -> None:
    """Unlike mock.patch.dict, this keeps what PyTorch registers meanwhile."""
    if key in table:
        stack.callback(table.__setitem__, key, table[key])
    else:
        stack.callback(table.pop, key)
    table[key] = value


@contextlib.contextmanager
def sequences_of_any_length() -> Iterator[None]:
    """Replace PyTorch's shape rules for the length of an export, as export itself does with others."""
    rules = {getattr(layer, name): _layer_results for layer in LAYERS for name in ("input", "data")}
    rules[aten._pad_packed_sequence.default] = _padded_results
    kernels = {op: _kernel(op, rule) for op, rule in rules.items()}

    def pack(mode: Any, op: OpOverload, *args: Any, **kwargs: Any) -> Any:
        return _packed_results(schemas.bind(op, args, kwargs))

    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", _FLAT_WEIGHTS_WARNING)
        for op, kernel in kernels.items():
            stack.enter_context(operators.traced_as(op, kernel, below_autograd=True))
            _override(stack, decomposition_table, op, kernel)
        _override(stack, op_implementations_dict, aten._pack_padded_sequence.default, pack)
        _override(stack, vars(torch._VF), "_pad_packed_sequence", _pad_packed)
        for cls in (RNNBase, LSTM):
            check = _checking_at_run_time(cls.check_forward_args)
            stack.enter_context(mock.patch.object(cls, "check_forward_args", check))
        yield
