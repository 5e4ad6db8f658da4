"""Views, cat and pad are index maps inside their users' kernels."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

VIEW_CHAINS = {
    "reshape_of_transpose": lambda x: x.transpose(0, 2).reshape(-1, 7).neg(),
    "transpose_of_reshape": lambda x: x.abs().reshape(35, -1).t().contiguous(),
    "sizes_that_share_no_factor": lambda x: x.permute(2, 0, 1).reshape(9, -1).t().flatten() + 1,
    "stepped_slices": lambda x: x[1::2, :, ::3] * x[::2, :, 1::3],
    "flipped_and_expanded": lambda x: x.flip(0, 2) - x[:1, :, 4:5].expand_as(x),
    "halves_swapped": lambda x: torch.cat([-x[..., 15:], x[..., :15]], -1) * x,
    "pad_of_cat": lambda x: F.pad(torch.cat([x, x[:, :2] + 1], 1), (3, -1, 0, 2), value=2.5) * 2,
    "flattened_pad": lambda x: F.pad(x, (1, 1), mode="reflect").flatten()[5::7] + 1,
}


def test_each_chain_of_views_is_one_kernel(check):
    inputs = tuple(torch.randn(6, 7, 30) for _ in VIEW_CHAINS)

    def run(*xs):
        return {name: chain(x) for (name, chain), x in zip(VIEW_CHAINS.items(), xs, strict=True)}

    check(run, inputs, exact=True, kernels=len(VIEW_CHAINS))


def _random_step(x, draw):
    dim = draw.randrange(x.dim())
    size = x.shape[dim]
    factor = draw.choice([n for n in range(1, x.numel() + 1) if x.numel() % n == 0])
    steps = [
        lambda: x.permute(draw.sample(range(x.dim()), x.dim())),
        lambda: x.reshape(factor, -1),
        lambda: x.unflatten(dim, (draw.choice([n for n in (1, 2, 3, 4) if size % n == 0]), -1)),
        lambda: x.movedim(dim, 0)[draw.randrange((size + 1) // 2) :: draw.randint(1, 2)],
        lambda: x.flip(dim),
        lambda: torch.cat([x, x.narrow(dim, 0, (size + 1) // 2) * 2], dim),
        lambda: F.pad(x, (draw.randrange(3), draw.randrange(3)), value=3),
        lambda: x - x.amax(dim, keepdim=True),
        lambda: x + x.sum(dim, keepdim=True),
        lambda: x.sum(dim, keepdim=True).expand_as(x) - x.flip(dim),
    ]
    return draw.choice(steps)()


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs(check, seed):
    """Small integers keep sums exact in any order. Some intermediates are results too."""

    def run(*xs):
        draw = random.Random(seed)
        results = []
        for x in xs:
            for step in range(6):
                x = _random_step(x, draw)
                if step == 5 or draw.random() < 0.2:
                    results.append((x + 1).contiguous())
        return results

    shapes = [(4, 6, 10), (3, 32), (17, 2, 5), (2, 3, 4, 16), (48, 20), (90,)]
    check(run, tuple(torch.randint(-4, 5, shape, dtype=torch.float64) for shape in shapes), exact=True)


def test_transposes_of_each_element_size(check):
    dtypes = (torch.bool, torch.uint8, torch.bfloat16, torch.float32, torch.int64)
    shapes = ((67, 35), (130, 64), (3, 17, 70), (2, 129, 65), (9, 33))
    inputs = tuple(torch.randint(0, 99, shape).to(dtype) for dtype, shape in zip(dtypes, shapes, strict=True))
    check(lambda *xs: [x.mT.contiguous() for x in xs], inputs, exact=True, kernels=len(inputs))


def test_inputs_with_gaps_and_overlaps(check):
    gaps, permuted = torch.randn(9, 80)[1:, 3::2], torch.randn(39, 8).t()
    check(lambda a, b: (a + b, (a * b).amax(0), b.flatten() * 2), (gaps, permuted), exact=True)


def test_dynamic_sizes(check):
    def run(x, y):
        rows = torch.cat([x, y * 2], 0)
        heads = x.unflatten(2, (3, 4)).transpose(1, 2).reshape(x.shape[0], -1) + 1
        return (
            rows,
            heads,
            F.pad(x, (0, 0, 2, 1)) - 1,
            x[:, 1::2].neg(),
            x.transpose(0, 1).flatten(0, 1).abs(),
        )

    def inputs(first, second, length):
        return torch.randn(first, length, 12), torch.randn(second, length, 12)

    shapes = [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * 2
    check(
        run,
        inputs(3, 4, 9),
        dynamic_shapes=shapes,
        more_args=[inputs(2, 7, 4), inputs(19, 2, 67)],
        exact=True,
    )


def test_long_chains_of_views(check):
    """Composed into one index, the reshapes would overflow."""

    def run(x, y):
        for _ in range(24):
            x, y = x[1:-1] + 1, y.t().reshape(6, 35)
        return x, y + 1

    y = torch.randn(6, 35)
    shapes = [{0: Dim.DYNAMIC}, None]
    check(run, (torch.randn(99), y), dynamic_shapes=shapes, more_args=[(torch.randn(61), y)], exact=True)


def test_shuffles_of_a_long_tensor(check):
    def run(x):
        for groups in (2, 3, 5, 2, 3):
            x = x.view(groups, -1).t().flatten()
        return x + 1

    check(run, (torch.randn(3_000_030),), exact=True)


def test_empty_tensors(check):
    def run(empty, x):
        joined = torch.cat([empty, x, empty])
        return empty + 1, joined * 2, empty.sum(0), empty.t().reshape(0, 1).exp(), F.pad(empty, (0, 0, 1, 1))

    check(run, (torch.randn(0, 5), torch.randn(3, 5)), exact=True)
