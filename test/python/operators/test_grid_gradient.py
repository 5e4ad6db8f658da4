"""The gradient of grid_sample in two dimensions."""

import pytest
import torch


@pytest.mark.parametrize("mode", range(3), ids=["bilinear", "nearest", "bicubic"])
def test_each_padding(check, mode):
    def gradients(grad, image, grid):
        # Zeros, border and reflection, which differs most with the corners. The last has a single row.
        options = [
            (image, 0, False),
            (image, 1, True),
            (image, 2, mode != 1),
            (image[:, :, :1], 2, mode == 1),
        ]
        backward = torch.ops.aten.grid_sampler_2d_backward
        return [
            backward(grad, x, grid, mode, padding, corners, [True, True]) for x, padding, corners in options
        ]

    args = torch.randn(2, 3, 6, 7), torch.randn(2, 3, 4, 5), torch.randn(2, 6, 7, 2) * 1.5
    check(gradients, args, normwise=True)
