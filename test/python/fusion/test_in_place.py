"""A write to part of an input or a buffer costs that part."""

import copy

import pytest
import torch
from torch import nn
from torch.export import Dim

from support import Function, assert_matches, runnable
from support.memory import largest_allocation

SHAPE = (4, 6, 64, 32)


def row(cache, new, at):
    cache[1, :, 7] = new


def strided(cache, new, at):
    cache[2, :, 3:40:9, :] = new[:, None]


def accumulated(cache, new, at):
    cache[:2, :, 5] += new
    return cache[0, 0, 5] * 2


def indexed_in_a_layer(cache, new, at):
    cache[3].index_copy_(1, at, new[:, None])
    cache[:, 2, at] = new[0]
    return cache[3, :, 9].sum()


def paged(cache, new, at):
    cache.view(-1, 32).index_put_((at * 3,), new[:1], accumulate=True)


def transposed(cache, new, at):
    cache.permute(3, 2, 1, 0)[:, 11, :, 0] = new.T
    cache[0, 0, :32].diagonal().copy_(new[1])


def moved(cache, new, at):
    old = cache[0, :, 1].clone()
    cache[0, :, 1:4] = cache[0, :, 2:5].clone()
    cache[1, :, 0] = cache[2, :, 0]
    return old + cache[0, :, 1]


def piece(cache, new, at):
    cache.unbind(0)[1].split(16, dim=1)[2][:, 0].mul_(new)


WRITES = [row, strided, accumulated, indexed_in_a_layer, paged, transposed, moved, piece]


class Caches(nn.Module):
    def __init__(self):
        super().__init__()
        for write in WRITES:
            self.register_buffer(write.__name__, torch.randn(SHAPE))

    def forward(self, new, at):
        results = [write(getattr(self, write.__name__), new, at) for write in WRITES]
        return [result for result in results if result is not None]


@pytest.mark.parametrize("is_functional", [False, True])
def test_state_is_not_copied(target, is_functional):
    model, args = Caches(), (torch.randn(6, 32), torch.tensor([9]))
    program = torch.export.export(copy.deepcopy(model), args)
    compiled = runnable(program.run_decompositions({}) if is_functional else program, target=target)
    for _ in range(2):
        for got, want in zip(compiled(*args), model(*args), strict=True):
            assert_matches(got, want)
    for name, buffer in model.named_buffers():
        assert torch.equal(compiled.state()[name], buffer), name
    assert 0 < largest_allocation(lambda: compiled(*args)) < model.row.nbytes / 8


def test_input_with_dynamic_sizes_is_not_copied(check):
    def append(cache, new, past):
        cache[1, :, past.shape[0] : past.shape[0] + new.shape[1]] = new
        return cache[1, :, : past.shape[0]].sum(1)

    def inputs(batch, past, length):
        return torch.randn(2, batch, 512, 8), torch.randn(batch, length, 8), torch.empty(past)

    batch, auto = Dim("batch"), Dim.AUTO
    shapes = {1: batch}, {0: batch, 1: auto}, {0: auto}
    compiled = check(append, inputs(3, 5, 4), dynamic_shapes=shapes, more_args=[inputs(2, 100, 2)])
    args = inputs(4, 7, 3)
    assert 0 < largest_allocation(lambda: compiled(*args)) < args[0].nbytes / 8


def test_old_content_that_is_read_late_or_repeated(check):
    def function(x, y, z):
        before = x.clone()
        x[1] = x[0] * 2
        kept = y.index_put((torch.tensor([2]),), y[0])
        y[3] = y.flip(0)[1]
        z[0, :1].expand(3, 5)[1].zero_()
        z.unfold(0, 2, 1)[1, 1, 0] = 7
        return before @ x.T, before - x, kept, y.T

    check(function, (torch.randn(6, 9), torch.randn(5, 4).T, torch.randn(4, 2, 5)))


@pytest.mark.parametrize("is_joined", [False, True])
def test_an_update_from_a_failed_gather_is_not_stored(is_joined):
    def function(cache, place, table, index):
        rows = table[index]
        cache[place] = torch.cat([rows[:, :3], -table[index - 1, 3:]], 1) if is_joined else rows

    cache, place, table = torch.zeros(4, 40), torch.tensor([2]), torch.ones(3, 40)
    compiled = runnable(Function(function), (cache.clone(), place, table, torch.tensor([1])), target="cpu")
    with pytest.raises(IndexError):
        compiled(cache, place, table, torch.tensor([5]))
    assert not cache.any()
