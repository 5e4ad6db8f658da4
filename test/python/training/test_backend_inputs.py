"""What AOTAutograd hands to a compiled graph, besides plain tensors."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from support import assert_matches
from training.steps import check_steps, compile

pytestmark = pytest.mark.filterwarnings("error:aten-aot")


@pytest.mark.parametrize("trains", [False, True])
def test_effects_are_ordered_by_tokens(trains):
    def model(x):
        return torch.linalg.inv(torch.linalg.cholesky(x)).sum()

    compiled = torch.compile(model, backend="aten_aot", fullgraph=True)
    x = (torch.eye(3) + 0.25).requires_grad_(trains)
    assert_matches(compiled(x).detach(), model(x).detach())
    if trains:
        assert_matches(*(torch.autograd.grad(run(x), x)[0] for run in (compiled, model)), normwise=True)
    with pytest.raises(RuntimeError, match="positive-definite"):
        compiled((-x).detach().requires_grad_(trains))


def test_written_columns_beside_others():
    compiled = torch.compile(lambda x, y: x.add_(y).sum(), backend="aten_aot")
    whole = torch.arange(48.0).view(2, 3, 8)
    expected = torch.cat([whole[..., :4] + whole[..., 4:], whole[..., 4:]], -1)
    assert compiled(whole[..., :4], whole[..., 4:]) == expected[..., :4].sum()
    assert torch.equal(whole, expected)


def test_jagged_tensors_keep_their_ragged_size():
    def function(rows, weight):
        return F.linear(rows.sin(), weight) * rows, rows.unflatten(-1, (2, 2)).transpose(1, 2) + 1

    def outcome(run, offsets):
        torch.manual_seed(0)
        values, weight = (
            torch.randn(offsets[-1], 4, requires_grad=True),
            torch.randn(4, 4, requires_grad=True),
        )
        rows = torch.nested.nested_tensor_from_jagged(values, torch.tensor([0, *offsets])[1:])
        product, heads = run(rows, weight)
        assert product.shape == rows.shape
        loss = (product + rows).values().square().sum() + heads.values().sum()
        return (
            product.values().detach(),
            heads.values().detach(),
            *torch.autograd.grad(loss, (values, weight)),
        )

    compiled = compile(function, fullgraph=True)
    for offsets in [0, 2, 9], [0, 5, 5, 6]:
        for got, want in zip(outcome(compiled, offsets), outcome(function, offsets), strict=True):
            assert_matches(got, want, normwise=True)


def test_zero_tensors(target):
    """The gradient of sgn is one. It has no memory."""

    def function(x):
        return x.sin() @ x, x.sgn() * x, x.t()

    def gradient(run):
        first, second, third = run(x)
        return torch.autograd.grad(first.sgn().sum() + (second * second).sum() + third.sgn().sum(), x)[0]

    x = torch.randn(3, 3, requires_grad=True)
    assert_matches(gradient(compile(function, target)), gradient(function))
    zeros = torch._efficientzerotensor(3)
    assert compile(lambda x: x.cos(), target)(zeros).tolist() == [1, 1, 1]


@pytest.mark.parametrize("dynamic", [False, True])
def test_windows_follow_their_input(dynamic):
    def function(x):
        return x.as_strided((4,), (1,)) + 1, x[2:].as_strided((2, 2), (3, 1)) * 2

    data, compiled = torch.arange(40.0), compile(function, dynamic=dynamic)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for x in data[5:25:2], data[7:27:2]:
            for got, want in zip(compiled(x), function(x), strict=True):
                assert_matches(got, want)


@pytest.mark.parametrize("stride", [1, 2])
def test_a_window_with_an_offset_counts_from_the_storage(stride):
    def function(x):
        return x.as_strided((3,), (2,), 6).sin()

    data, compiled = torch.arange(40.0, requires_grad=True), compile(function)
    for start in 0, 4, 2:
        got, want = (run(data[start : start + 20 : stride]) for run in (compiled, function))
        assert_matches(got.detach(), want.detach())
        assert_matches(*(torch.autograd.grad(result.sum(), data)[0] for result in (got, want)))


def _flattening_hooks():
    return lambda x: (x.view(-1) * 2, x.shape), lambda packed: packed[0].view(packed[1]) / 2


def _traced_hooks():
    return torch.fx.symbolic_trace(lambda x: x.double() * 2), torch.fx.symbolic_trace(
        lambda x: (x / 2).float()
    )


@pytest.mark.parametrize("hooks", [_flattening_hooks, _traced_hooks])
def test_saved_tensor_hooks(hooks):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 2, 1))
    with torch.autograd.graph.saved_tensors_hooks(*hooks()):
        check_steps(model, (torch.randn(2, 3, 6, 6),))
