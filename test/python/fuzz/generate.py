"""The program of a seed."""

import contextlib
import random

from .draft import Draft
from .eager import Unsuitable
from .steps import ELEMENTWISE, MOVEMENT, REDUCTIONS
from .views import VIEWS
from .writes import WRITES


def is_dynamic(seed):
    return seed % 6 == 5


def generate(seed):
    d = Draft(random.Random(seed), call_count=3 if is_dynamic(seed) else 1)
    # Each program has a mix of its own, since an even one seldom repeats a kind of step.
    mix = {
        _one_of(VIEWS): d.one_of(1, 3, 6),
        _one_of(ELEMENTWISE): d.one_of(1, 3),
        _one_of(REDUCTIONS): d.one_of(0, 1, 3),
        _one_of(MOVEMENT): d.one_of(0, 1, 3),
        _write: d.one_of(0, 0, 2, 5, 12),
    }
    length = d.random.randint(3, 10)
    while True:
        d.source(d.new_shape())
        for _ in range(50):
            with contextlib.suppress(Unsuitable):
                _one_of(mix)(d, d.pick())
            if len(d.lines) >= length and (program := d.finish(seed)).lines:
                return program


def _one_of(steps):
    return lambda d, x: d.random.choices(list(steps), list(steps.values()))[0](d, x)


def _write(d, x):
    """Write through a few views. What is computed next may then read the storage through any other."""
    if d.chance(0.6):
        x = d.values[0] if d.chance(0.7) else d.eager.root(x)
    for _ in range(d.one_of(0, 1, 1, 1, 2, 2, 3)):
        with contextlib.suppress(Unsuitable):
            x = _one_of(VIEWS)(d, x)
    _one_of(WRITES)(d, x)
    seen = d.random.choice([name for name in d.values if d.eager.root(name) == d.eager.root(x)])
    d.values.append(seen)
