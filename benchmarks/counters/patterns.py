"""The memory traffic of the patterns."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..case import Case
from .calls import MULTIPROCESSORS, VECTOR_BYTES, Cell, Row, count_call, count_conflicts, simulate
from .machine_code import Resources, assemble

SECTOR_BYTES = 32
SLACK = 0.1
# An operand is full-size if it has more than this share of the largest one's bytes.
FULL_SIZE = 0.25


def count_traffic(case: Case) -> Row:
    import aten_aot

    program = case.export()
    outputs, counts = count_call(simulate(program, target=case.settings.target), *case.args)
    with tempfile.TemporaryDirectory() as scratch:
        aten_aot.export(program, path=Path(scratch, "model.mlir"))
        resources = assemble(Path(scratch, "model.mlir"), case.settings.target)
    results = tree_leaves(outputs)
    case.check(results)
    return judge(counts, case.args, results, resources)


def judge(
    counts: dict[str, Any], inputs: Iterable[Tensor], results: Iterable[Tensor], resources: Resources
) -> Row:
    """Hold one call's counters against the limits."""
    input_sizes, result_sizes = [x.nbytes for x in inputs], [x.nbytes for x in results]
    threshold = FULL_SIZE * max(input_sizes + result_sizes)
    launches = counts["launches"]
    operands = [operand for launch in launches for operand in launch["operands"]]
    full = [operand for operand in operands if operand["size"] > threshold]

    def passes(direction: str, sizes: list[int], limit: int) -> Cell:
        moved = sum(operand[direction]["bytes"] for operand in full)
        needed = sum(size for size in sizes if size > threshold)
        if not needed:
            return Cell(f"{moved} bytes" if moved else "-", not moved)
        return Cell(f"{moved / needed:.2f}", moved <= limit * (1 + SLACK) * needed)

    written = sum(operand["writes"]["bytes"] for operand in operands)
    scratch = (written - sum(result_sizes)) / sum(input_sizes + result_sizes)
    streams = [o[direction] for o in full for direction in ("reads", "writes") if o[direction]["bytes"]]
    sector_use = min((s["sector_bytes_used"] / (SECTOR_BYTES * s["sectors"]) for s in streams), default=0)
    wide = min((VECTOR_BYTES * s["accesses_by_width"][VECTOR_BYTES] / s["bytes"] for s in streams), default=0)
    fills = all(
        launch["blocks"] >= MULTIPROCESSORS
        for launch in launches
        if any(operand["size"] > threshold for operand in launch["operands"])
    )
    return {
        "reads": passes("reads", input_sizes, min(len(launches), 2)),
        "writes": passes("writes", result_sizes, 1),
        "scratch": Cell(f"{scratch:.1%}", scratch <= SLACK),
        "sector use": Cell(f"{sector_use:.0%}", sector_use >= 1 - SLACK),
        "16-byte": Cell(f"{wide:.0%}", wide >= 0.99),  # the ends of odd rows are narrower
        "conflicts": count_conflicts(counts),
        "registers": Cell(str(resources.registers)),
        "spills": Cell(str(resources.local_bytes), resources.local_bytes == 0),
        "blocks": Cell(", ".join(str(launch["blocks"]) for launch in launches), fills),
        "fallbacks": Cell(str(counts["fallbacks"]), counts["fallbacks"] == 0),
    }
