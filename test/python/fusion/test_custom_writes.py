"""A custom operator writes an input or a buffer where it lies, unless the old content is still needed."""

import copy

import pytest
import torch
from torch import Tensor, nn
from torch._higher_order_ops import while_loop
from torch.export import Dim

import aten_aot
from support import Function, assert_matches, runnable
from support.memory import largest_allocation
from support.round_trips import decomposed

SHAPE = (4, 2, 256, 32)


@torch.library.custom_op("writes::add_row", mutates_args=["cache"])
def add_row(cache: Tensor, new: Tensor, row: int = 0) -> None:
    cache[..., row, :] += new


@torch.library.custom_op("writes::append", mutates_args=["keys", "values"])
def append(keys: Tensor, values: Tensor, new: Tensor, at: Tensor) -> Tensor:
    keys[..., at, :] = new
    values[..., at, :] -= new
    return values[..., 3, :] * 2


@torch.library.custom_op("writes::add_to_all", mutates_args=["caches"])
def add_to_all(caches: list[Tensor], new: Tensor) -> None:
    for cache in caches:
        cache[..., 1, :] += new


@torch.library.custom_op("writes::move", mutates_args=["destination"])
def move(source: Tensor, destination: Tensor) -> None:
    destination[..., 0, :] = source[..., 1, :]


@torch.library.custom_op("writes::peek", mutates_args=[])
def peek(cache: Tensor) -> Tensor:
    return cache[..., 0, :].clone()


@torch.library.custom_op("writes::grow", mutates_args=["out"])
def grow(out: Tensor) -> None:
    out.resize_(100)


append.register_fake(lambda keys, values, new, at: values[..., 3, :] * 2)
peek.register_fake(lambda cache: cache[..., 0, :].clone())


def whole(cache, new, at):
    add_row(cache, new)
    return cache[1, 1, 0] * 2


def views(cache, new, at):
    add_row(cache[2], new)
    add_row(cache[:, 1, ::2], new, 5)
    add_to_all([cache[0], cache[1:].transpose(0, 1)], new)
    return cache[2, 1, :11].sum(0)


def layers(cache, new, at):
    for layer in cache.unbind(0)[:2]:
        new = append(layer[0], layer[1], new, at) + peek(layer[0])
    return new


def read_before(cache, new, at):
    old, total = cache[0, 0, 0] * 2, cache.sum()
    add_row(cache, old)
    return old + cache[0, 0, 0] + total.sign()


def among_scatters(cache, new, at):
    cache[0, 0, 0] = new
    add_row(cache[0], new)
    cache[1].index_copy_(1, at, cache[0, :, :1] * 3)
    add_row(cache, new, 3)
    return cache[1, 0, 3] * 1


def reads_another_part(cache, new, at):
    move(cache[0], cache[1])
    return cache[1, 0, 0] + new


def as_integers(cache, new, at):
    move(cache[3].view(torch.int16), cache[2].view(torch.int16))
    return cache[2, 0, 0] + new


WRITES = [whole, views, layers, read_before, among_scatters, reads_another_part]


class Caches(nn.Module):
    def __init__(self, writes):
        super().__init__()
        self.writes = writes
        for write in writes:
            self.register_buffer(write.__name__, torch.randint(9, SHAPE) / 2)

    def forward(self, new, at):
        return [write(getattr(self, write.__name__), new, at) for write in self.writes]


def assert_writes_in_place(compiled, model, state):
    args = torch.randint(9, SHAPE[-1:]) / 2, torch.tensor([3])
    for _ in range(2):
        for got, want in zip(compiled(*args), model(*args), strict=True):
            assert_matches(got, want, exact=True)
    for name, buffer in model.named_buffers():
        assert torch.equal(state()[name], buffer), name
    assert 0 < largest_allocation(lambda: compiled(*args)) < model.whole.nbytes / 16


@pytest.mark.parametrize("is_functional", [False, True])
def test_state_is_not_copied(target, is_functional):
    model = Caches(WRITES if is_functional else [*WRITES, as_integers])
    program = torch.export.export(copy.deepcopy(model), (torch.ones(32), torch.tensor([3])))
    compiled = runnable(program.run_decompositions({}) if is_functional else program, target=target)
    assert_writes_in_place(compiled, model, compiled.state)


@pytest.mark.filterwarnings("error:aten-aot")
def test_back_end_does_not_copy():
    torch._dynamo.reset()
    model = Caches(WRITES)
    twin = copy.deepcopy(model)
    assert_writes_in_place(torch.compile(twin, backend="aten_aot", fullgraph=True), model, twin.state_dict)


@pytest.mark.filterwarnings("error:aten-aot")
def test_back_end_does_not_copy_an_input_with_dynamic_sizes():
    def function(cache, new):
        add_row(cache[1], new)
        cache[2, 5] = new
        return cache[1, 0] + cache[2, 5]

    torch._dynamo.reset()
    compiled = torch.compile(function, backend="aten_aot", dynamic=True, fullgraph=True)
    cache, new = torch.zeros(3, 512, 8), torch.randn(8)
    assert torch.equal(compiled(cache, new), new * 2) and torch.equal(cache[1, 0], new)
    assert 0 < largest_allocation(lambda: compiled(cache, new)) < cache.nbytes / 8


def test_input_with_dynamic_sizes_is_not_copied(check):
    def function(cache, new, past):
        add_row(cache, new)
        add_row(cache[1, :, past.shape[0] :], new)
        return cache[1, :, : past.shape[0] + 1].sum(1)

    def inputs(batch, past):
        return torch.randn(2, batch, 512, 8), torch.randn(8), torch.empty(past)

    shapes = {1: Dim("batch")}, None, {0: Dim.AUTO}
    compiled = check(
        function, inputs(3, 4), dynamic_shapes=shapes, more_args=[inputs(2, 9)], may_fall_back=True
    )
    args = inputs(4, 3)
    assert 0 < largest_allocation(lambda: compiled(*args)) < args[0].nbytes / 8


def test_window_at_a_position_from_data_is_checked():
    def function(cache, new, at):
        add_row(cache[at.item()], new)

    cache, new = torch.zeros(3, 2, 4), torch.ones(4)
    compiled = runnable(Function(function), (cache.clone(), new, torch.tensor(1)), target="cpu")
    compiled(cache, new, torch.tensor(-1))
    assert cache.sum((1, 2)).tolist() == [0, 0, 4]
    with pytest.raises((IndexError, RuntimeError), match="range"):
        compiled(torch.zeros(4, 2, 4)[:3], new, torch.tensor(3))


def test_old_content_that_is_still_needed_survives(check):
    def function(x, y, z, new):
        before, ordered, kept = x.clone(), y.sort(0).values, z.clone()
        add_row(x, new)
        add_row(y[1:], new)
        add_row(kept, new)  # the input stays as it is
        first, second = torch.zeros(2, 9), torch.zeros(2, 9)  # one value to the compiler
        add_to_all([first, second], new)
        add_row(second, new)
        return before @ x.T, before - x, ordered + y, kept, z * 1, first, second, x.clone(), y[1]

    args = torch.randn(6, 9), torch.randn(9, 4).T, torch.randn(3, 9), torch.randn(9)
    check(function, args, may_fall_back=True)


def test_arguments_that_overlap_in_part_see_each_other(check):
    def function(x, new):
        y = x * 2
        add_to_all([y[:3], y[:2]], new)
        append(x[:5], x[1:], new, torch.tensor([1, 2]))
        return y

    check(function, (torch.randn(6, 9), torch.randn(9)), may_fall_back=True)


def test_result_of_a_functional_program_is_not_the_state():
    class Snapshot(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(2, 4))
            self.register_buffer("earlier", torch.zeros(2, 4))

        def forward(self, new):
            add_row(self.cache, new)
            self.earlier.copy_(self.cache)
            add_row(self.cache, new)
            return self.cache.clone()

    model, new = Snapshot(), torch.ones(4)
    compiled = aten_aot.compile(decomposed(torch.export.export(Snapshot(), (new,))))
    torch.testing.assert_close([compiled(new), compiled(new)], [model(new), model(new)])
    torch.testing.assert_close(compiled.state(), dict(model.state_dict()))


def test_loop_writes_what_it_carries(check):
    def step(i, rows):
        rows = rows.clone()
        add_row(rows[1:], rows[0] * 2)
        return i + 1, rows

    def function(x):
        return while_loop(lambda i, rows: i < 3, step, (torch.zeros((), dtype=torch.int64), x))[1]

    check(function, (torch.randn(3, 4),), may_fall_back=True)


def test_operator_cannot_change_the_shape_of_an_input():
    compiled, x = aten_aot.compile(Function(grow), (torch.ones(3),)), torch.ones(3)
    with pytest.raises(ValueError, match=r"writes.grow.*changes the shape"):
        compiled(x)
    assert x.shape == (3,)
