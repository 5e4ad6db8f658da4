"""DistributedDataParallel around torch.compile. Each case runs on both ranks."""

import copy
import warnings

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

from benchmarks.dispatch import fallbacks
from support import assert_matches

from .ranks import WORLD, communication, functional, own_randn, wait


class MoCo(nn.Module):
    """Momentum contrast (He et al., 2020): the keys of all ranks join a queue of negative examples."""

    def __init__(self, width=8, length=24):
        super().__init__()
        self.query_encoder = nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.AvgPool2d(2),
            nn.Flatten(),
            nn.Linear(32, width),
        )
        self.key_encoder = copy.deepcopy(self.query_encoder).requires_grad_(False)
        self.register_buffer("queue", nn.functional.normalize(torch.randn(width, length), dim=0))
        self.register_buffer("pointer", torch.zeros(1, dtype=torch.long))

    def forward(self, query_images, key_images):
        queries = nn.functional.normalize(self.query_encoder(query_images), dim=1)
        with torch.no_grad():
            self.follow_query_encoder()
            keys = self.encode_shuffled(key_images)
        positive = (queries * keys).sum(1, keepdim=True)
        logits = torch.cat([positive, queries @ self.queue.clone()], dim=1) / 0.2
        self.enqueue(gather(keys))
        return nn.functional.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long))

    def follow_query_encoder(self):
        for key, query in zip(self.key_encoder.parameters(), self.query_encoder.parameters(), strict=True):
            key.mul_(0.9).add_(query, alpha=0.1)

    def encode_shuffled(self, images):
        """Batch norm must not see the same images together for the keys as for the queries."""
        rank, ranks = dist.get_rank(), dist.get_world_size()
        everyones = gather(images)
        order = gather(torch.randperm(len(everyones)))[: len(everyones)]  # the first rank's
        keys = nn.functional.normalize(self.key_encoder(everyones[order.view(ranks, -1)[rank]]), dim=1)
        places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))
        return gather(keys)[places.view(ranks, -1)[rank]]

    def enqueue(self, keys):
        self.queue.index_copy_(1, self.pointer + torch.arange(len(keys)), keys.t())
        self.pointer.copy_((self.pointer + len(keys)) % self.queue.size(1))


def gather(tensor):
    parts = [torch.empty_like(tensor) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, tensor)
    return torch.cat(parts)


def train(model, wrap, batches, dtype=torch.float32):
    """Take SGD steps with a copy. Return all that each step leaves behind, and the last one's profile."""
    model = copy.deepcopy(model).to(dtype)
    wrapped, optimizer = wrap(model), torch.optim.SGD(model.parameters(), lr=0.1)
    torch.manual_seed(1 + dist.get_rank())
    seen = {}
    for step, batch in enumerate(batches):
        batch = [tensor.to(dtype) for tensor in batch]
        optimizer.zero_grad()
        with torch.autograd.profiler.profile(enabled=step == len(batches) - 1) as profile:
            loss = wrapped(*batch)
            loss.backward()
        optimizer.step()
        gradients = {f"{name}.grad": p.grad for name, p in model.named_parameters() if p.requires_grad}
        for name, tensor in ({"loss": loss} | gradients | model.state_dict()).items():
            seen[f"{name} in step {step}"] = tensor.detach().clone()
    return seen, profile


def assert_trains_as_eager(model, wrap, batches, **options):
    """Judge every loss, gradient, parameter and buffer against eager's run in f64."""

    def eager(module):
        return DistributedDataParallel(module, **options)

    torch.compiler.reset()
    got, profile = train(model, wrap, batches)
    want, eager_profile = train(model, eager, batches)
    wide, _ = train(model, eager, batches, torch.float64)
    assert got.keys() == want.keys()
    for name, exact in wide.items():
        try:
            assert_matches(got[name], exact.to(want[name].dtype), normwise=True)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None
    assert len(communication(profile)) == len(communication(eager_profile))
    return profile


def graph_runs(profile):
    """The calls of compiled graphs in a finished profile, forward and backward."""
    names = ("CompiledFunction", "CompiledFunctionBackward")
    return [[event for event in profile.function_events if event.name == name] for name in names]


def fallbacks_in_graphs(profile):
    """DistributedDataParallel has eager work of its own, and so has the process group."""

    def is_in_graph(event):
        while (event := event.cpu_parent) is not None and not event.name.startswith("_c10d_functional::"):
            if event in runs:
                return True
        return False

    runs = [run for direction in graph_runs(profile) for run in direction]
    profile.function_events[:] = filter(is_in_graph, list(profile.function_events))
    return fallbacks(profile, "cpu")


class Regression(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(16, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 4)
        )

    def forward(self, x, y):
        return nn.functional.mse_loss(self.layers(x), y)


def regression_batches():
    return [(own_randn(8, 16, seed=step), own_randn(8, 4, seed=10 + step)) for step in range(3)]


def data_parallel_around_the_back_end():
    def wrap(module):
        return DistributedDataParallel(torch.compile(module, backend="aten_aot", fullgraph=True))

    profile = assert_trains_as_eager(Regression(32), wrap, regression_batches())
    assert list(map(len, graph_runs(profile))) == [1, 1]
    assert fallbacks_in_graphs(profile) == []


def data_parallel_split_at_buckets():
    """Dynamo cuts the graph where a bucket of gradients is complete, so that its all-reduce can start."""
    options = {"bucket_cap_mb": 1}  # the least that Dynamo allows, and the size of the middle layer

    def wrap(module):
        return torch.compile(DistributedDataParallel(module, **options), backend="aten_aot")

    profile = assert_trains_as_eager(Regression(512), wrap, regression_batches(), **options)
    forward, backward = map(len, graph_runs(profile))
    assert forward == backward > 1
    assert fallbacks_in_graphs(profile) == []


def moco():
    def wrap(module):
        return DistributedDataParallel(torch.compile(module, backend="aten_aot", fullgraph=True))

    # The fourth step writes over the oldest keys.
    batches = [[own_randn(4, 3, 8, 8, seed=2 * step + view) for view in range(2)] for step in range(4)]
    profile = assert_trains_as_eager(MoCo(), wrap, batches)
    assert list(map(len, graph_runs(profile))) == [1, 1]
    assert fallbacks_in_graphs(profile) == ["randperm"]


class Talkative(torch.autograd.Function):
    """Has collectives whose results are unused, and backward ones that need no gradient."""

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        wait(functional.broadcast(x, 0, WORLD))
        return wait(functional.all_reduce(x, "sum", WORLD)) * wait(functional.all_reduce(x, "sum", WORLD))

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        wait(functional.all_gather_into_tensor(x, 2, WORLD))
        exchanged = wait(functional.all_to_all_single(x, [2, 2], [2, 2], WORLD))
        summed = wait(functional.all_reduce(gradient * 2, "sum", WORLD))
        wait(functional.broadcast(gradient, 0, WORLD))
        return exchanged * summed * x


def both_passes_keep_their_collectives():
    def differentiable(x):
        gathered = checkpoint(
            lambda x: collectives.all_gather_single(x.cos(), 0, dist.group.WORLD).sin(),
            x,
            use_reentrant=False,
        )
        return collectives.reduce_scatter_single(gathered, "sum", 0, dist.group.WORLD) * x

    def observe(function):
        x = own_randn(4).requires_grad_()
        with torch.autograd.profiler.profile() as forward:
            result = function(x)
        with torch.autograd.profiler.profile() as backward:
            result.sum().backward()
        return (result, x.grad), (communication(forward), communication(backward))

    for model in (lambda x: Talkative.apply(x.sin()), differentiable):
        compiled = torch.compile(model, backend="aten_aot", fullgraph=True)
        compiled(own_randn(4).requires_grad_()).sum().backward()  # a profile would show the tracing too
        (want, expected), (got, order) = observe(model), observe(compiled)
        assert all(expected) and order == expected, f"{order} instead of {expected}"
        torch.testing.assert_close(got, want)


def tensor_parallel():
    model, x = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 4)), torch.randn(3, 4)
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    sharded = parallelize_module(copy.deepcopy(model), init_device_mesh("cpu", (2,)), plan)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "aten-aot")
        result = torch.compile(sharded, backend="aten_aot", fullgraph=True)(x)
        result.square().sum().backward()
    model(x).square().sum().backward()
    torch.testing.assert_close(result, model(x))
    for ours, eagers in zip(sharded.parameters(), model.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.full_tensor(), eagers.grad)


CASES = [
    data_parallel_around_the_back_end,
    data_parallel_split_at_buckets,
    moco,
    both_passes_keep_their_collectives,
    tensor_parallel,
]
