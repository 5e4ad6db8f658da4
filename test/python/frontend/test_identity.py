"""Only storage makes two tensors one, and whatever views a weight follows it."""

import pytest
import torch
from torch import nn
from torch.export import export

import aten_aot
from support import runnable
from support.round_trips import reloaded

X = torch.arange(3.0)


class Total(nn.Module):
    def __init__(self, gain=1.0):
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.full((3,), gain)), nn.Parameter(torch.ones(3))
        self.total = nn.Buffer(torch.zeros(3))

    def forward(self, x):
        return self.total.add_(x * self.gain.detach()) + self.bias


def both(first, second, step=lambda program: program):
    return {"first": step(export(first, (X,))), "second": step(export(second, (X,)))}


def test_two_models_share_neither_state_nor_a_swap():
    compiled = aten_aot.compile(both(Total(1.0), Total(2.0)))
    compiled.load_weights({"bias": X * 100}, strict=False)
    assert compiled.run("first", X).tolist() == [0, 101, 202]
    assert compiled.run("second", X).tolist() == [1, 3, 5]
    assert compiled.state().keys() == {"total", "second.total"}


def test_the_user_says_whether_equal_programs_are_one_model():
    programs = both(model := Total(), model, reloaded)
    with pytest.raises(aten_aot.CompileError, match=r"'total' that is written.*same_model=True"):
        aten_aot.compile(programs)
    for same_model, expected in ((True, [1, 3, 5]), (False, [1, 2, 3])):
        compiled = aten_aot.compile(programs, same_model=same_model)
        compiled.run("first", X)
        assert compiled.run("second", X).tolist() == expected
    with pytest.raises(aten_aot.CompileError, match="'gain' differs between 'first' and 'second'"):
        aten_aot.compile(both(Total(1.0), Total(2.0)), same_model=True)
    with pytest.raises(TypeError, match="same_model must be"):
        aten_aot.compile(programs, same_model="yes")


class Views(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 3))
        self.transposed, self.listed = self.weight.detach().t(), [self.weight]
        self.column = nn.Buffer(self.weight.detach()[:, 1], persistent=False)

    def forward(self, x):
        return x @ self.transposed + x @ self.listed[0] + self.column


class Fused(nn.Module):
    def __init__(self):
        super().__init__()
        self.both = torch.randn(3, 3)
        self.both[2] = 1
        self.first, self.second = nn.Parameter(self.both[0]), nn.Parameter(self.both[1])

    def forward(self, x):
        return self.both @ x


@pytest.mark.parametrize("kind", [Views, Fused])
def test_views_follow_a_swap(kind, target):
    compiled, other = runnable(kind(), (X,), target=target), kind()
    compiled.load_weights(other.state_dict())
    torch.testing.assert_close(compiled(X), other(X))


def test_a_copy_of_a_weight_does_not_follow_it():
    model = Views()
    model.transposed = model.weight.detach().clone()
    compiled = aten_aot.compile(model, (X,))
    model.load_state_dict(Views().state_dict())
    compiled.load_weights(model.state_dict())
    torch.testing.assert_close(compiled(X), model(X))


def test_views_in_a_saved_program_follow_a_swap_or_refuse_it():
    model, other = Views(), Views()
    program = reloaded(export(model, (X,)))
    compiled = aten_aot.compile(program)
    torch.testing.assert_close(compiled(X), model(X))
    with pytest.raises(ValueError, match=r"missing .*'copy of weight'"):
        compiled.load_weights(other.state_dict())
    compiled = aten_aot.compile(program, same_model=True)
    compiled.load_weights(other.state_dict())
    torch.testing.assert_close(compiled(X), other(X))


def test_constants_that_equal_a_weight_by_chance_stay_apart():
    model = Total()
    model.scale = torch.ones(3)
    model.forward = lambda x: x * model.gain * model.scale + torch.tensor([1.0, 1.0, 1.0])
    for same_model in (None, True):
        compiled = aten_aot.compile(reloaded(export(model, (X,))), same_model=same_model)
        compiled.load_weights(Total(2.0).state_dict())
        assert compiled(X).tolist() == [1, 3, 5]


def test_gradients_reach_parameters_through_lists_closures_and_views():
    model = Views()
    row, optimizer = model.weight[0], torch.optim.SGD(model.parameters(), lr=0.1)

    def loss_fn(model, x):
        return model(x).square().sum() + (model.weight @ x).sum() + row.square().sum()

    trainer = aten_aot.compile(aten_aot.export_training(model, optimizer, (X / 4,), loss_fn=loss_fn))
    for _ in range(2):
        optimizer.zero_grad()
        (loss := loss_fn(model, X / 4)).backward()
        optimizer.step()
        torch.testing.assert_close(trainer(X / 4), loss.detach())
    torch.testing.assert_close(trainer.state()["weight"], model.weight.detach())


class Windows(nn.Module):
    def __init__(self, data):
        super().__init__()
        self.run, self.comb = nn.Buffer(data[100:103]), nn.Buffer(data[102:400:100])

    def forward(self, x):
        self.run.add_(x)
        return self.comb * 1


def test_overlapping_buffers_bring_nothing_else_along(tmp_path):
    data = torch.rand(1000) + 1
    compiled = aten_aot.compile(Windows(data), (X,))
    (stored,) = compiled.state().values()
    assert sorted(stored[stored != 0]) == sorted(data[[100, 101, 102, 202, 302]])
    assert len(stored) == 203
    other = Windows(torch.rand(1000))
    compiled.load_weights(other.state_dict())
    torch.testing.assert_close(compiled(X), other(X))


def test_view_of_a_written_buffer_is_never_a_silent_copy():
    model = Total()
    model.total = nn.Buffer(torch.zeros(3, 4).t())
    model.forward = lambda x: model.total.add_(x)[0]
    with pytest.raises(aten_aot.CompileError, match="shares memory with 'total'"):
        aten_aot.compile(model, (X,))
