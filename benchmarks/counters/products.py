"""The generated products in bf16: their main loops beside Triton's, and how they read their weights."""

import json
import math
import re
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..precisions import WEIGHT_RECIPES
from ..workloads import Function
from .calls import (
    MULTIPROCESSORS,
    VECTOR_BYTES,
    Cell,
    Row,
    at_most,
    check_result,
    count_call,
    count_checked,
    count_conflicts,
    simulate,
)
from .machine_code import Resources, assemble, count_main_loop

LOOP_OVER_TRITONS = 1.2  # the limit on our main loop's instructions for each HMMA, over Triton's
# For this GPU Triton uses the same instructions as we do.
SASS_TARGET = "cuda:sm_80"
_TILED = re.compile(r"#kernel\.tiled<.*block = (\[.*?\]), tile = (\[.*?\]).*stages = (\d+)")


def count_tiles(
    rows: int, columns: int, terms: int, target: str, *, gelu: bool = False, max_ldsm: float = 1
) -> Row:
    from .triton_matmul import compile_linear

    def layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.gelu(F.linear(x, weight, bias)) if gelu else F.linear(x, weight, bias)

    args = _operands((rows, terms), (columns, terms), (columns,))
    counts = count_checked(Function(layer), args, target=target, libraries="none")
    with tempfile.TemporaryDirectory() as scratch:
        source = _export(layer, args, scratch)
        block, tile, stages = _read_schedule(source)
        resources = assemble(source, SASS_TARGET, "--libraries=none")
        ours = count_main_loop(source.with_suffix(".cubin"))
        warps = math.prod(block[:2]) // math.prod(tile)
        source.with_suffix(".cubin").write_bytes(compile_linear(columns, terms, block, warps, stages))
        tritons = count_main_loop(source.with_suffix(".cubin"))
        local_bytes = max(resources.local_bytes, assemble(source, target, "--libraries=none").local_bytes)
    # Either loop may be unrolled.
    ratio = (ours.total() / ours["HMMA"]) / (tritons.total() / tritons["HMMA"])
    return {
        "block": Cell("x".join(map(str, block))),
        "warps": Cell(str(warps)),
        "stages": Cell(str(stages)),
        "blocks": Cell(", ".join(str(launch["blocks"]) for launch in counts["launches"])),
        "registers": Cell(str(resources.registers)),
        "spills": at_most(local_bytes, 0),
        "conflicts": count_conflicts(counts),
        "LDSM:HMMA": Cell(f"{ours['LDSM']}:{ours['HMMA']}", ours["LDSM"] <= max_ldsm * ours["HMMA"]),
        "loop": Cell(str(ours.total())),
        "Triton's": Cell(str(tritons.total())),
        "ratio": at_most(ratio, LOOP_OVER_TRITONS, ".2f"),
    }


def count_gate(rows: int, columns: int, terms: int, target: str) -> Row:
    def layer(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor) -> Tensor:
        x = F.rms_norm(x, (terms,), gain)
        return F.silu(F.linear(x, gate)) * F.linear(x, up)

    args = _operands((rows, terms), (terms,), (columns, terms), (columns, terms))
    counts = count_checked(Function(layer), args, target=target)
    with tempfile.TemporaryDirectory() as scratch:
        resources = assemble(_export(layer, args, scratch), target)
    return _judge_gate(counts, args[-1].nbytes, resources)


class _Gate(nn.Module):
    def __init__(self, columns: int, terms: int) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(terms, columns, bias=False) for _ in range(2))
        self.norm = nn.RMSNorm(terms)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        result: Tensor = F.silu(self.gate(x)) * self.up(x)
        return result


@torch.no_grad()
def count_narrow_gate(rows: int, columns: int, terms: int, recipe: str, bits: int, target: str) -> Row:
    import aten_aot

    torch.manual_seed(0)
    layer, (x,) = WEIGHT_RECIPES[recipe].apply(_Gate(columns, terms).bfloat16()), _operands((rows, terms))
    result, counts = count_call(simulate(layer, (x,), target=target), x)
    check_result(result, layer(x))
    with tempfile.TemporaryDirectory() as scratch:
        aten_aot.export(layer, (x,), path=Path(scratch, "model.mlir"))
        resources = assemble(Path(scratch, "model.mlir"), target)
    row = _judge_gate(counts, columns * terms * bits // 8, resources)
    # A thread takes the nibbles for 16 bytes of activations, which are 4 bytes.
    return row | {"16-byte": Cell(row["16-byte"].text)} if bits == 4 else row


def _judge_gate(counts: dict[str, Any], size: int, resources: Resources) -> Row:
    """Each of the two weights has `size` bytes."""
    launches = counts["launches"]
    reads = [o["reads"] for launch in launches for o in launch["operands"] if o["size"] == size]
    moved = sum(read["bytes"] for read in reads)
    wide = VECTOR_BYTES * sum(read["accesses_by_width"][VECTOR_BYTES] for read in reads) / moved
    return {
        "launches": at_most(len(launches) + counts["library_calls"], 1),
        "reads": at_most(moved / (2 * size), 1, ".2f"),
        "16-byte": Cell(f"{wide:.0%}", wide == 1),
        "blocks": Cell(str(launches[0]["blocks"]), launches[0]["blocks"] >= MULTIPROCESSORS),
        "registers": Cell(str(resources.registers)),
        "spills": at_most(resources.local_bytes, 0),
        "conflicts": count_conflicts(counts),
    }


def _operands(*shapes: tuple[int, ...]) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(0)
    return tuple((torch.randn(shape, generator=generator) / 8).bfloat16() for shape in shapes)


def _export(layer: Callable[..., Tensor], args: tuple[Tensor, ...], folder: str) -> Path:
    import aten_aot

    source = Path(folder, "model.mlir")
    aten_aot.export(Function(layer), args, path=source)
    return source


def _read_schedule(source: Path) -> tuple[Sequence[int], Sequence[int], int]:
    from aten_aot import _compiler

    scheduled = source.with_suffix(".scheduled")
    options = (f"--target={SASS_TARGET}", "--libraries=none", "--emit=schedules")
    _compiler._run(str(source), *options, "-o", str(scheduled))
    (schedule,) = _TILED.findall(scheduled.read_text())
    block, tile, stages = map(json.loads, schedule)
    return block, tile, stages


def _list_bert(tokens: int) -> dict[str, Callable[[str], Row]]:
    return {
        f"{tokens} x {columns} x {terms}": partial(count_tiles, tokens, columns, terms, gelu=columns == 3072)
        for columns, terms in ((2304, 768), (768, 768), (3072, 768), (768, 3072))
    }


TILED: dict[str, Callable[[str], Row]] = {
    "4096 x 4096 x 4096": partial(count_tiles, 4096, 4096, 4096, max_ldsm=1 / 4),
    **_list_bert(128),
    **_list_bert(1024),
}
FEW_ROWS: dict[str, Callable[[str], Row]] = {
    f"{rows} x {columns} x {terms}": partial(count_gate, rows, columns, terms)
    for columns, terms in ((1536, 576), (8192, 2048))
    for rows in (1, 2, 5, 16)
} | {
    f"{rows} x 8192 x 2048, int{bits}": partial(
        count_narrow_gate, rows, 8192, 2048, f"int{bits}_weights", bits
    )
    for bits in (8, 4)
    for rows in (1, 16)
}
