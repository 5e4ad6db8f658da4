"""Recurrent layers, which are never unrolled: a loop on a CPU, and a library call on CUDA."""

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.export._patches import register_gru_while_loop_decomposition
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils._pytree import tree_leaves

import aten_aot
from support import assert_matches, runnable

BOTH = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}


@torch.no_grad()
def assert_same_results(compiled, model, *args, **tolerance):
    for got, want in zip(tree_leaves(compiled(*args)), tree_leaves(model(*args)), strict=True):
        assert_matches(got, want, **tolerance)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.LSTM(4, 6, num_layers=2, batch_first=True, bidirectional=True, dropout=0.5),
                nn.LSTM(4, 6, proj_size=3, bias=False),
                nn.GRU(4, 5, num_layers=2, batch_first=True),
                nn.RNN(4, 3, bidirectional=True),
                nn.RNN(4, 3, nonlinearity="relu"),
            ]
        )

    def forward(self, x):
        results = [layer(x * 2) for layer in self.layers]
        return results, [output[:, -1].relu() for output, _ in results], self.layers[2](x[0])


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_length_and_batch_are_dynamic(target):
    model = Layers().eval()
    compiled = runnable(model, (torch.randn(3, 5, 4),), dynamic_shapes=(BOTH,), target=target)
    for sizes in [(3, 5), (1, 1), (2, 17)]:
        assert_same_results(compiled, model, torch.randn(*sizes, 4))
    assert not compiled.report().fallbacks


class AfterConvolution(nn.Module):
    """The length is an expression, the input is not contiguous, and the caller brings the states."""

    def __init__(self):
        super().__init__()
        self.front, self.layer = (
            nn.Conv1d(2, 20, 3, 2, 1),
            nn.LSTM(20, 24, 2, bidirectional=True, batch_first=True),
        )

    def forward(self, x, hidden, cell):
        return self.layer(self.front(x).transpose(1, 2), (hidden, cell))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_given_states_and_a_derived_length(dtype):
    def inputs(length):
        return tuple(torch.randn(shape).to(dtype) for shape in [(3, 2, length), (4, 3, 24), (4, 3, 24)])

    model, sizes = AfterConvolution().to(dtype), ({2: Dim.DYNAMIC}, None, None)
    compiled = aten_aot.compile(model, inputs(9), dynamic_shapes=sizes, fallback=False)
    for length in (9, 3, 40):
        assert_same_results(compiled, model, *inputs(length), normwise=True)


def test_a_small_lstm_keeps_eagers_kernel_for_a_long_sequence():
    model, x = nn.LSTM(4, 6), torch.randn(500, 1, 4)
    compiled = aten_aot.compile(model, (x,))
    assert [call.operator for call in compiled.report().fallbacks] == ["aten.lstm.input"]
    assert_same_results(compiled, model, x)


def test_a_nan_stays_in_its_row_and_its_future():
    model, x = nn.GRU(4, 6), torch.randn(5, 3, 4)
    compiled = aten_aot.compile(model, (x,), fallback=False)
    x[2, 1, 0] = torch.nan
    assert_same_results(compiled, model, x)


def test_an_empty_sequence_is_refused_as_in_eager():
    compiled = aten_aot.compile(nn.LSTM(4, 6), (torch.randn(5, 2, 4),), dynamic_shapes=(BOTH,))
    with pytest.raises((RuntimeError, ValueError), match="longer than 0"):
        compiled(torch.randn(0, 2, 4))


def test_a_loop_follows_a_swap_of_weights():
    x, other = torch.randn(5, 2, 32), nn.LSTM(32, 32, 2)
    compiled = aten_aot.compile(nn.LSTM(32, 32, 2), (x,), fallback=False)
    compiled.load_weights(other.state_dict())
    assert_same_results(compiled, other, x)


class Packed(nn.Module):
    def __init__(self, layer, keeps_length):
        super().__init__()
        self.layer, self.keeps_length = layer, keeps_length

    def forward(self, x, lengths):
        output, state = self.layer(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        length = x.size(1) if self.keeps_length else None
        output, lengths = pad_packed_sequence(output, True, padding_value=-1, total_length=length)
        return output, output.sum(1), lengths, state


@pytest.mark.parametrize(("layer", "keeps_length"), [(nn.LSTM, True), (nn.GRU, False)])
def test_packed_sequences(target, layer, keeps_length):
    model = Packed(layer(4, 6, bidirectional=True), keeps_length)
    example = torch.randn(3, 5, 4), torch.tensor([2, 4, 3])
    compiled = runnable(model, example, dynamic_shapes=(BOTH, {0: Dim.DYNAMIC}), target=target)
    with pytest.raises(RuntimeError, match="Length of all samples has to be greater than 0"):
        compiled(example[0], torch.tensor([2, 0, 3]))
    for length, lengths in [(5, [2, 4, 3]), (9, [1, 9, 2, 9]), (1, [1])]:
        assert_same_results(compiled, model, torch.randn(len(lengths), length, 4), torch.tensor(lengths))


def test_dropout_between_layers_draws_as_eager_does():
    model, x = nn.LSTM(4, 6, num_layers=2, dropout=0.5), torch.randn(5, 2, 4)
    outputs = []
    for run in (aten_aot.compile(model, (x,)), model):
        torch.manual_seed(1)
        outputs.append(run(x)[0])
    torch.testing.assert_close(*outputs)


@pytest.mark.filterwarnings("ignore:The tensor attributes", "ignore::FutureWarning")
def test_program_that_the_user_exports():
    model = nn.GRU(4, 6)
    with register_gru_while_loop_decomposition():
        program = torch.export.export(model, (torch.randn(5, 3, 4),), dynamic_shapes=(BOTH,))
    assert_same_results(aten_aot.compile(program), model, torch.randn(9, 2, 4))


@pytest.mark.filterwarnings("ignore:The tensor attributes")
def test_later_exports_are_unaffected():
    model, x = nn.RNN(2, 2), torch.randn(2, 3, 2)
    aten_aot.compile(model, (x,), dynamic_shapes=(BOTH,))
    with pytest.raises((ValueError, torch._dynamo.exc.UserError), match="specialized"):
        torch.export.export(model, (x,), dynamic_shapes=(BOTH,))
