"""Training steps through the back end, held against eager's."""

import copy

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from support import Function, assert_matches


def compile(model, target="cpu", **settings):
    options = {"target": target, "simulate": target != "cpu"}
    return torch.compile(model, backend="aten_aot", options=options, **settings)


def step(model, run, args):
    """Return the results, all gradients, the buffers and the next random number."""
    args = [x.detach().clone().requires_grad_(x.is_floating_point()) for x in args]
    torch.manual_seed(3)
    model.zero_grad()
    results = tree_leaves(run(*args))
    torch.autograd.backward(results, [torch.randn(x.shape, dtype=x.dtype) for x in results])
    gradients = [x.grad for x in (*args, *model.parameters())]
    return [
        x.detach().clone() for x in (*results, *gradients, *model.buffers(), torch.rand(1)) if x is not None
    ]


def check_steps(model, *calls, target="cpu", **settings):
    model = model if isinstance(model, nn.Module) else Function(model)
    ours = copy.deepcopy(model)
    compiled = compile(ours, target, **settings)
    for args in calls:
        for got, want in zip(step(ours, compiled, args), step(model, model, args), strict=True):
            assert_matches(got, want, normwise=True)
    return compiled
