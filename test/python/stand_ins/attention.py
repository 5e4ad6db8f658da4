"""A model for each of PyTorch's kinds of attention on CUDA."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend

each_kind = pytest.mark.parametrize(
    ("kind", "operator"),
    [
        pytest.param(
            SDPBackend.EFFICIENT_ATTENTION, "_scaled_dot_product_efficient_attention", id="efficient"
        ),
        pytest.param(SDPBackend.FLASH_ATTENTION, "_scaled_dot_product_flash_attention", id="flash"),
        pytest.param(SDPBackend.CUDNN_ATTENTION, "_scaled_dot_product_cudnn_attention", id="cudnn"),
        pytest.param(SDPBackend.MATH, "bmm", id="math"),
    ],
)


class Attention(nn.Module):
    """Attends with dropout, and then without."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(16, dtype=torch.bfloat16).cuda())

    def forward(self, x):
        x = x * self.gain
        x = F.scaled_dot_product_attention(x, x, x, dropout_p=0.25).tanh()
        return F.scaled_dot_product_attention(x, x, x, is_causal=True).float().sum()


def heads(length=8):
    return torch.randn(2, 2, length, 16, dtype=torch.bfloat16).cuda()


def operators_in(action):
    with torch.autograd.profiler.profile() as profile:
        action()
    return {event.name.removeprefix("aten::") for event in profile.function_events}
