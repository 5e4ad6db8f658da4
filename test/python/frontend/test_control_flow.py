"""Branches, loops and other higher-order operators."""

import pytest
import torch
from torch import nn
from torch._higher_order_ops import associative_scan, scan
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops.out_dtype import out_dtype
from torch._higher_order_ops.switch import switch
from torch.export import Dim
from torch.nn.attention.flex_attention import flex_attention

import aten_aot
from support import Function, runnable
from support import check as check_on_cpu
from support.round_trips import check_values


@pytest.fixture(autouse=True)
def fresh_dynamo():
    """Eager runs these operators through Dynamo, which limits how often it compiles one function."""
    torch._dynamo.reset()


def both_signs(*shape):
    x = torch.rand(shape)
    return (x,), [(-x,), (x * 2,)]


def test_branch_on_data(check):
    def function(x):
        y, z = torch.cond(x.sum() > 0, lambda x: (x.sin(), x.T * 2), lambda x: (x.cos(), x.T + 1), (x * 3,))
        return y + 1, z

    first, more = both_signs(5, 7)
    check(function, first, more_args=more)


def test_branch_on_a_size(check):
    def function(x):
        return torch.cond(x.shape[0] > 4, lambda x: x.view(-1) * x.shape[0], lambda x: x.view(-1) - 1, (x,))

    first, *more = [(torch.randn(n, 3),) for n in (6, 2, 5, 0)]
    check(function, first, dynamic_shapes=({0: Dim("n")},), more_args=more)


def test_branches_of_different_sizes(check):
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x[:2] * 2, lambda x: x.repeat(2, 1), (x,)).relu()

    first, more = both_signs(5, 7)
    check(function, first, more_args=more)


def test_only_the_chosen_branch_fails_or_draws(check):
    def function(x, index):
        y = torch.cond(index < 5, lambda: x[index[None]] + torch.rand(7), lambda: x[:1] * 2)
        return y + torch.rand(7)

    x = torch.randn(5, 7)
    check(function, (x, torch.tensor(3)), more_args=[(x, torch.tensor(9))], may_fall_back=["rand"])


class Halting(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(16, 24), nn.Linear(24, 16)

    def forward(self, x, limit):
        def step(i, x):
            y = torch.cond(i % 2 == 0, lambda x: self.down(self.up(x).tanh()), lambda x: x * 0.5, (x,))
            return i + 1, y

        return torch.while_loop(lambda i, x: i < limit, step, (torch.zeros((), dtype=torch.int64), x))


def test_loop_with_weights_a_branch_and_any_batch(check):
    first, *more = [(torch.randn(n, 16), torch.tensor(steps)) for n, steps in [(3, 5), (7, 0), (1, 1)]]
    check(Halting(), first, dynamic_shapes=({0: Dim("n")}, None), more_args=more)


def test_loop_carries_numbers_and_swaps_tensors(check):
    def function(a, b):
        def step(i, a, b):
            return i + 1, b.clone(), a + b * i

        steps, *results = torch.while_loop(lambda i, a, b: i < a.shape[0], step, (0, a, b))
        return results, a + steps

    first, *more = [(torch.randn(n), torch.randn(n)) for n in (5, 2)]
    check(function, first, dynamic_shapes=({0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}), more_args=more)


def test_loop_updates_what_it_carries_but_not_the_original(check):
    def function(x):
        table = x * 2

        def step(i, table):
            return i + 1, table.index_put((i[None],), table.index_select(0, i[None] - 1) + 1)

        _, filled = torch.while_loop(lambda i, _: i < 6, step, (torch.ones((), dtype=torch.int64), table))
        return filled, table + 1

    check(function, (torch.randn(6, 9),), exact=True)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.seen = nn.Buffer(torch.zeros(4))

    def forward(self, x):
        def count(x):
            self.seen.add_(x)
            return x * 2

        y = torch.cond(x.sum() > 0, count, torch.neg, (x,))
        _, z = torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, count(x)), (torch.tensor(0), y))
        return z + self.seen


def test_bodies_write_state(check):
    first, more = both_signs(4)
    check(Counter(), first, more_args=more)


def test_scan_and_map_over_any_length(check):
    def function(xs, weight):
        last, states = scan(lambda h, x: ((h * weight + x).tanh(), h + 1), torch.zeros(6), xs)
        return last, states, map_rows(lambda x, w: x.softmax(0) * w, xs, weight)

    first, *more = [(torch.randn(n, 6), torch.randn(6)) for n in (4, 9, 2)]
    check(function, first, dynamic_shapes=({0: Dim.DYNAMIC}, None), more_args=more)


def test_switch():
    def function(index, x):
        return switch(index, [lambda x: x + 1, lambda x: x * 2, lambda x: x.exp()], (x,))

    first, *more = [(torch.tensor(index), torch.randn(5)) for index in (1, 0, 2, 7, -1)]
    check_on_cpu(function, first, more_args=more)


def test_operators_that_run_by_their_definition():
    def function(q, a):
        attended = flex_attention(q, q * 2, q + 1, lambda score, b, h, i, j: score * 2 + (i - j))
        sums = associative_scan(torch.add, a.float(), 0)
        return attended, sums, out_dtype(torch.ops.aten.mm.default, torch.int32, a, a)

    check_on_cpu(function, (torch.randn(1, 2, 8, 16), torch.randint(-99, 99, (5, 5), dtype=torch.int8)))


def test_a_failure_in_a_loop_leaves_the_model_usable():
    def function(x, steps):
        start = torch.zeros((), dtype=torch.int64), torch.zeros(1)
        return torch.while_loop(lambda i, s: i < steps, lambda i, s: (i + 1, s + x[i[None]]), start)[1]

    x = torch.arange(4.0)
    compiled = runnable(Function(function), (x, torch.tensor(2)), target="cpu", fallback=False)
    with pytest.raises(IndexError, match="out of"):
        compiled(x, torch.tensor(5))
    assert compiled(x, torch.tensor(4)) == 6


def test_a_fallback_in_a_body_is_reported():
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x.sort().values, torch.neg, (x,))

    report = aten_aot.compile(Function(function), (torch.randn(5),)).report()
    assert [fallback.operator for fallback in report.fallbacks] == ["aten.sort.default"]
    assert ".py:" in report.fallbacks[0].location


def test_print_is_left_out_with_a_warning(capsys):
    def function(x):
        torch._higher_order_ops.print("x is {x}", x=x)
        return x + 1

    with pytest.warns(UserWarning, match="does not print"):
        compiled = aten_aot.compile(Function(function), (torch.ones(2),))
    assert compiled(torch.ones(2)).tolist() == [2, 2]
    assert not capsys.readouterr().out


def test_a_write_to_a_carried_tensor_is_refused():
    def function(x):
        return torch.while_loop(lambda x: x.sum() < 9, lambda x: (x.add_(1).clone(),), (x,))

    with torch.no_grad(), pytest.raises(aten_aot.CompileError, match="writes a tensor that it carries"):
        aten_aot.compile(Function(function), (torch.ones(2),))


def test_bodies_copy_an_operand_with_gaps_where_eager_does(check):
    def function(x):
        part = x[:, 1:3]
        y = torch.cond(x.sum() > 0, lambda: part.contiguous().add_(1) * 2, lambda: part.mul_(3) + 1)
        start = torch.tensor(0), y.flatten()
        return torch.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y + part.reshape(-1).neg_()), start)

    first, more = both_signs(3, 4)
    check(function, first, more_args=more)


def test_a_window_in_a_body_needs_the_strides_of_the_example():
    def function(x):
        return torch.cond(x.sum() > 0, lambda: x.as_strided((3,), (1,)) * 2, lambda: x[0] * 2)

    compiled = aten_aot.compile(Function(function), (torch.rand(3, 3),))
    with pytest.raises(ValueError, match="expected strides"):
        compiled(torch.rand(3, 3).t())


def test_only_a_body_has_a_position_from_data():
    def function(x):
        def step(i, total):
            return i + 1, total * 2 + x[i.item()]

        return torch.while_loop(lambda i, _: i < 3, step, (torch.tensor(0), torch.zeros(4)))

    check_on_cpu(function, (torch.randn(3, 4),), may_fall_back=True)


def test_a_branch_that_is_not_taken_cannot_fail_at_load():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.zero = nn.Buffer(torch.zeros(2, dtype=torch.int64))
            self.negative = nn.Buffer(-torch.eye(2))

        def failing(self, x):
            return x + 4 // self.zero + torch.linalg.cholesky(self.negative).sum()

        def forward(self, x, fails):
            return torch.cond(fails, self.failing, torch.neg, (x,))

    compiled = runnable(Model(), (torch.ones(2), torch.tensor(False)), target="cpu")
    assert compiled(torch.ones(2), torch.tensor(False)).tolist() == [-1, -1]
    with pytest.raises((RuntimeError, ZeroDivisionError)):
        compiled(torch.ones(2), torch.tensor(True))


def test_tensor_literals_in_bodies(target):
    def step(i, y):
        y = y[[1, 0]] * torch.tensor([[2.0] * 20, [3.0] * 20])
        y[0, 0] = 5.0
        return i + 1, y

    def repeat(x):
        return torch.while_loop(lambda i, y: i < torch.tensor(2), step, (torch.tensor(0), x))[1]

    model = Function(lambda x: torch.cond(x.sum() > 0, repeat, lambda x: x * torch.tensor(2.0), (x,)))
    check_values(model, (torch.ones(2, 20),), (-torch.ones(2, 20),), target=target)
