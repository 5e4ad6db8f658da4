"""Results have the memory format that eager picks, which depends on strides that address nothing."""

import pytest
import torch
import torch.nn.functional as F

from support import check


@pytest.mark.parametrize("batch", [1, 2])
def test_tokens_viewed_as_an_image(batch):
    def fn(tokens, weight):
        image = tokens.transpose(1, 2).reshape(batch, 4, 3, 5)
        return F.conv2d(image, weight), F.avg_pool2d(image, 2), torch.cat([image, image], 1)

    check(fn, (torch.randn(batch, 15, 4), torch.randn(6, 4, 1, 1)))
