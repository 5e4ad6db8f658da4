"""Collectives inside saved artifacts. Each case runs on both ranks."""

import time

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch import nn

from support import Function, assert_matches, check, runnable

from .ranks import WORLD, communication, functional, own_randn, wait


class MLPShard(nn.Module):
    """One rank's share of the hidden units."""

    def __init__(self, up, down):
        super().__init__()
        parts = (up.weight, 0), (up.bias, 0), (down.weight, 1)
        self.up, self.up_bias, self.down = (
            nn.Parameter(tensor.chunk(dist.get_world_size(), dim)[dist.get_rank()].clone())
            for tensor, dim in parts
        )
        self.down_bias = down.bias

    def forward(self, x):
        hidden = nn.functional.gelu(nn.functional.linear(x, self.up, self.up_bias))
        partial = nn.functional.linear(hidden, self.down)
        dist.all_reduce(partial)
        return partial + self.down_bias


@torch.no_grad()
def tensor_parallel_mlp():
    whole = nn.Sequential(nn.Linear(32, 128), nn.GELU(), nn.Linear(128, 32))
    shard, batch = MLPShard(whole[0], whole[2]), {0: torch.export.Dim("batch")}
    for target in ("cpu", "cuda:sm_90"):
        compiled = runnable(shard, (torch.randn(4, 32),), dynamic_shapes=(batch,), target=target)
        for size in (4, 1, 19):
            x = torch.randn(size, 32)
            assert_matches(compiled(x), whole(x))


def every_collective():
    def model(x, written, stacked):
        group = dist.group.WORLD
        summed, pieces = x * 2, [torch.empty_like(x), torch.empty_like(x)]
        dist.all_reduce(summed, dist.ReduceOp.MAX)
        dist.all_gather(pieces, summed + x)
        wait(functional.all_reduce_(written[1:3], "sum", WORLD))
        wait(functional.all_gather_into_tensor_out(x[:2] + 1, 2, WORLD, out=stacked))
        results = [
            collectives.all_reduce(x.t(), "sum", group),
            collectives.all_gather_single(x.t(), 0, group),
            collectives.reduce_scatter_single(x * 3, "sum", 0, group),
            collectives.all_to_all_single(x, None, None, group),
            collectives.broadcast(x, 1, group),
            wait(functional.broadcast_(x - 1, 0, WORLD)),
            *collectives.all_reduce_coalesced([x, x[0] + 1], "sum", group),
            *map(wait, functional.all_reduce_coalesced_([x + 2, x[1] + 3], "min", WORLD)),
        ]
        return summed, torch.cat(pieces), [result + 1 for result in results]

    args = own_randn(4, 6), own_randn(4, 6, seed=1), torch.zeros(4, 6)
    check(model, args, may_fall_back=["cat", "chunk"], exact=True)  # gloo itself calls these


def collectives_keep_their_order():
    def model(x, weight):
        wait(functional.broadcast(x, 0, WORLD))  # unused
        first = wait(functional.all_reduce(x.sin(), "sum", WORLD))
        constant = wait(functional.all_gather_into_tensor(torch.ones(2), 2, WORLD))
        twins = [wait(functional.all_reduce(weight, "sum", WORLD)) for _ in range(2)]
        wait(functional.all_to_all_single(x.cos(), [2, 2], [2, 2], WORLD))  # unused
        return first * constant, twins[0] + twins[1]

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", own_randn(4, seed=1))

        def forward(self, x):
            return model(x, self.weight)

    def observe(function):
        with torch.autograd.profiler.profile() as profile:
            results = function(x)
        return results, communication(profile)

    x, eager = own_randn(4), Model()
    want, expected = observe(eager)
    assert len(expected) == 6
    for compiled in (runnable(eager, (x,), target="cpu"), torch.compile(eager, backend="aten_aot")):
        for _ in range(2):
            got, order = observe(compiled)
            assert order == expected
            torch.testing.assert_close(got, want)


def nothing_is_touched_in_flight():
    """One rank is late, so the other would read results, and overwrite operands, long before their use."""

    def model(x, index):
        sent = x * 2
        gathered = functional.all_gather_into_tensor(sent, 2, WORLD).t()
        written = x + 1
        functional.all_reduce_(written[::2], "sum", WORLD)
        other = x.exp().softmax(0).softmax(1)
        gathered, written = wait(gathered).contiguous(), wait(written)
        return gathered, written, sent.index_fill_(0, index, 0), other

    args = own_randn(64, 48), torch.tensor([0, 5])
    compiled = runnable(Function(model), args, target="cpu")
    everyones = [torch.empty(64, 48) for _ in range(2)]
    dist.all_gather(everyones, args[0])
    written = args[0] + 1
    written[::2] = sum(x[::2] + 1 for x in everyones)
    for late in range(2):
        dist.barrier()
        time.sleep(0.2 * (dist.get_rank() == late))
        got = compiled(*args)
        assert_matches(got[0], (torch.cat(everyones) * 2).t().contiguous(), exact=True)
        assert_matches(got[1], written, exact=True)

    finish = runnable(Function(lambda x: wait(x.view(-1)) + 1), args[:1], target="cpu")
    time.sleep(0.2 * dist.get_rank())
    got = finish(functional.all_reduce(args[0], "sum", WORLD))
    assert_matches(got, sum(everyones).view(-1) + 1, exact=True)


def sizes_that_depend_on_the_other_rank():
    """The exchange of a mixture of experts: first the counts, then that many rows."""

    def model(rows, counts):
        incoming = wait(functional.all_to_all_single(counts, [1, 1], [1, 1], WORLD))
        return wait(functional.all_to_all_single(rows * 2, incoming.tolist(), counts.tolist(), WORLD)) + 1

    rank, rows = dist.get_rank(), own_randn(6, 3)
    first, second = torch.tensor([[1, 5], [4, 2]])[rank], torch.tensor([[0, 6], [0, 6]])[rank]
    check(model, (rows, first), more_args=[(rows, second)], exact=True)


CASES = [
    tensor_parallel_mlp,
    every_collective,
    nothing_is_touched_in_flight,
    sizes_that_depend_on_the_other_rank,
    collectives_keep_their_order,
]
