"""Branches and loops whose bodies make tensors from Python numbers."""

import torch

from .eager import Unsuitable

_LONGEST_LITERAL = 33  # beyond what a module holds inline


def _literal(d, x, depth):
    """An expression of a body's argument `a`, which is like `x`."""
    shape, number = list(d.eager[x].shape), d.scalar(x)
    forms = [
        f"a * torch.tensor({number})",
        f"a.new_tensor({number}) - a",
        f"torch.where(a > 0, a, torch.tensor({number}))",
        f"a + torch.tensor({number}).mul_(2)",  # a literal is new each time that its line runs
        f"a + {d.operand(d.shape(x), d.eager[x].dtype)} * torch.tensor({number})",
    ]
    if shape:
        forms += [f"assigned(a, {d.one_of(0, -1)}, {number})"]
    if shape and shape[-1] <= _LONGEST_LITERAL:
        forms += [f"a + torch.tensor({[d.scalar(x) for _ in range(shape[-1])]})"]
        forms += [f"a[..., {[d.random.randrange(-shape[-1], shape[-1]) for _ in range(shape[-1])]}]"]
    if not depth and d.chance(0.15):
        return d.one_of(_branch, _loop)(d, x, "a", depth + 1)
    # Both sides of a branch, and all turns of a loop, must give one dtype and one layout.
    return f"dense(({d.random.choice(forms)}).to(a.dtype))"


def _branch(d, x, operand, depth):
    first, second = _literal(d, x, depth), _literal(d, x, 1)
    return f"cond(({operand} > 0).sum() % 2 == 0, lambda a: {first}, lambda a: {second}, ({operand},))"


def _loop(d, x, operand, depth):
    turns = d.one_of(0, 1, 2, 3)
    test = f"lambda i, a: i < {d.one_of(turns, f'torch.tensor({turns})')}"
    step = f"lambda i, a: (i + {d.one_of(1, 'torch.tensor(1)')}, {_literal(d, x, depth)})"
    return f"while_loop({test}, {step}, (torch.tensor(0), {operand}))[1]"


def control_flow(d, x):
    if d.eager[x].dtype == torch.bool or not d.eager[x].numel():
        raise Unsuitable(x)
    return d.define(d.one_of(_branch, _loop)(d, x, f"dense({x})", 0))
