"""Race scaled_dot_product_attention and its gradients against eager's, at lengths up to 16,384.

Each result is checked first. There are fewer heads at greater lengths, so that a call stays short.
"""

import argparse
import itertools
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import aten_aot

from . import timing
from .arguments import at_least, some_of
from .case import WrongResultError
from .report import format_table, significant
from .workloads import Function

aten = torch.ops.aten
DTYPES = {"float32": (torch.float32, 1e-5), "bfloat16": (torch.bfloat16, 2e-2)}
PASSES = ("forward", "backward")
MOST_HEADS, TOKENS = 12, 16384


def contestants(name: str, operands: list[Tensor], is_causal: bool) -> dict[str, Callable[[], Any]]:
    def backward(*saved: Tensor) -> Any:
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(*saved, 0.0, is_causal)

    function: Callable[..., Any] = partial(F.scaled_dot_product_attention, is_causal=is_causal)
    if name == "backward":
        output, logsumexp = aten._scaled_dot_product_flash_attention_for_cpu(*operands, 0.0, is_causal)
        function, operands = backward, [torch.randn_like(output), *operands, output, logsumexp]
    compiled = aten_aot.compile(Function(function), tuple(operands), fallback=False)
    return {"eager": partial(function, *operands), "aten_aot": partial(compiled, *operands)}


def check(calls: dict[str, Callable[[], Any]], tolerance: float) -> None:
    results, expected = (calls[name]() for name in ("aten_aot", "eager"))
    for got, want in (
        [(results, expected)] if isinstance(results, Tensor) else zip(results, expected, strict=True)
    ):
        error = float((got.double() - want.double()).norm() / want.double().norm())
        if not error <= tolerance:
            raise WrongResultError(f"the result is off by {error:.1e}")


def main(arguments: list[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    torch.set_num_threads(options.threads)
    rows = [["pass", "dtype", "tokens", "heads", "causal", "eager, ms", "aten-aot, ms", "speed-up"]]
    for name, dtype, length, is_causal in itertools.product(
        options.passes, options.dtypes, options.lengths, (False, True)
    ):
        heads = max(min(TOKENS // length, MOST_HEADS), options.threads)
        kind, tolerance = DTYPES[dtype]
        operands = [torch.randn(1, heads, length, options.width, dtype=kind) for _ in range(3)]
        calls = contestants(name, operands, is_causal)
        check(calls, tolerance)
        eager, ours = map(statistics.median, timing.race(calls, options.rounds).values())
        labels = name, dtype, str(length), str(heads), "yes" if is_causal else "no"
        rows.append([*labels, significant(eager * 1e3), significant(ours * 1e3), f"{eager / ours:.2f}x"])
        print(*rows[-1], file=sys.stderr, flush=True)
    print(format_table(f"Attention with heads of {options.width}", rows))


def _parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.attention", description=__doc__)
    add = parser.add_argument
    add("--lengths", type=at_least(1), nargs="+", default=[512, 2048, 16384], help="default: %(default)s")
    add("--dtypes", type=some_of(DTYPES), default=tuple(DTYPES), help="default: %(default)s")
    add("--passes", type=some_of(PASSES), default=PASSES, help="default: %(default)s")
    add("--width", type=at_least(2), default=64, help="of a head (default: %(default)s)")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=at_least(1), default=3, help="default: %(default)s")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    main()
