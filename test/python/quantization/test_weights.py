"""Quantized weights in the file, in a swap and in the report."""

import pytest
import torch
from torch import nn

import aten_aot

from .recipes import RECIPES, assert_is_quantized_model, distance, quantized, with_pt2e


def layers():
    return nn.Sequential(nn.Linear(128, 96), nn.ReLU(), nn.Linear(96, 33))


@pytest.mark.parametrize("recipe", ["int8", "int4_groups", "int4_asymmetric", "float8", "int8_both"])
def test_a_swap_takes_a_quantized_state_dict(recipe, tmp_path):
    config, x, original = RECIPES[recipe][0], torch.randn(7, 128), layers()
    compiled, model = aten_aot.compile(quantized(layers(), config), (x,)), quantized(original, config)
    compiled.load_weights(model.state_dict())
    compiled.save(tmp_path / "model.aot")
    for each in (compiled, aten_aot.load(tmp_path / "model.aot")):
        assert_is_quantized_model(each(x), model, original, x)


@pytest.mark.parametrize("other", ["int8_groups", "int4_asymmetric", "int8_activations_int4"])
def test_the_weights_of_another_recipe_are_refused(other):
    """Their dtypes and sizes are the same."""
    model, x = quantized(layers(), RECIPES["int4_groups"][0]), torch.randn(7, 128)
    compiled = aten_aot.compile(model, (x,))
    with pytest.raises(ValueError, match=r"weight '0\..*(another recipe|from 0 to 0)"):
        compiled.load_weights(quantized(layers(), RECIPES[other][0]).state_dict())
    assert distance(compiled(x), model(x)) < 1e-5


def test_integers_out_of_range_are_refused():
    model = quantized(layers(), RECIPES["int4_groups"][0])
    compiled = aten_aot.compile(model, (torch.randn(7, 128),))
    model[2].weight.qdata[3, 5] = 8
    with pytest.raises(ValueError, match="from -8 to 7"):
        compiled.load_weights(model.state_dict())


def test_unused_weights_are_dropped_but_may_be_swapped(tmp_path):
    original, x = layers(), torch.randn(7, 128)
    model = with_pt2e(original, (x,))
    program = torch.export.export(model, (x,))
    assert program.state_dict["0.weight"].dtype == torch.float32
    compiled = aten_aot.compile(program)
    assert compiled.report().memory.weights["float32"] < 4 * 96 * 33
    compiled.load_weights(program.state_dict)
    compiled.save(tmp_path / "model.aot")
    assert_is_quantized_model(aten_aot.load(tmp_path / "model.aot")(x), model, original, x)


@pytest.mark.parametrize("recipe", ["int8", "int4_groups", "int8_both", "int8_activations_int4", "bfloat16"])
@pytest.mark.parametrize("level", ["cpu", "cpu:x86-64-v4-amx,x86-64-v3"])
def test_entry_points_share_one_packed_copy(recipe, level):
    model, dtype = nn.Sequential(nn.Linear(512, 768, bias=False)), torch.float32
    if recipe == "bfloat16":
        model, dtype = model.bfloat16(), torch.bfloat16
    else:
        model = quantized(model, RECIPES[recipe][0])
    programs = {
        f"rows_{n}": torch.export.export(model, (torch.randn(n, 512, dtype=dtype),)) for n in (1, 100)
    }
    memory = aten_aot.compile(programs, target=level).report().memory
    assert sum(memory.packed_weights.values()) < 1.15 * sum(memory.weights.values())


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = quantized(nn.Sequential(nn.Linear(64, 64, bias=False)), RECIPES["int4_groups"][0])
        self.register_buffer("calls", torch.zeros(3, dtype=torch.int64))

    def forward(self, x):
        self.calls += 1
        return self.layer(x)


def test_the_report_gives_bytes_by_dtype():
    report = aten_aot.compile(Counter(), (torch.randn(8, 64),)).report()
    assert report.memory.weights == {"int4": 64 * 32, "float32": 64 * 2 * 4}
    assert sum(report.memory.packed_weights.values()) >= 64 * 32
    assert report.memory.state == {"int64": 24}
    assert "Packed weights" in report.render("text")
