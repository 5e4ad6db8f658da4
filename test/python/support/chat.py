"""A model with a weight, a persistent buffer that it writes, and a cache."""

import torch
from torch import nn


class Chat(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width), requires_grad=False)
        self.turns = nn.Buffer(torch.zeros(()))
        self.cache = nn.Buffer(torch.zeros(width), persistent=False)

    def forward(self, x):
        self.turns += 1
        self.cache += x
        return self.cache * self.gain + self.turns
