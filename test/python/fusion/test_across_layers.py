"""Results that slide through a window, products that write into a cat, and upsampling that is delayed."""

import os
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
import support
from aten_aot import _native
from support import assert_matches
from support.threads import threads

SEEDS = range(int(os.environ.get("LAYER_SEEDS", "6")))


class Permuted(nn.Sequential):
    def forward(self, x):
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def draw_layers(pick, channels):
    wide = pick((48, 72, 100))
    window, stride, dilation = pick((3, 5)), pick((1, 1, 2)), pick((1, 1, 2))
    middle = pick(
        (
            nn.Conv2d(wide, wide, window, stride, pick((0, window // 2)), dilation, groups=wide),
            nn.MaxPool2d(3, stride, 1),
            nn.AvgPool2d(2),
            Permuted(nn.LayerNorm(wide)),
            nn.Conv2d(wide, wide, 1, stride),
            nn.GELU(),
        )
    )
    return nn.Sequential(nn.Conv2d(channels, wide, 1), nn.ReLU6(), middle, nn.Conv2d(wide, pick((16, 24)), 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_sliding_changes_no_bit(seed):
    pick = random.Random(seed).choice
    dtype, channels = pick((torch.float32, torch.float32, torch.bfloat16)), pick((8, 20))
    model = draw_layers(pick, channels).requires_grad_(False).to(dtype, memory_format=torch.channels_last)
    x = torch.randn(pick((2, 3)), channels, pick((401, 480)), pick((48, 61)))
    x = x.to(dtype, memory_format=torch.channels_last)
    compiled = aten_aot.compile(model, (x,))
    whole, steps = _native.time_steps(lambda: compiled(x))  # a watched call does not slide
    assert_matches(whole, model(x), normwise=True)
    with threads(2):
        assert len(_native.time_ranges(lambda: compiled(x))) < len(steps)
    for count in (1, 2, 3, 64):
        with threads(count):
            compiled(-x)  # which leaves other values in the windows
            assert_matches(compiled(x), whole, exact=True)


def test_a_bad_index_before_a_large_layer_is_reported():
    model = nn.Sequential(nn.Embedding(50, 256), nn.Linear(256, 32)).requires_grad_(False)
    ids = torch.randint(50, (20000,))
    compiled = aten_aot.compile(model, (ids,))
    with pytest.raises(IndexError):
        compiled(ids.index_fill(0, torch.tensor([9000]), 50))
    assert_matches(compiled(ids), model(ids), normwise=True)


class Branches(nn.Module):
    def __init__(self, widths, passes_input):
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv2d(8, width, 1) for width in widths)
        self.last = nn.Conv2d(sum(widths) + 8 * passes_input, 16, 1)
        self.passes_input = passes_input

    def forward(self, x):
        pieces = [branch(x).relu() for branch in self.branches]
        pieces[1:1] = [x] * self.passes_input
        return self.last(torch.cat(pieces, 1).sigmoid())


@pytest.mark.parametrize("passes_input", [False, True])
@pytest.mark.parametrize("widths", [(32, 48), (27, 16, 45)])
def test_convolutions_write_into_their_concatenation(widths, passes_input):
    model = Branches(widths, passes_input).to(memory_format=torch.channels_last)
    x, other = (torch.randn(n, 8, 9, 11).to(memory_format=torch.channels_last) for n in (2, 3))
    support.check(model, (x,), kernels=len(widths) + passes_input + 1, normwise=True)
    support.check(model, (x,), dynamic_shapes=({0: Dim.DYNAMIC},), more_args=[(other,)], normwise=True)


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_matmuls_write_into_a_concatenated_result(dim):
    def function(x, y, z):
        return torch.cat([x @ y, (x @ z).tanh()], dim)

    support.check(function, (torch.randn(3, 40, 32), *torch.randn(2, 3, 32, 64)), normwise=True)


class Decoder(nn.Module):
    def __init__(self, mode, skips, bias):
        super().__init__()
        self.mode, self.skips = mode, skips
        self.fuse = nn.Conv2d(80 + 16 * skips, 32, 1, bias=bias)

    def forward(self, small, medium, skip):
        pieces = [F.interpolate(x, (20, 24), mode=self.mode) for x in (small, medium)]
        pieces = [skip, pieces[0], -skip, pieces[1]] if self.skips else pieces
        return self.fuse(torch.cat(pieces, 1))


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("skips", [0, 2])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_a_pointwise_convolution_runs_before_its_upsampling(mode, skips, bias):
    model = Decoder(mode, skips, bias).requires_grad_(False)
    args = torch.randn(2, 40, 5, 6), torch.randn(2, 40, 7, 12), torch.randn(2, 16, 20, 24)
    compiled = support.check(model, args, normwise=True)
    exact = aten_aot.compile(model, args, inexact_rewrites=False)
    assert not torch.equal(exact(*args), compiled(*args))
    args[0][1, 3, 2, 2] = torch.nan
    assert torch.equal(compiled(*args).isnan(), model(*args).isnan())
