"""Compare large matmuls, built for x86-64-v3, with the rate of a loop that only multiplies and adds."""

import ctypes
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

import aten_aot

from . import loops
from .timing import race

SHAPES = [(128, 768, 3072), (1024, 1024, 1024), (2048, 2048, 2048)]
ROUNDS = 7
SUMS, LANES, TURNS = 12, 8, 10_000_000
# Twelve independent sums hide the latency on every core with AVX2.
LOOP = f"""
extern "C" void spin(long turns) {{
  asm volatile("vzeroall");
  while (turns--)
    asm volatile("{";".join(f"vfmadd231ps %ymm14, %ymm15, %ymm{register}" for register in range(SUMS))}");
  asm volatile("vzeroupper");
}}
"""


@torch.no_grad()
def main() -> None:
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    with ThreadPoolExecutor(threads) as pool:
        spin = loops.build(LOOP).spin
        spin.argtypes = [ctypes.c_long]
        calls: dict[str, Callable[[], object]] = {"peak": lambda: list(pool.map(spin, [TURNS] * threads))}
        operations = {"peak": 2 * SUMS * LANES * TURNS * threads}
        for rows, depth, columns in SHAPES:
            layer, x = torch.nn.Linear(depth, columns), torch.randn(rows, depth)
            compiled = aten_aot.compile(layer, (x,), target="cpu:x86-64-v3")
            torch.testing.assert_close(compiled(x), layer(x))
            name = f"{rows} x {depth} x {columns}"
            calls[name], operations[name] = partial(compiled, x), 2 * rows * depth * columns
        seconds = race(calls, ROUNDS)

    rates = {name: operations[name] / statistics.median(seconds[name]) / 1e9 for name in calls}
    print("| rows x terms x columns | GFLOP/s | of the peak |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.0f} | {rate / rates['peak']:.0%} |")


if __name__ == "__main__":
    main()
