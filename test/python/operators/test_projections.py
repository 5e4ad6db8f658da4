"""Projections that are merged into one matmul give the numbers of separate ones."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(12, width) for width in (16, 8, 8))
        self.left, self.right = nn.Linear(12, 4), nn.Linear(12, 4)

    def forward(self, x):
        q, k, v = (linear(x).unflatten(-1, (-1, 4)).transpose(1, 2) for linear in self.projections)
        rows = x.flatten(0, 1)
        left, right = (torch.addmm(fc.bias, rows, fc.weight.t()) for fc in (self.left, self.right))
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True).flatten(), left @ right.t()


@pytest.mark.parametrize("dynamic", [False, True])
def test_merged_projections_match_eager(check, dynamic):
    shapes = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},)
    options = {"dynamic_shapes": shapes, "more_args": [(torch.randn(3, 7, 12),)]} if dynamic else {}
    check(Attention().eval(), (torch.randn(2, 5, 12),), **options)
