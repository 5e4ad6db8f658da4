"""A weight that the model widens stays narrow: it is widened inside the product."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot

COLUMNS, TERMS = 150, 256


def integers(*shape, dtype=torch.int8):
    return torch.randint(0 if dtype == torch.uint8 else -100, 100, shape, dtype=dtype)


def nibbles(weights):
    halves = weights.packed[..., None] >> torch.tensor([0, 4], dtype=torch.uint8)
    return ((halves & 15).flatten(1).float() - 8) * weights.by_column


WIDENINGS = {
    "cast": lambda w: w.narrow.float(),
    "by column": lambda w: w.narrow * w.by_column,
    "by term": lambda w: w.narrow * w.by_term,
    "by group": lambda w: ((w.narrow.view(COLUMNS, -1, 32) - w.zeros) * w.by_group).flatten(1),
    "bf16": lambda w: w.half_weight.float(),
    "nibbles": nibbles,
    "integer division": lambda w: (w.narrow.int() // w.divisors).float(),
    "too dear to repeat": lambda w: (w.narrow / 64).tanh().exp(),
}


class Product(nn.Module):
    def __init__(self, widen, multiply=F.linear):
        super().__init__()
        self.widen, self.multiply = widen, multiply
        self.narrow = nn.Buffer(integers(COLUMNS, TERMS))
        self.packed = nn.Buffer(integers(COLUMNS, TERMS // 2, dtype=torch.uint8))
        self.half_weight = nn.Buffer(torch.randn(COLUMNS, TERMS).bfloat16())
        self.by_column = nn.Buffer(torch.rand(COLUMNS, 1))
        self.by_term = nn.Buffer(torch.rand(TERMS))
        self.by_group = nn.Buffer(torch.rand(COLUMNS, TERMS // 32, 1))
        self.zeros = nn.Buffer(integers(COLUMNS, TERMS // 32, 1).float())
        self.divisors = nn.Buffer(torch.randint(1, 9, (COLUMNS, 1), dtype=torch.int32))

    def forward(self, x):
        return self.multiply(x, self.widen(self))


@pytest.mark.parametrize("name", WIDENINGS)
def test_linear_layers(check, name):
    more = [(torch.randn(rows, TERMS),) for rows in (2, 70)]
    options = {"dynamic_shapes": [{0: Dim("rows")}], "more_args": more, "libraries": "none"}
    check(Product(WIDENINGS[name]), (torch.randn(19, TERMS),), normwise=True, **options)


PRODUCTS = {
    "one row": (F.linear, (1, TERMS)),
    "on the left": (lambda x, w: w @ x, (TERMS, 300)),
    "on both sides": (lambda x, w: (w @ w.T) * x, (COLUMNS,)),
    "convolution": (lambda x, w: F.conv2d(x, w.view(COLUMNS, 64, 2, 2), padding=1), (1, 64, 7, 7)),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_other_products(check, name):
    multiply, shape = PRODUCTS[name]
    check(Product(WIDENINGS["by column"], multiply), (torch.randn(shape),), normwise=True, libraries="none")


def test_a_product_of_weights_is_a_new_weight_and_is_computed_at_load():
    def adapt(w):
        wide = w.half_weight.float()
        return wide + wide[:, :64] @ wide[:64]

    assert aten_aot.compile(Product(adapt), (torch.randn(19, TERMS),)).report().kernel_count == 1


@pytest.mark.parametrize("name", ["cast", "by column", "by group", "bf16", "nibbles"])
def test_a_call_is_one_kernel_and_nothing_wide_is_kept(name):
    report = aten_aot.compile(Product(WIDENINGS[name]), (torch.randn(19, TERMS),)).report()
    entry = report.entry_points["main"]
    assert entry.kernel_count == 1
    assert not [remark for remark in entry.declined if "widen" in str(remark)]
