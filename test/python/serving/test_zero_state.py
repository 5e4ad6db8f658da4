"""State that starts as zeros takes no room in the file, and memory only where it is written."""

import resource
from pathlib import Path

import pytest
import torch
from torch import nn

import aten_aot
from support import runnable

ROWS, WIDTH = 16384, 1024
BYTES = ROWS * WIDTH * 4


class Log(nn.Module):
    def __init__(self, rows, first=0.0):
        super().__init__()
        self.rows = nn.Buffer(torch.full((rows, WIDTH), first))

    def forward(self, row, position):
        before = self.rows[position]
        self.rows.index_copy_(0, position, row)
        return before


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_only_written_pages_are_resident(tmp_path):
    args = torch.randn(1, WIDTH), torch.tensor([7])
    aten_aot.compile(Log(ROWS), args).save(tmp_path / "m.aot")
    assert (tmp_path / "m.aot").stat().st_size < BYTES / 100
    log = aten_aot.load(tmp_path / "m.aot")
    before, others = resident_bytes(), [log.new_instance() for _ in range(4)]
    for other in others:
        assert not other(*args).any()
        other.reset_state()
        assert not other(*args).any()
        assert torch.equal(other(*args), args[0])
    assert resident_bytes() - before < BYTES / 2


@pytest.mark.parametrize("first", [0.0, -0.0])
def test_saving_keeps_what_was_written_and_the_sign_of_a_zero(first, target, tmp_path):
    row = torch.randn(1, WIDTH)
    log = runnable(Log(4, first), (row, torch.tensor([1])), target=target)
    log(row, torch.tensor([1]))
    log.save(tmp_path / "m.aot")
    loaded = aten_aot.load(tmp_path / "m.aot", simulate=target != "cpu")
    expected = torch.full((4, WIDTH), first).index_copy(0, torch.tensor([1]), row)
    assert torch.equal(loaded.state()["rows"].view(torch.int32), expected.view(torch.int32))
