"""Convolutions whose window is taken down before it is slid."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import support


@pytest.mark.parametrize(
    ("sides", "window", "stride", "dilation", "groups"),
    [
        ((6, 14), 3, 1, 12, 1),
        ((6, 7), 3, 1, 7, 16),
        ((1, 1), 3, 1, 1, 1),
        ((2, 9), 7, 1, 1, 2),
        ((2, 3), 5, 2, 2, 1),
    ],
)
def test_taps_that_stay_in_the_padding(check, sides, window, stride, dilation, groups):
    def function(x, w, b):
        return F.conv2d(x, w, b, stride, dilation * (window // 2), dilation, groups)

    args = torch.randn(2, 16, *sides), torch.randn(32, 16 // groups, window, window), torch.randn(32)
    check(function, args, libraries="none", normwise=True)


def test_their_weights_still_multiply_zeros():
    x, w = torch.randn(1, 16, 4, 4), torch.randn(8, 16, 3, 3)
    function = support.Function(lambda x, w: F.conv2d(x, w, padding=5, dilation=5))
    compiled = support.runnable(function, (x, w), target="cpu")
    w[2, 0, 0, 1], w[5, 0, 1, 1] = torch.inf, torch.inf
    got, want = compiled(x, w), F.conv2d(F.pad(x, (5,) * 4), w, dilation=5)
    assert got[0, 2].isnan().all() and got[0, 5].isinf().all()
    support.assert_matches(got.nan_to_num(0, 1, -1), want.nan_to_num(0, 1, -1), normwise=True)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d])
@pytest.mark.parametrize("channels", [3, 64])
def test_each_frame_of_a_video(check, channels, layout):
    model = nn.Conv3d(channels, 64, (1, 3, 3), padding=(0, 1, 0))
    x = torch.randn(2, channels, 3, 8, 10).to(memory_format=layout)
    check(model, (x,), libraries="none", normwise=True)
