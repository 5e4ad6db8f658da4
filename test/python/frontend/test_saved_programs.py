"""Programs that were saved without the data of their weights."""

import copy

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

import aten_aot
from aten_aot._cli import main
from support.round_trips import reloaded


class Offset(nn.Module):
    def __init__(self, offset):
        super().__init__()
        self.register_buffer("offset", offset, persistent=False)

    def forward(self, x):
        return x + self.offset.sum()


def fake(make):
    with FakeTensorMode():
        return make()


WITHOUT_DATA = {
    "fake": lambda: fake(lambda: nn.Linear(2, 8)),
    "fake_of_growing_sizes": lambda: fake(lambda: nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 9))),
    "fake_constant": lambda: Offset(fake(lambda: torch.ones(2))),
    "meta": lambda: nn.Linear(2, 8, device="meta"),
}


@pytest.mark.parametrize("kind", WITHOUT_DATA)
def test_every_command_refuses_weights_without_data(kind, tmp_path, capsys):
    x = torch.ones(2, device="meta" if kind == "meta" else "cpu")
    torch.export.save(torch.export.export(WITHOUT_DATA[kind](), (x,)), tmp_path / "model.pt2")
    for command in ("export", "verify", "replay"):
        assert main([command, str(tmp_path / "model.pt2")]) == 1
        assert "saved with fake or meta weights" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt2"]


def test_loaded_program_needs_its_weights():
    model, x = nn.Linear(2, 8), torch.ones(2)
    program = reloaded(torch.export.export(WITHOUT_DATA["fake"](), (x,)))
    with pytest.raises(aten_aot.CompileError, match="'weight' has no data"):
        aten_aot.compile(program)
    program.state_dict.update(model.named_parameters())
    torch.testing.assert_close(aten_aot.compile(program)(x), model(x))


def test_weights_that_are_zero_or_empty_are_data(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), Offset(torch.empty(0, 3)))
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    program = torch.export.export(model, (torch.ones(2),))
    torch.export.save(program, tmp_path / "model.pt2")
    assert main(["export", str(tmp_path / "model.pt2")]) == 0
    for each in (copy.copy(program), reloaded(program)):
        aten_aot.export(each, path=tmp_path / "other.mlir")
