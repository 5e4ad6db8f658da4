"""Generated attention, against the fused kernels that eager calls."""

from functools import partial

import torch
import torch.nn.functional as F

from benchmarks.workloads import Function
from gpu_check.bench import Bench, Case
from gpu_check.race import Program, race_program


def _attend(
    queries: int,
    keys: int,
    bench: Bench,
    width: int = 64,
    group: int = 1,
    is_causal: bool = False,
    dtype: torch.dtype = torch.bfloat16,
) -> None:
    batch, heads = 4, 32
    if bench.setup.small:
        batch, heads, queries, keys = 1, group, min(queries, 150), 150
    shapes = (heads, queries), (heads // group, keys), (heads // group, keys)
    inputs = tuple(torch.randn(batch, *shape, width).to(dtype) for shape in shapes)
    function = partial(F.scaled_dot_product_attention, is_causal=is_causal, enable_gqa=group > 1)
    flops = (2 if is_causal else 4) * batch * heads * queries * keys * width
    race_program(bench, Program(Function(function), inputs, "none", flops=flops))


CASES: dict[str, Case] = {
    "plain": partial(_attend, 2048, 2048),
    "causal_grouped": partial(_attend, 2048, 2048, width=128, group=4, is_causal=True),
    "one_query": partial(_attend, 1, 8192, width=128, group=4),
    "f32": partial(_attend, 512, 512, dtype=torch.float32),
}
