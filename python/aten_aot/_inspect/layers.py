"""Finds what a model's equal layers repeat."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")
# Less is as easy to read in full.
_FEWEST_REPEATS, _FEWEST_FOLDED = 3, 4


class Run(NamedTuple):
    """`period` items from `start` on, which occur `repeats` times in a row."""

    start: int
    period: int
    repeats: int


def any_layer(module: str) -> str:
    """Turn "layers.3.mlp" into "layers.*.mlp"."""
    return _NUMBER.sub("*", module)


def runs_of(items: Sequence[Hashable]) -> Iterator[Run]:
    """Cover the items in order, each time with the run that reaches furthest."""
    start = 0
    while start < len(items):
        best = Run(start, 1, 1)
        for period in range(1, (len(items) - start) // _FEWEST_REPEATS + 1):
            end = start + period
            while end < len(items) and items[end] == items[end - period]:
                end += 1
            repeats = (end - start) // period
            is_long = repeats >= _FEWEST_REPEATS and (repeats - 1) * period >= _FEWEST_FOLDED
            if is_long and repeats * period > best.repeats * best.period:
                best = Run(start, period, repeats)
        yield best
        start += best.period * best.repeats
