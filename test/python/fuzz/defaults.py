"""Steps whose result takes the default dtype, or is computed in it."""

import torch

from .program import Grade
from .steps import mask_for


def _integers(d, x):
    return d.define(f"{x}.long()", needs=f"within({x}, -99, 99)") if d.eager[x].is_floating_point() else x


def promote(d, x):
    form = d.one_of("{} / 3", "{} * 0.3", "{} + 0.1", "0.7 - {}", "{}.clamp(-0.3, 2.1)", "{} >= 2.5")
    return d.define(form.format(_integers(d, x)))


def compare_large(d, x):
    """Only a wide dtype tells such integers apart."""
    base = d.one_of(2**9, 2**12, 2**25)
    return d.define(f"{_integers(d, x)}.long() + {base} > {base + 0.5}")


def function_of_integers(d, x):
    x = _integers(d, x)
    return d.define(f"{x}.{d.one_of('exp', 'sigmoid', 'tanh')}()", Grade.CLOSE, f"within({x}, -3, 6)")


def fall_back(d, x):
    """The operator runs in eager, where the caller's default dtype must not reach it."""
    name = d.one_of("bessel_j0", "airy_ai", "spherical_bessel_j0")
    return d.define(f"torch.special.{name}({_integers(d, x)}.contiguous())")


def factory(d, x):
    length = d.eager[x].size(-1) if d.eager[x].dim() else 3
    made = d.one_of(
        f"torch.full(({length},), 0.3)",
        f"torch.ones({length})",
        "torch.tensor([0.1])",
        f"(torch.arange({length}) / 3)",
    )
    return d.define(f"{x} {d.one_of('+', '*', '<')} {made}")


def choose_numbers(d, x):
    return d.define(f"torch.where({mask_for(d, x)}, 0.1, 2)")


DEFAULTS = {
    promote: 4,
    compare_large: 1.5,
    function_of_integers: 1,
    fall_back: 1,
    factory: 3,
    choose_numbers: 1,
}
# At the compile, and at the call.
DTYPE_PAIRS = [
    (torch.float64, torch.float64),
    (torch.float64, torch.float32),
    (torch.float32, torch.float64),
    (torch.bfloat16, torch.float32),
    (torch.float32, torch.bfloat16),
    (torch.float16, torch.float16),
]
