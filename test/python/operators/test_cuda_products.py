"""Generated products on CUDA: what shares their kernels, and the sizes and values at their edges."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import bfloat16, float16, float32, float64, nn
from torch.export import Dim

import aten_aot
import support
from benchmarks.counters import count_call
from support import Function, assert_matches, runnable

from .table import INF, NAN, random
from .test_contractions import convolutions, linears

TARGET = "cuda:sm_90"
check = partial(support.check, target=TARGET, libraries="none", normwise=True)


def steps_of(compiled):
    return [step.schedule or step.kind for step in compiled.report().entry_points["main"].steps]


class GatedMLP(nn.Module):
    def __init__(self, width, hidden, norm):
        super().__init__()
        self.norm = support.fresh_statistics(norm(width))
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width)

    def forward(self, x):
        normed = self.norm(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


@pytest.mark.parametrize(("dtype", "rows"), [(bfloat16, 1), (float16, 13), (bfloat16, 150), (float32, 7)])
def test_constant_matrices(dtype, rows):
    check(linears().to(dtype), (torch.randn(rows, 40, dtype=dtype),))


@pytest.mark.parametrize("dtype", [bfloat16, float32])
def test_constant_filters(dtype):
    check(convolutions().to(dtype), (torch.randn(2, 24, 13, 11, dtype=dtype),))


@pytest.mark.parametrize("target", ["cuda:sm_75", "cuda:sm_80"])
def test_an_epilogue_runs_in_the_products_kernel(target):
    def layer(x, weight, bias, residual, gate):
        return (F.gelu(F.linear(x, weight, bias)) + residual) * gate.sigmoid()

    args = tuple(random(float16, *shape) for shape in ((70, 72), (50, 72), (50,), (70, 50), (70, 50)))
    assert steps_of(check(layer, args, target=target)) == ["contraction"]


@pytest.mark.parametrize(
    ("rows", "dtype", "norm"),
    [
        (1, bfloat16, nn.RMSNorm),
        (2, float32, nn.LayerNorm),
        (3, float16, nn.LayerNorm),
        (16, bfloat16, nn.RMSNorm),
    ],
)
def test_a_gated_mlp_of_a_few_rows_is_two_kernels_by_default(rows, dtype, norm):
    compiled = check(GatedMLP(136, 203, norm).to(dtype), (random(dtype, 1, rows, 136),), libraries="auto")
    assert steps_of(compiled) == ["few rows"] * 2


def test_a_few_rows_may_read_the_statistics_of_other_rows():
    def propagate(graph, features):
        degrees = graph.sum(1)
        return F.linear(graph / degrees / degrees[:, None], features)

    check(propagate, (torch.rand(8, 8) + torch.arange(8.0)[:, None], torch.randn(20, 8)), libraries="auto")


def test_every_layer_of_a_deep_stack_takes_in_its_norm():
    layers = nn.Sequential(
        *(GatedMLP(16, 16, nn.RMSNorm) for _ in range(40)), nn.RMSNorm(16), nn.Linear(16, 16)
    )
    compiled = aten_aot.compile(layers, (torch.randn(1, 16),), target=TARGET)
    assert steps_of(compiled) == ["few rows"] * 81


def test_a_few_rows_add_up_the_parts_of_a_split_sum():
    args = random(bfloat16, 2, 2048), random(bfloat16, 2048, 64), random(bfloat16, 40, 64)
    compiled = check(lambda x, values, weight: F.linear(x @ values, weight), args)
    assert steps_of(compiled) == ["contraction", "few rows"]


@pytest.mark.parametrize(("dtype", "count"), [(float32, 16), (bfloat16, 28), (float64, 8)])
def test_many_products_of_a_few_rows_take_several_kernels(dtype, count):
    def mix(x, *weights):
        return sum(F.linear(x, weight) for weight in weights)

    weights = (random(dtype, 8, 256) for _ in range(count))
    steps = steps_of(check(mix, (random(dtype, 16, 256), *weights), libraries="auto"))
    assert set(steps) == {"few rows"}
    assert 1 < len(steps) < count


def test_products_with_sums_of_two_types_take_a_kernel_each():
    args = (random(dtype, rows, 64) for dtype in (float32, float64) for rows in (3, 40))
    compiled = check(lambda x, w, y, v: (F.linear(x, w) + F.linear(y, v)).float(), (*args,), libraries="auto")
    assert steps_of(compiled) == ["few rows"] * 2


def test_a_library_computes_gate_and_up_in_one_call():
    compiled = check(GatedMLP(64, 96, nn.RMSNorm), (torch.randn(40, 64),), libraries="auto")
    assert steps_of(compiled).count("library") == 2


@pytest.mark.parametrize(("most", "expected"), [(16, "few rows"), (17, "library")])
def test_the_range_of_dynamic_rows_decides(most, expected):
    first, *more = ((random(bfloat16, rows, 64),) for rows in (5, 1, 9, 16))
    shapes = ({0: Dim("rows", max=most)},)
    compiled = check(
        nn.Linear(64, 40).bfloat16(), first, dynamic_shapes=shapes, more_args=more, libraries="auto"
    )
    assert steps_of(compiled) == [expected]


def test_the_range_of_dynamic_rows_reaches_into_a_decomposition():
    first, more = ((random(bfloat16, 3, rows, 64), random(bfloat16, 3, 40, 64)) for rows in (5, 16))
    shapes = ({1: Dim("rows", max=16)}, None)
    compiled = check(lambda x, y: x @ y.mT, first, dynamic_shapes=shapes, more_args=[more], libraries="auto")
    assert steps_of(compiled) == ["few rows"]


def test_every_size_may_be_dynamic():
    sizes = ((70, 40, 64), (2, 2, 2), (129, 65, 33), (17, 200, 520), (5, 3, 0))
    first, *more = ((random(bfloat16, m, k), random(bfloat16, k, n)) for m, n, k in sizes)
    m, n, k = (Dim(name, min=0) for name in "mnk")
    check(torch.mm, first, dynamic_shapes=({0: m, 1: k}, {0: k, 1: n}), more_args=more)


@pytest.mark.parametrize("terms", [2048, 9001])
def test_a_long_sum_is_split_among_blocks(terms):
    args = random(bfloat16, 40, terms), random(bfloat16, 24, terms)
    result, counts = count_call(runnable(Function(F.linear), args, target=TARGET, libraries="none"), *args)
    assert_matches(result, F.linear(*args), normwise=True)
    assert len(counts["launches"]) == 2


@pytest.mark.parametrize("rows", [1, 5, 37])
@pytest.mark.parametrize("terms", [72, 75])
def test_a_value_that_is_not_finite_reaches_only_its_own_results(rows, terms):
    """The slices have such values just beyond their ends, where a tile's padding lies."""
    x, weight = random(bfloat16, rows + 1, 80), random(bfloat16, 22, 80)
    x[:, terms:], x[rows], weight[:, terms:], weight[21] = NAN, INF, INF, NAN
    x[0, terms - 1], weight[3, 0] = INF, NAN
    check(lambda x, weight: F.linear(x[:rows, :terms], weight[:21, :terms]), (x, weight))


def test_a_depthwise_convolution_is_generated_by_default():
    layers = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.ReLU6()).bfloat16()
    x = random(bfloat16, 2, 32, 9, 11).contiguous(memory_format=torch.channels_last)
    assert steps_of(check(layers, (x,), libraries="auto")) == ["window reduction"]


def test_a_large_batch_of_tiny_products_has_no_block_for_each():
    args = random(float32, 4096, 4, 4), random(float32, 4096, 4, 4)
    _, counts = count_call(check(torch.bmm, args, libraries="auto"), *args)
    (launch,) = counts["launches"]
    assert launch["blocks"] < 4096 / 4


@pytest.mark.parametrize("libraries", ["auto", "all"])
def test_a_product_of_integers_is_generated(libraries):
    x = random(torch.int64, 30, 30)
    assert "library" not in steps_of(check(torch.mm, (x, x + 1), libraries=libraries))


def test_a_product_of_integers_that_would_fall_back_is_refused():
    x = random(torch.int64, 30, 30)
    with pytest.raises(aten_aot.CompileError, match=r"aten\.mm\.default of 'i64' cannot run on CUDA"):
        aten_aot.compile(Function(torch.mm), (x, x), target=TARGET, force_fallback=["aten.mm"])


def test_the_report_says_why_each_product_is_generated_or_not():
    function = Function(lambda few, many, weight: (few @ weight, many @ weight))
    args = torch.randn(4, 8), torch.randn(40, 8), torch.randn(8, 8)
    text = " ".join(aten_aot.compile(function, args, target=TARGET).report().render("markdown").split())
    assert "| library call | it has at most 16 rows, so memory sets its time |" in text
    assert "| generated kernel | it has more than 16 rows, so arithmetic sets its time |" in text
