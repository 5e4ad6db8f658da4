"""Run one row through a stack of linear layers, and compare the rate of its weights with a plain read's.

This is what decoding a token costs. Each layer's result is checked first. Bytes are those of the artifact.
"""

import argparse
import copy
import ctypes
import mmap
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy
import torch
from torch import Tensor, nn

import aten_aot

from . import loops, memory, timing
from .arguments import at_least, some_of
from .case import TOLERANCES, WrongResultError, relative_error
from .precisions import GROUP, WEIGHT_RECIPES, Cast, Layers
from .report import format_table, significant

STREAMS = (1, 2, 4, 8)  # how many keep a core's memory requests in flight depends on the CPU
CACHE_LINE = 64
# An activation at a tie may round either way. The rounding of all of them is three times this.
QUANTIZED_TOLERANCE = 3e-3
LOOP = f"""
typedef unsigned long Half __attribute__((vector_size({CACHE_LINE // 2})));
extern "C" unsigned long add_up(const Half *data, long lines, long streams) {{
  Half low = {{}}, high = {{}};
  const long length = 2 * lines / streams;
  for (const Half *end = data + length; data < end; data += 2)
    for (long stream = 0; stream < streams; ++stream) {{
      low += data[stream * length];
      high += data[stream * length + 1];
    }}
  low += high;
  return low[0] + low[1] + low[2] + low[3];
}}
"""


class Stack(nn.Module):
    """Returns every layer's row, so that each can be checked without the roundings of those before it."""

    def __init__(self, recipe: Cast | Layers, width: int, size: int) -> None:
        super().__init__()
        first = nn.Linear(width, width, bias=False).requires_grad_(False)
        nn.init.normal_(first.weight, std=width**-0.5)  # which keeps the rows' norm
        recipe.apply(nn.Sequential(first))
        count = max(1, round(8 * size / (recipe.bits * width**2)))
        self.layers = nn.ModuleList(_rolled(first, shift) for shift in range(count))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x := layer(x) for layer in self.layers])

    def check(self, x: Tensor, rows: Tensor) -> None:
        limit = max(TOLERANCES[str(x.dtype).removeprefix("torch.")], QUANTIZED_TOLERANCE)
        for index, (layer, row) in enumerate(zip(self.layers, rows.split(1), strict=True)):
            if not (error := relative_error(row, layer(x))) <= limit:
                raise WrongResultError(f"layer {index} has a relative error of {error:.1e}")
            x = row


def _rolled(layer: nn.Linear, shift: int) -> nn.Linear:
    """A layer with other weights, which costs far less than drawing and quantizing them."""
    layer = copy.deepcopy(layer)
    flatten = getattr(layer.weight, "__tensor_flatten__", None)
    for part in [getattr(layer.weight, name) for name in flatten()[0]] if flatten else [layer.weight]:
        part.copy_(part.roll(shift, 0))
    return layer


@dataclass
class Loaded:
    call: Callable[[], object]
    stored_bytes: int
    resident_bytes: int


@torch.no_grad()
def load_stack(recipe: Cast | Layers, width: int, size: int, target: str) -> Loaded:
    torch.manual_seed(0)
    stack, x = Stack(recipe, width, size).eval(), torch.randn(1, width, dtype=recipe.dtype)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.aot"
        aten_aot.compile(stack, (x,), target=target).save(path)
        memory.forget_peak()
        before = memory.status_bytes("VmRSS")
        call = partial(aten_aot.load(path), x)
        rows = call()
        memory.forget_peak()
        loaded = Loaded(call, path.stat().st_size, memory.status_bytes("VmRSS") - before)
    stack.check(x, rows)
    return loaded


def plain_reads(size: int, threads: int, pool: ThreadPoolExecutor) -> tuple[list[Callable[[], int]], int]:
    """A way to read the same buffer for each number of streams, and its bytes."""
    # Streams that lie a multiple of a page apart would compete for the same sets of the cache.
    lines = (size // (threads * CACHE_LINE * max(STREAMS)) | 1) * max(STREAMS)
    buffer = mmap.mmap(-1, threads * lines * CACHE_LINE, flags=mmap.MAP_PRIVATE)
    buffer.madvise(mmap.MADV_HUGEPAGE)
    parts = numpy.frombuffer(buffer, numpy.uint64).reshape(threads, -1)
    parts[:] = numpy.arange(parts.shape[1], dtype=numpy.uint64)
    add_up = loops.build(LOOP).add_up
    add_up.argtypes, add_up.restype = [ctypes.c_void_p, ctypes.c_long, ctypes.c_long], ctypes.c_ulong

    def read(streams: int) -> int:
        return sum(pool.map(lambda part: add_up(part.ctypes.data, lines, streams), parts))

    expected = sum(map(int, parts.sum(1)))
    if any(read(streams) != expected for streams in STREAMS):
        raise WrongResultError("the plain read missed a part of its buffer")
    return [partial(read, streams) for streams in STREAMS], parts.nbytes


def main(arguments: list[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    torch.set_num_threads(options.threads)
    size, models = options.megabytes * 10**6, {}
    for recipe in map(WEIGHT_RECIPES.__getitem__, options.recipes):
        print(recipe.title, file=sys.stderr, flush=True)
        models[recipe.title] = load_stack(recipe, options.width, size, options.target)
    with ThreadPoolExecutor(options.threads) as pool, torch.inference_mode():
        reads, read_bytes = plain_reads(size, options.threads, pool)
        calls: dict[str, Callable[[], object]] = {title: model.call for title, model in models.items()}
        labels = [f"plain read, streams a thread: {streams}" for streams in STREAMS]
        calls.update(zip(labels, reads, strict=True))
        seconds = {name: statistics.median(each) for name, each in timing.race(calls, options.rounds).items()}

    best = min(labels, key=seconds.__getitem__)

    def row(name: str, size: int) -> list[str]:
        rate = size / seconds[name]
        figures = map(significant, (size / 1e6, seconds[name] * 1e3, rate / 1e9))
        return [name, *figures, f"{rate * seconds[best] / read_bytes:.0%}"]

    rows = [["weights", "MB", "ms", "GB/s", "of the bandwidth", "resident / stored"]]
    rows.append([*row(best, read_bytes), ""])
    for title, model in models.items():
        rows.append([*row(title, model.stored_bytes), f"{model.resident_bytes / model.stored_bytes:.2f}x"])
    print(format_table(f"One row through layers of {options.width} x {options.width}", rows))


def _parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bandwidth", description=__doc__)
    add = parser.add_argument
    add(
        "--recipes",
        type=some_of(WEIGHT_RECIPES),
        default=[name for name in WEIGHT_RECIPES if name != "float32"],
        help=f"a comma-separated choice of {', '.join(WEIGHT_RECIPES)} (default: all but float32)",
    )
    add("--megabytes", type=at_least(1), default=1000, help="of each stack's weights (default: %(default)s)")
    add("--width", type=at_least(1), default=4096, help="of a layer (default: %(default)s)")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=at_least(1), default=5, help="default: %(default)s")
    add("--target", default="cpu", help="such as cpu:x86-64-v3")
    options = parser.parse_args(arguments)
    if options.width % GROUP:
        parser.error(f"argument --width: expected a multiple of {GROUP}, got {options.width}")
    return options


if __name__ == "__main__":
    main()
