"""The table of CUDA counters passes good kernels, and names each limit that a bad one misses."""

import pytest
import torch

from benchmarks import counters
from benchmarks.case import Settings
from benchmarks.counters import budgets, products
from benchmarks.counters.machine_code import Resources, find_main_loop
from benchmarks.counters.patterns import judge

SIZE = 4096


def traffic(size, **changes):
    good = {"bytes": size, "sectors": size // 32, "sector_bytes_used": size}
    return good | {"accesses_by_width": {16: size // 16}} | changes


def missed(reads=None, writes=None, scratch=0, blocks=132, bank_conflicts=0, local_bytes=0, launches=1):
    """The columns that fail for a copy, after these changes to it."""
    source = {"size": SIZE, "reads": reads or traffic(SIZE), "writes": traffic(0)}
    result = {"size": SIZE, "reads": traffic(0), "writes": writes or traffic(SIZE)}
    partial = {"size": scratch, "reads": traffic(0), "writes": traffic(scratch)}
    earlier = [{"blocks": 132, "bank_conflicts": 0, "operands": [source]}] * (launches - 1)
    last = {"blocks": blocks, "bank_conflicts": bank_conflicts, "operands": [source, result, partial]}
    tensors = [torch.empty(SIZE, dtype=torch.uint8)]
    counts = {"launches": [*earlier, last], "fallbacks": 0}
    row = judge(counts, tensors, tensors, Resources(32, local_bytes))
    return [column for column, cell in row.items() if not cell.met]


@pytest.mark.parametrize(
    ("changes", "columns"),
    [
        ({}, []),
        ({"launches": 2}, []),
        ({"launches": 3}, ["reads"]),
        ({"reads": traffic(SIZE + 512)}, ["reads"]),
        ({"writes": traffic(SIZE + 512)}, ["writes"]),
        ({"scratch": 1024}, ["scratch"]),
        ({"reads": traffic(SIZE, sectors=SIZE // 28)}, ["sector use"]),
        ({"writes": traffic(SIZE, accesses_by_width={16: SIZE // 17})}, ["16-byte"]),
        ({"bank_conflicts": 1}, ["conflicts"]),
        ({"local_bytes": 8}, ["spills"]),
        ({"blocks": 131}, ["blocks"]),
    ],
)
def test_each_limit(changes, columns):
    assert missed(**changes) == columns


def test_a_pattern_meets_them_all(capsys):
    assert counters.main(["rope"], Settings(1, dtype="bfloat16", target="cuda:sm_90")) == 0
    assert "| rope, bfloat16 |  1.00 |   1.00 |" in capsys.readouterr().out


def test_a_missed_limit_fails_the_run(capsys):
    assert counters.main(["one_op"], Settings(1, dtype="bfloat16", target="cuda:sm_90")) == 1
    assert "- one_op, bfloat16: blocks is 1" in capsys.readouterr().out


def test_the_main_loop_is_the_innermost_with_tensor_cores():
    code = ["MOV R0, R1", "LDSM.16 R2, [R0]", "@P1 HMMA.16816 R4, R2", "@!P0 BRA 0x10", "STG [R0], R4"]
    code += ["@P2 BRA 0x40", "@P3 BRA 0x0", "BRA 0x70"]
    sass = "".join(f"    /*{16 * line:04x}*/  {text} ;\n" for line, text in enumerate(code))
    assert find_main_loop(sass) == {"LDSM": 1, "HMMA": 1, "BRA": 1}


@pytest.mark.parametrize(
    "count",
    [products.TILED["128 x 768 x 3072"], products.FEW_ROWS["5 x 1536 x 576"], budgets.count_encoder],
    ids=["tiles", "few rows", "encoder"],
)
def test_products_meet_their_limits(count):
    assert {column: cell.text for column, cell in count("cuda:sm_90").items() if not cell.met} == {}
