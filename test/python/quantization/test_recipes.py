"""What torchao quantizes is generated, stays narrow, and gives the quantized model's answers."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torchao import quantization as ao

from support import Function, runnable

from .recipes import RECIPES, assert_is_quantized_model, bits_in_memory, distance, quantized, with_pt2e

ROWS = ({0: Dim.DYNAMIC},)


def count_weights(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize("recipe", RECIPES)
def test_linear_layers(recipe, target):
    config, bits = RECIPES[recipe]
    original = nn.Sequential(nn.Linear(320, 256, bias=False), nn.GELU(), nn.Linear(256, 96, bias=False))
    model = quantized(original, config)
    compiled = runnable(model, (torch.randn(20, 320),), dynamic_shapes=ROWS, target=target, fallback=False)
    for rows in (1, 37):
        x = torch.randn(rows, 320)
        assert_is_quantized_model(compiled(x), model, original, x)
    assert bits_in_memory(compiled, count_weights(original)) < bits


@pytest.mark.parametrize("recipe", ["int8", "int4_groups", "int8_both"])
def test_a_bf16_model_with_a_batch(recipe, target):
    original = nn.Linear(128, 96).bfloat16()
    model, x = quantized(nn.Sequential(original), RECIPES[recipe][0]), torch.randn(2, 9, 128).bfloat16()
    compiled = runnable(model, (x,), target=target, fallback=False)
    assert distance(compiled(x), model(x)) < 8e-3


@pytest.mark.parametrize("recipe", ["int8_groups", "int4_asymmetric"])
def test_embeddings(recipe, target):
    config, bits = RECIPES[recipe]
    model, tokens = (
        quantized(nn.Sequential(nn.Embedding(3000, 64)), config, nn.Embedding),
        torch.randint(3000, (3, 7)),
    )
    compiled = runnable(model, (tokens,), target=target, fallback=False)
    torch.testing.assert_close(compiled(tokens), model(tokens))
    assert bits_in_memory(compiled, 3000 * 64) < bits
    with pytest.raises(IndexError):
        compiled(tokens + 3000)


def test_convolutions_with_narrow_weights(target):
    original, x = nn.Sequential(nn.Conv2d(128, 96, 3, padding=1, bias=False)), torch.randn(1, 128, 9, 9)
    model = quantized(original, ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), nn.Conv2d)
    compiled = runnable(model, (x,), target=target, fallback=False)
    assert distance(compiled(x), model(x)) < 1e-5
    assert bits_in_memory(compiled, count_weights(original)) < 5.5


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, 3, 2, 1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(3, 1, 1)
        )
        self.branch = nn.Sequential(
            nn.Conv2d(32, 96, 1),
            nn.ReLU6(),
            nn.Conv2d(96, 96, 3, 2, 1, groups=96),
            nn.Conv2d(96, 64, 3, padding=1),
        )
        self.shortcut = nn.Conv2d(32, 64, 1, 2)
        self.head = nn.Linear(64, 40)

    def forward(self, x):
        x = self.stem(x)
        return self.head((self.branch(x) + self.shortcut(x)).relu().flatten(2).mT)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_pt2e(dynamic, target):
    original, x = Residual().eval(), torch.randn(1, 3, 20, 20)
    if dynamic:
        original, x = nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 64)), torch.randn(17, 300)
    model = with_pt2e(original, (x,), dynamic)
    compiled = runnable(torch.export.export(model, (x,)), target=target, fallback=False)
    assert_is_quantized_model(compiled(x), model, original, x)
    assert bits_in_memory(compiled, count_weights(original)) < 11


def test_pytorchs_product_with_int8_weights(target):
    weight, scales = torch.randint(-128, 128, (48, 64), dtype=torch.int8), torch.rand(48)
    module, x = Function(lambda x: torch._weight_int8pack_mm(x, weight, scales)), torch.randn(5, 64)
    assert distance(runnable(module, (x,), target=target, fallback=False)(x), module(x)) < 1e-6


@pytest.mark.parametrize("columns", [16, 192, 208])
def test_pytorchs_product_with_packed_int4_weights(columns):
    packed = torch._convert_weight_to_int4pack_for_cpu(
        torch.randint(16, (columns, 8192), dtype=torch.int32), 1
    )
    parameters = torch.randn(128, columns, 2)
    module = Function(lambda x: torch._weight_int4pack_mm_for_cpu(x, packed, 64, parameters))
    x = torch.randn(3, 8192)
    compiled = runnable(module, (x,), target="cpu", fallback=False)
    assert distance(compiled(x), module(x)) < 1e-5
    assert bits_in_memory(compiled, columns * 8192) < 7.5


def test_sums_that_could_overflow_stay_floats(target):
    weight = torch.full((16, 70_000), -128, dtype=torch.int8)
    module = Function(lambda x: F.linear(x.float() * 0.5, weight.float() * 0.25))
    x = torch.full((2, 70_000), 255, dtype=torch.uint8)
    compiled = runnable(module, (x,), target=target, fallback=False)
    assert distance(compiled(x), torch.full((2, 16), -128 * 255 * 70_000 / 8)) < 1e-5
    assert "a sum could overflow 32 bits" in compiled.report().render("text")


def test_a_recipe_that_is_widened_in_each_call_is_named_in_the_report():
    """Float8 in AMD's form runs in eager."""
    weight = torch.randn(256, 256).to(torch.float8_e4m3fnuz)
    module, x = Function(lambda x: F.linear(x, weight.float())), torch.randn(4, 256)
    compiled = runnable(module, (x,), target="cpu")
    assert distance(compiled(x), module(x)) < 1e-6
    assert not compiled.report().memory.packed_weights
    assert "would widen a weight" in compiled.report().render("text")


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(torch.uint8, 0, 255), (torch.int8, -128, 127), (torch.int8, -8, 7)]
)
def test_quantizing_rounds_as_eager_does(dtype, low, high):
    """Ties, values out of range and NaN, with and without an activation that clips first."""
    quantize = torch.ops.quantized_decomposed.quantize_per_tensor
    activations = (lambda x: x, torch.relu, F.relu6, lambda x: x.clamp(-1.25, 0.25), lambda x: x.clamp(1, 3))
    module = Function(
        lambda x: [
            quantize(clip(x), 0.5, zero, low, high, dtype) for clip in activations for zero in (0, 3, high)
        ]
    )
    ends = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e38, -3e38, 1e10, -0.0])
    x = torch.cat([ends, torch.arange(-150, 150, 0.125), ends])
    for got, want in zip(runnable(module, (x,), target="cpu", fallback=False)(x), module(x), strict=True):
        assert torch.equal(got, want)


def test_a_program_that_was_saved_and_loaded(tmp_path):
    model, x = (
        quantized(nn.Sequential(nn.Linear(512, 256, bias=False)), RECIPES["int4_groups"][0]),
        torch.randn(5, 512),
    )
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    compiled = runnable(torch.export.load(tmp_path / "model.pt2"), target="cpu", fallback=False)
    assert distance(compiled(x), model(x)) < 1e-5
    assert bits_in_memory(compiled, 512 * 256) < 5.5


def test_quantization_that_is_written_by_hand(target):
    weights, scales = torch.randint(-128, 128, (7, 64, 48), dtype=torch.int8), torch.rand(48) + 0.5

    def function(values, scale, x):
        padded = F.pad(values.float() * scale, (0, 0, 0, 0, 0, 4))
        return {
            "padding has no scale": padded @ (weights.float() * 0.1),
            "a coarser cast stays": x @ (weights[0].float() * scales).bfloat16().float(),
            "the scales cancel": (values.float() * (scale * 1e34)) @ (weights[0].float() * (scales * 1e-30)),
        }

    beside_nan = torch.tensor([0.5, 1, 2, *[torch.nan] * 9])[:3].view(3, 1, 1)
    args = torch.randint(-128, 128, (3, 9, 64), dtype=torch.int8), beside_nan, torch.randn(5, 64)
    got = runnable(Function(function), args, target=target, fallback=False)(*args)
    for label, want in function(*args).items():
        assert distance(got[label], want) < 1e-5, label


def test_an_infinity_makes_nan_of_its_row_alone():
    model, x = (
        quantized(nn.Sequential(nn.Linear(64, 48)), RECIPES["int8_activations_int4"][0]),
        torch.randn(5, 64),
    )
    x[2, 7] = torch.inf
    torch.testing.assert_close(runnable(model, (x,), target="cpu")(x), model(x), equal_nan=True)
