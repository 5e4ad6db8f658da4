"""Changes of layout whose vectors run across the result."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

from support import check


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8, torch.float64])
@pytest.mark.parametrize("channels", [2, 3, 7, 11, 40, 300])
def test_a_padded_copy_to_channels_last(channels, dtype):
    def function(x):
        return F.pad(x, (1, 2, 1, 0)).permute(0, 2, 3, 1).contiguous()

    x, other = ((torch.randn(2, channels, *sides) * 20).to(dtype) for sides in ((5, 70), (3, 33)))
    check(function, (x,), exact=True)
    sizes = [dict.fromkeys((0, 2, 3), Dim.DYNAMIC)]
    check(function, (x,), dynamic_shapes=sizes, more_args=[(other,)], exact=True)


def test_a_reduction_and_a_second_result_in_another_layout():
    def function(x):
        sums = x.sum(0)
        return sums.permute(2, 0, 1).contiguous(), sums * 2

    check(function, (torch.randint(9, (5, 6, 3, 50)).float(),), exact=True)
