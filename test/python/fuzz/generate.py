"""The program of a seed."""

import contextlib
import random

import torch

from . import layers
from .control import control_flow
from .defaults import DEFAULTS, DTYPE_PAIRS
from .draft import Draft
from .eager import Unsuitable
from .edges import EDGES, FOR_ANY_SIZE, EdgeDraft
from .program import Kind, Setting
from .steps import ELEMENTWISE, MOVEMENT, REDUCTIONS
from .views import VIEWS
from .writes import WRITES

# By the seed's remainder. The others are static. A kind that takes longer to compile is rarer.
_PERIOD = 24
_KINDS = {
    **dict.fromkeys((5, 17), Kind.DYNAMIC),
    **dict.fromkeys((11, 23), Kind.EDGES),
    **dict.fromkeys((3, 15), Kind.CONTROL),
    **dict.fromkeys((1, 9, 19), Kind.DEFAULTS),
    7: Kind.TRAINING,
}


def kind_of(seed):
    return _KINDS.get(seed % _PERIOD, Kind.STATIC)


def _setting(seed, choices):
    kind = kind_of(seed)
    if kind == Kind.TRAINING:
        return Setting(kind, autocast=choices.choice([torch.bfloat16] * 3 + [torch.float16]))
    if kind == Kind.DEFAULTS or (kind in (Kind.EDGES, Kind.CONTROL) and choices.random() < 0.2):
        return Setting(kind, *choices.choice(DTYPE_PAIRS))
    return Setting(kind)


def generate(seed):
    choices = random.Random(seed)
    setting = _setting(seed, choices)
    if setting.kind == Kind.TRAINING:
        return _network(Draft(choices, 1, setting), seed)
    if setting.kind == Kind.EDGES:
        d = EdgeDraft(choices, setting)
        return _grow(
            d, seed, {_one_of(FOR_ANY_SIZE): 3, _one_of(EDGES): 1}, _one_of(EDGES), d.one_of(1, 2, 3, 5)
        )
    d = Draft(choices, 3 if setting.kind == Kind.DYNAMIC else 1, setting)
    # Each program has a mix of its own, since an even one seldom repeats a kind of step.
    mix = {
        _one_of(VIEWS): d.one_of(1, 3, 6),
        _one_of(ELEMENTWISE): d.one_of(1, 3),
        _one_of(REDUCTIONS): d.one_of(0, 1, 3),
        _one_of(MOVEMENT): d.one_of(0, 1, 3),
        _write: d.one_of(0, 0, 2, 5, 12),
    }
    if setting.kind == Kind.CONTROL:
        return _grow(d, seed, mix, control_flow, d.random.randint(1, 4))
    if setting.kind == Kind.DEFAULTS:
        return _grow(d, seed, mix | {_one_of(DEFAULTS): 5}, _one_of(DEFAULTS), d.random.randint(3, 8))
    return _grow(d, seed, mix, None, d.random.randint(3, 10))


def _grow(d, seed, mix, required, length):
    """Take steps from the mix, and somewhere among them the one that is `required`."""
    place = d.random.randrange(length)
    while True:
        d.source(d.new_shape())
        for _ in range(50):
            with contextlib.suppress(Unsuitable):
                if required and len(d.lines) >= place:
                    required(d, d.pick())
                    required = None
                else:
                    _one_of(mix)(d, d.pick())
            if len(d.lines) >= length and not required and (program := d.finish(seed)).lines:
                return program


def _network(d, seed):
    """A product, a norm and mostly a dropout, in any order, with a few other layers."""
    layers.network_input(d)
    families = [layers.PRODUCTS, layers.NORMS, *[{layers.dropout: 1}] * d.chance(0.8)]
    families += [layers.OTHERS] * d.one_of(0, 1, 2)
    if d.chance(0.5):
        d.random.shuffle(families)
    for family in families:
        for _ in range(10):
            with contextlib.suppress(Unsuitable):
                _one_of(family)(d, d.values[-1])
                break
    return d.finish(seed)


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
